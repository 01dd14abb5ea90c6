"""Incidents: gathering flows into them, and reporting them as they open, grow and close."""
