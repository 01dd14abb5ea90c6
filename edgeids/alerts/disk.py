"""The disk space that a file counts for in the quotas of spools, logs and evidence."""

BLOCK = 4096  # what even the smallest file takes


def on_disk(size: int) -> int:
    return -(-size // BLOCK) * BLOCK
