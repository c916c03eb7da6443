"""The player's page."""
