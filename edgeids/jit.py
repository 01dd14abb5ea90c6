"""How kernels are compiled, and where their machine code is kept."""

import contextlib
import functools
import hashlib
import mmap
import os
import pickle
import sys
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from llvmlite import binding, ir
from numba.core import caching, serialize
from numba.extending import register_jitable
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Record: TypeAlias = Any  # one element of a structured array, which kernels get by reference
Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels never allocate, so they can do without reference counting, which would otherwise cost
# two atomic operations for every array passed to a helper.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}
HUGE_PAGE = 2 << 20
_KERNEL_PACKAGES = ("capture", "flows", "detect")
# Numba is told of the kernels' helpers only when there is something to compile.
_unregistered: list[tuple[Callable[..., Any], bool]] = []


def _fingerprint() -> str:
    """Numba misses a change to a callee in another file, so the cache is keyed on all of them."""
    root = Path(__file__).parent
    sources = [root / name for name in ("jit.py", "intrinsics.py", "lanes.py")]
    sources += sorted(path for name in _KERNEL_PACKAGES for path in (root / name).glob("*.py"))
    build = (sys.version, numba.__version__, numba.config.BOUNDSCHECK)
    digest = hashlib.sha256(repr(build).encode())
    for source in sources:
        digest.update(source.read_bytes())
    return digest.hexdigest()[:16]


@functools.cache
def _scratch_directory() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="edgeids-")


@functools.cache
def cache_directory() -> Path:
    """The folder of compiled kernels. It holds pickles, so only its owner may enter."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "edgeids"
    try:
        base = Path(os.environ.get("EDGEIDS_CACHE_DIR") or user_cache).expanduser()
        directory = base / _fingerprint()
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        if directory.stat().st_uid == os.getuid() and os.access(directory, os.W_OK):
            return directory
    except (OSError, RuntimeError):
        pass
    # With nowhere safe to keep them, kernels are compiled for this run alone.
    return Path(_scratch_directory().name)


class _Locator(caching.InTreeCacheLocator):  # type: ignore[misc]
    """Numba files a kernel under its source's path, so each copy of edgeids would compile anew."""

    def get_cache_path(self) -> str:
        return str(cache_directory())

    def get_source_stamp(self) -> str:
        return hashlib.sha256(Path(self._py_file).read_bytes()).hexdigest()


class _Storage(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)

    def reduce(self, cres: Any) -> Any:
        """Beside the machine code Numba keeps bitcode, which is slow to load and stays in memory.

        It serves to inline one kernel into another, which ours never do, and to name the entry.
        """
        (name, kind, (machine_code, _)), *rest = super().reduce(cres)
        names = ir.Module()
        entry = ir.GlobalVariable(names, ir.IntType(8), cres.fndesc.llvm_cpython_wrapper_name)
        entry.initializer = entry.value_type(0)
        bitcode = binding.parse_assembly(str(names)).as_bitcode()
        content = serialize.dumps(((name, kind, (machine_code, bitcode)), *rest))
        return zlib.crc32(content), content

    def rebuild(self, target_context: Any, payload: tuple[int, bytes]) -> Any:
        """Machine code that a power cut has damaged would load, and then crash."""
        checksum, content = payload
        if zlib.crc32(content) != checksum:
            raise ValueError("a cached kernel is damaged")
        return super().rebuild(target_context, pickle.loads(content))


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """A damaged cache or a full disk costs a compilation, and nothing more."""

    _impl_class = _Storage

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba's own would first set up the whole compiler, which machine code has no need of."""
        try:
            if loaded := self._load_overload(sig, target_context):
                return loaded
        except Exception:  # a broken pickle can raise anything
            with contextlib.suppress(OSError):
                self.flush()
        while _unregistered:
            helper, is_inlined = _unregistered.pop()
            register_jitable(forceinline=is_inlined, **_OPTIONS)(helper)
        target_context.refresh()
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(sig, data)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and cache it on disk."""
    compiled = numba.njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    compiled._cache = _Cache(function)
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """Let kernels use a small function at no cost."""
    _unregistered.append((function, True))
    return function


def routine(function: Function) -> Function:
    """Let kernels call a function that is too large to copy into each caller."""
    _unregistered.append((function, False))
    return function


def record(**fields: Any) -> np.dtype[np.void]:
    """A record type, its fields laid out widest first so that none needs padding."""
    widest_first = sorted(fields.items(), key=lambda field: -np.dtype(field[1]).alignment)
    return np.dtype(widest_first, align=True)


def table_of(count: int, dtype: Any) -> Array:
    """Zeros to be read at random: on a cache line, and in huge pages where Linux has them."""
    size = count * np.dtype(dtype).itemsize
    alignment = HUGE_PAGE if size >= HUGE_PAGE else mmap.PAGESIZE
    memory = mmap.mmap(-1, size + alignment, flags=mmap.MAP_PRIVATE)
    octets = np.frombuffer(memory, np.uint8)
    start = -octets.ctypes.data % alignment
    if size >= HUGE_PAGE:
        with contextlib.suppress(AttributeError, OSError):
            memory.madvise(mmap.MADV_HUGEPAGE, start, size)
    return octets[start : start + size].view(dtype)
