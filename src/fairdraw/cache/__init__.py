"""Caches. They know no business rules."""
