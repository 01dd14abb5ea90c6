"""Packets to observations: the flow table, host context and the feature catalogue."""
