"""The HTTP service. It holds no business rules."""
