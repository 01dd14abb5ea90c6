"""Giving back what only starting up needed."""

import ctypes
import mmap
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

Batch = TypeVar("Batch")
# Kernels load as they are first needed, and mostly before the tables have filled.
RELEASE_AFTER_BATCHES = (4, 24, 128)
# Only a mapping with no pages of its own can be dropped: the rest is read from the file again.
_UNCHANGED_LLVM = re.compile(
    r"^(\w+)-(\w+) r-.p .*libllvmlite\.so\n(?:[A-Z].*\n)*?Anonymous: +0 kB\n"
    r"(?:[A-Z].*\n)*?Swap: +0 kB",
    re.MULTILINE,
)


def release_compiler() -> None:
    """Loading the kernels reads in most of LLVM, which is then never run again."""
    mappings, libc = Path("/proc/self/smaps"), ctypes.CDLL(None)
    if not mappings.exists():
        return
    for first, last in _UNCHANGED_LLVM.findall(mappings.read_text(errors="replace")):
        start, end = int(first, 16), int(last, 16)
        libc.madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED)


def releasing_compiler(batches: Iterable[Batch]) -> Iterator[Batch]:
    for number, batch in enumerate(batches):
        yield batch
        if number in RELEASE_AFTER_BATCHES:
            release_compiler()


def release_freed() -> None:
    """glibc keeps freed memory for reuse, which a task that runs once a day has no need of."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
