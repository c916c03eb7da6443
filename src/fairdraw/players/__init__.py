"""One player across draws, wins and codes: their history, their data, its erasure and its retention."""
