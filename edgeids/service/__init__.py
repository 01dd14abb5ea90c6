"""The daemon: its loop, what it tells about itself, and its dealings with systemd."""
