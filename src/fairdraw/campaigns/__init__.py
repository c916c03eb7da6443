"""Campaigns: their rules, state and log, and their copies and rehearsals."""
