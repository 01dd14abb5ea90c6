"""How the quotas of spools, logs and evidence count."""

BLOCK = 4096  # what even the smallest file takes


def on_disk(size: int) -> int:
    return -(-size // BLOCK) * BLOCK
