"""Flow rows for other programs."""
