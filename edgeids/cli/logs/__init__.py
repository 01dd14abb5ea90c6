"""The commands that read logs of alerts."""
