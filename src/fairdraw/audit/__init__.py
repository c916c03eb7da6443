"""Checks of stored data against the promises."""
