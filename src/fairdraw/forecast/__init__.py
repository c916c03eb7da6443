"""What a campaign will do, before it runs."""
