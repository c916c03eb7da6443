"""Wins, once they are drawn."""
