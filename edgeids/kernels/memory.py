"""Taking memory for large tables, and giving back what is no longer needed."""

import contextlib
import ctypes
import mmap
from typing import Any

import numpy as np

from edgeids.kernels.arrays import Array


def table_of(count: int, dtype: Any) -> Array:
    """Zeros that start on a cache line, and take memory only page by page as they are written.

    Huge pages would make a nearly empty table resident, and save little time in a full one.
    """
    size = count * np.dtype(dtype).itemsize
    memory = mmap.mmap(-1, max(size, 1), flags=mmap.MAP_PRIVATE)
    with contextlib.suppress(OSError):  # Linux may be built without them
        memory.madvise(mmap.MADV_NOHUGEPAGE)
    return np.frombuffer(memory, np.uint8, size).view(dtype)


def release_freed() -> None:
    """glibc keeps freed memory for reuse, which a task that runs once a day has no need of."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
