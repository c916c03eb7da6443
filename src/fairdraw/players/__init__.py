"""One player across draws, wins and codes: their history, their data and its erasure."""
