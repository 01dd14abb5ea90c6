"""The commands on flow tables."""
