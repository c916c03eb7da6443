"""Reads rows from text, CSV and xlsx files, as people and spreadsheets save them."""
