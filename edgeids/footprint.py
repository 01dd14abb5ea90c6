"""Sparing a process the memory of libraries that the engine has no use for."""

import importlib.util
import os
import sys


def trim_libraries() -> None:
    """Call this before importing NumPy or hashlib."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # else it starts a thread for each core
    # hashlib would load OpenSSL, which takes 4 MB, although most Pythons have hashes of their own.
    if importlib.util.find_spec("_sha1"):
        sys.modules.setdefault("_hashlib", None)  # type: ignore[arg-type]
