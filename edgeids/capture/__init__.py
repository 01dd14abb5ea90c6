"""Capture files and live interfaces, as batches of frames."""
