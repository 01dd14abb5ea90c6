"""The commands that make or show a model or a baseline."""
