"""A campaign's rules, and all that follows from them. Pure: no database, file, network or clock."""
