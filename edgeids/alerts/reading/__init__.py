"""Reading alerts back from logs."""
