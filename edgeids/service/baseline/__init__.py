"""The daemon's learning of its site."""
