"""Draws: the roll, the decision and its record."""
