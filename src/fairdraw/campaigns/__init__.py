"""Campaigns: their rules, their state and their log."""
