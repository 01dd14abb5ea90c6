"""Taking memory for large tables, and giving back what is no longer needed."""

import contextlib
import ctypes
import mmap
from typing import Any

import numpy as np

from edgeids.kernels.arrays import Array

HUGE_PAGE = 2 << 20


def table_of(count: int, dtype: Any) -> Array:
    """Zeros to be read at random: on a cache line, and in huge pages where Linux has them.

    The first 2 MB are in small pages, since a quiet site uses only the start of most tables.
    """
    size = count * np.dtype(dtype).itemsize
    alignment = HUGE_PAGE if size > HUGE_PAGE else mmap.PAGESIZE
    memory = mmap.mmap(-1, size + alignment, flags=mmap.MAP_PRIVATE)
    octets = np.frombuffer(memory, np.uint8)
    start = -octets.ctypes.data % alignment
    if size > HUGE_PAGE:
        with contextlib.suppress(AttributeError, OSError):
            memory.madvise(mmap.MADV_HUGEPAGE, start + HUGE_PAGE, size - HUGE_PAGE)
    return octets[start : start + size].view(dtype)


def release_freed() -> None:
    """glibc keeps freed memory for reuse, which a task that runs once a day has no need of."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
