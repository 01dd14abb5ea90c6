"""The commands that read what has happened: the history, or logs of alerts."""
