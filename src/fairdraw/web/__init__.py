"""The pages: the console, the till, the player's page and the proof. They hold no business rules."""
