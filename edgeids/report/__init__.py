"""One self-contained HTML page about a replay, or about a daemon's alert logs."""
