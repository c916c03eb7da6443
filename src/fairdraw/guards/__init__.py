"""What stands between a request and a draw: rate limits, bot checks and the blocklist."""
