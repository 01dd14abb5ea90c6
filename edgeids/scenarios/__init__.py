"""Seeded traffic for training and testing. It is written to files, and never sent."""
