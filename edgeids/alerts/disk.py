"""How the quotas of spools, logs and evidence count."""

MEGABYTE = 1_000_000
BLOCK = 4096  # what even the smallest file takes


def on_disk(size: int) -> int:
    return -(-size // BLOCK) * BLOCK
