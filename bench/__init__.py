"""Benchmarks. Run them with `make bench`; README.md in this folder gives the method."""
