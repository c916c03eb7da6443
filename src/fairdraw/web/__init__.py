"""The pages: the console, the till and the player's wheel. They hold no business rules."""
