"""Finds what would slow a launch or break a promise, and says what to do about it."""
