"""How large the tables and the ring are unless set: as large as is useful, if the box has room."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from edgeids.units import MEGABYTE

LEAST_TABLES_MB, MOST_TABLES_MB = 8, 64
PROGRAM_MB = 48  # Python, NumPy and the tables of fixed size


def _cgroup_limits(root: Path) -> Iterator[int]:
    """Those of this process's cgroup and of each one above it, in both versions of cgroups."""
    with contextlib.suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers and "memory" not in controllers.split(","):
                continue
            names = ("memory.limit_in_bytes",) if controllers else ("memory.max", "memory.high")
            mount, own = root / "sys/fs/cgroup" / controllers, Path(group.lstrip("/"))
            for folder in (own, *own.parents):
                for name in names:
                    with contextlib.suppress(OSError, ValueError):  # "max" is no limit
                        yield int((mount / folder / name).read_text())


def available_memory(root: Path = Path("/")) -> int:
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *_cgroup_limits(root)])


def tables_mb_for(memory: int) -> int:
    """A third of what the program leaves. The rest is for the daily fit and for other programs."""
    return min(max((memory // MEGABYTE - PROGRAM_MB) // 3, LEAST_TABLES_MB), MOST_TABLES_MB)


TABLES_MB = tables_mb_for(available_memory())
RING_MB = max(2, TABLES_MB // 10)
