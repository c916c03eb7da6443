"""Breaks two servers and their stores under load, and compares every answer with the database."""
