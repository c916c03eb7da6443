"""Reads codes from a file: all of it is checked before any of it is stored."""
