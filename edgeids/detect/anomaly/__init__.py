"""Comparing flows with a site's baseline."""
