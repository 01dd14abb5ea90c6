"""The commands that run the daemon, or ask it something."""
