"""Frames to packet records, one decoder for each protocol."""
