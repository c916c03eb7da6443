"""Small values that every other package uses. Pure."""
