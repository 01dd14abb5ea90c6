"""Keyed hashes, and the tables of fixed size that kernels keep things in."""
