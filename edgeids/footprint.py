"""Sparing a process the memory of libraries that the engine has no use for."""

import ctypes
import importlib.util
import os
import sys

M_MMAP_THRESHOLD, M_ARENA_MAX = -3, -8  # options of glibc's `mallopt`


def trim_libraries() -> None:
    """Call this before importing NumPy or hashlib."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # else it starts a thread for each core
    # hashlib would load OpenSSL, which takes 4 MB, although most Pythons have hashes of their own.
    if importlib.util.find_spec("_sha1"):
        sys.modules.setdefault("_hashlib", None)  # type: ignore[arg-type]


def keep_heap_small() -> None:
    """For the daemon: threads share one heap, and large blocks go back to the system when freed."""
    if set_option := getattr(ctypes.CDLL(None), "mallopt", None):
        set_option(M_ARENA_MAX, 1)
        set_option(M_MMAP_THRESHOLD, 128 << 10)
