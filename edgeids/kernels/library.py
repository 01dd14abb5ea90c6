"""Finding, checking and loading the native library. A checkout first rebuilds a stale one.

The file is a shared object, then a line of JSON that says what it was built from and for, then
the CRC-32 of both: damaged machine code would load, and then crash or give wrong results.
"""

import ctypes
import functools
import hashlib
import json
import os
import sys
import zlib
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from edgeids.errors import KernelError
from edgeids.kernels.targets import chosen_target

FOLDER = Path(__file__).parent
PACKAGE = FOLDER.parent
IN_CHECKOUT = (FOLDER / "compiler" / "build.py").exists()  # wheels leave the compiler out
KERNEL_MARK = b"\n@kernel"
CHECKSUM_BYTES = 4
_REMEDY = "run the command again" if IN_CHECKOUT else "install edgeids again on this machine"


def read_sources() -> dict[str, bytes]:
    start, sources = len(str(PACKAGE)) + 1, {}
    for folder, subfolders, names in os.walk(PACKAGE):  # several times as fast as `Path.rglob`
        subfolders[:] = [name for name in subfolders if name != "__pycache__"]
        for path in (f"{folder}/{name}" for name in names if name[0] != "." and name[-3:] == ".py"):
            with open(path, "rb", buffering=0) as file:  # noqa: PTH123
                sources[path[start:]] = file.read()
    return sources


def digest_of(sources: dict[str, bytes], imported: Collection[str]) -> str:
    """Covers the modules that the build imported, and any that has gained a kernel since."""
    digest = hashlib.sha256()
    for name, text in sorted(sources.items()):
        if name in imported or KERNEL_MARK in text:
            digest.update(b"%s %d %s" % (name.encode(), len(text), text))
    return digest.hexdigest()


def sealed(code: bytes, target: str, sources: dict[str, bytes], imported: list[str]) -> bytes:
    label = {"target": target, "imported": imported, "sources": digest_of(sources, imported)}
    content = code + b"\n" + json.dumps(label).encode()
    return content + zlib.crc32(content).to_bytes(CHECKSUM_BYTES)


def fault_of(path: Path, target: str) -> str | None:
    try:
        content = path.read_bytes()
    except OSError as error:
        return f"cannot be read ({error.strerror})"
    content, checksum = content[:-CHECKSUM_BYTES], content[-CHECKSUM_BYTES:]
    if not content or zlib.crc32(content) != int.from_bytes(checksum):
        return "is damaged"
    label: dict[str, Any] = json.loads(content.rpartition(b"\n")[2])
    if label["target"] != target:
        return f"is for another processor ({label['target']})"
    if IN_CHECKOUT and label["sources"] != digest_of(read_sources(), set(label["imported"])):
        return "is older than its sources"
    return None


def _rebuild(target: str) -> None:
    """In a process of its own, so that this one never holds the compiler."""
    import subprocess

    command = [sys.executable, "-m", "edgeids.kernels.compiler.build", str(FOLDER), target]
    done = subprocess.run(command, cwd=PACKAGE.parent, stdin=subprocess.DEVNULL, stdout=2)
    if done.returncode:
        raise KernelError("the kernels could not be built, for the reason above")


@functools.cache
def load() -> ctypes.CDLL:
    target = chosen_target()
    path = FOLDER / f"{target}.so"
    if (fault := fault_of(path, target)) and IN_CHECKOUT:
        _rebuild(target)
        fault = fault_of(path, target)
    if fault:
        raise KernelError(f"the kernel library {path} {fault}; {_REMEDY}")
    try:
        return ctypes.CDLL(str(path))
    except OSError as error:
        raise KernelError(f"the kernel library cannot be loaded: {error}") from error


def entry(symbol: str) -> Callable[..., int | None]:
    """A function of the arguments' words and room for results. It returns None, or what failed."""
    shape = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)
    try:
        return shape((symbol, load()))
    except AttributeError:
        fault = f"was built for other sources or layouts (it lacks {symbol})"
        raise KernelError(f"the kernel library {load()._name} {fault}; {_REMEDY}") from None
