"""A second process for draws, since Python's global lock lets one process use only one core."""
