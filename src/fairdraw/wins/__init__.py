"""Wins, once they are drawn: their states, claims and lapses, and their lists."""
