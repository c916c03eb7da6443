"""The pages: the console, the wheel and the till. They hold no business rules."""
