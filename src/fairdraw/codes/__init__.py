"""Code sets and the codes in them."""
