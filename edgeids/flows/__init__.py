"""Frames to features: decoding, the flow table, host context and the catalogue."""
