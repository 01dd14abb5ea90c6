"""`python -m edgeids.kernels.compiler.build FOLDER TARGET...` writes a library for each target.

What each kernel compiles to is kept in `build/kernels`, or in EDGEIDS_BUILD_CACHE, under a hash
of all that went into it. So an edit costs only the kernels that it changes.
"""

import contextlib
import fcntl
import functools
import hashlib
import importlib
import multiprocessing
import os
import re
import signal
import subprocess
import sys
import tempfile
import zlib
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from edgeids.kernels import library
from edgeids.kernels.compiler.fingerprint import describe
from edgeids.kernels.decorators import KERNELS
from edgeids.kernels.targets import TARGETS

CACHE = Path(os.environ.get("EDGEIDS_BUILD_CACHE") or library.PACKAGE.parent / "build" / "kernels")
MEMORY_A_PROCESS = 750_000_000
TOOLS = ("numba", "llvmlite", "numpy", "ziglang")
# An edit to one of these changes every kernel.
_COMPILER = re.compile(r"kernels/(intrinsics|lanes|targets|compiler/(?!build)\w+)\.py")


def _write(path: Path, content: bytes) -> None:
    """Readers see all of it or none, and a process that has the old file mapped keeps that."""
    partial = path.with_name(f".{os.getpid()}.partial")
    partial.write_bytes(content)
    partial.replace(path)


def _recall(name: str) -> bytes | None:
    with contextlib.suppress(FileNotFoundError, zlib.error):  # zlib's checksum finds damage
        return zlib.decompress((CACHE / name).read_bytes())
    return None


def _import_kernels(sources: dict[str, bytes]) -> list[str]:
    """Import every module that has a kernel, and return the files which that took."""
    # Python takes a file of the same size and second for unchanged, so its bytecode is not used.
    sys.pycache_prefix, sys.dont_write_bytecode = os.devnull, True
    for name in sorted(name for name, text in sources.items() if library.KERNEL_MARK in text):
        module = name.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        importlib.import_module(f"edgeids.{module}")
    sys.pycache_prefix = None
    files = {getattr(module, "__file__", None) for module in [*sys.modules.values()]}
    return sorted(
        n for n in sources if str(library.PACKAGE / n) in files or n.startswith("kernels/")
    )


def _compile(number: int, key: str, targets: list[str]) -> None:
    from edgeids.kernels.compiler.backend import machine_code

    if not (bitcode := _recall(f"{key}.bc")):
        from edgeids.kernels.compiler.frontend import bitcode_of

        bitcode = bitcode_of(KERNELS[number])
        _write(CACHE / f"{key}.bc", zlib.compress(bitcode))
    for target in targets:
        if not _recall(f"{key}.{target}"):
            _write(CACHE / f"{key}.{target}", zlib.compress(machine_code(bitcode, TARGETS[target])))


def _compile_all(keys: dict[int, str], targets: list[str], checks_bounds: bool) -> None:
    names = ", ".join(KERNELS[number].signature.name.removeprefix("edgeids.") for number in keys)
    print(f"edgeids: compiling {names if len(keys) < 4 else 'the kernels'}", file=sys.stderr)
    for name in [name for name in os.environ if name.startswith("NUMBA_")]:
        del os.environ[name]
    os.environ["NUMBA_BOUNDSCHECK"] = str(int(checks_bounds))
    sys.modules["scipy"] = None  # type: ignore[assignment]  # or Numba would import much of it
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    workers = min(len(keys), len(os.sched_getaffinity(0)), max(1, memory // MEMORY_A_PROCESS))
    with ProcessPoolExecutor(workers, multiprocessing.get_context("fork")) as pool:
        list(pool.map(functools.partial(_compile, targets=targets), keys, keys.values()))


def _link(names: list[str]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            Path(folder, name).write_bytes(zlib.decompress((CACHE / name).read_bytes()))
        linker = [sys.executable, "-m", "ziglang", "ld.lld", "-shared", "-z", "now"]
        subprocess.run([*linker, "-o", "library", *names], cwd=folder, check=True)
        return Path(folder, "library").read_bytes()


def build(folder: Path, targets: list[str]) -> None:
    sources = library.read_sources()  # before importing, so that an edit meanwhile counts as later
    imported = _import_kernels(sources)
    shaping = [text for name, text in sorted(sources.items()) if _COMPILER.fullmatch(name)]
    descriptions = sorted(enumerate(map(describe, KERNELS)), key=lambda pair: -len(pair[1]))
    for checks_bounds in {TARGETS[target].checks_bounds for target in targets}:
        alike = [target for target in targets if TARGETS[target].checks_bounds == checks_bounds]
        shared = repr((shaping, [*map(version, TOOLS)], sys.version_info[:2], checks_bounds))
        keys = {n: hashlib.sha256((shared + text).encode()).hexdigest() for n, text in descriptions}
        missing = {
            n: key for n, key in keys.items() if not all(_recall(f"{key}.{t}") for t in alike)
        }
        if missing:
            _compile_all(missing, alike, checks_bounds)
        for target in alike:
            code = _link([f"{key}.{target}" for key in keys.values()])
            _write(folder / f"{target}.so", library.sealed(code, target, sources, imported))


def main(folder: str, *targets: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        CACHE.mkdir(parents=True, exist_ok=True)
        with (CACHE / "lock").open("w") as lock:
            fcntl.lockf(lock, fcntl.LOCK_EX)  # which workers that outlive a kill do not hold
            build(Path(folder), [*targets])
    except PackageNotFoundError as error:
        sys.exit(
            f"edgeids: compiling needs {error.name}: run pip install -e '.[build]' in the clone"
        )
    except BrokenExecutor:
        sys.exit("edgeids: a compiling process was ended; if memory ran out, add swap")
    except OSError as error:
        sys.exit(f"edgeids: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:])
