"""Wins and other news, from the outbox to receivers."""
