"""Looking after an installation: its health, backups and moves."""
