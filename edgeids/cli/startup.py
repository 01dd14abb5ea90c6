"""Getting the engine ready. Commands call this before they import it."""

import atexit
import contextlib
import gc
import os
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import click

MEMORY_FOR_TWO_COMPILERS = 1_500_000_000
Task = Callable[[], None]


def start_engine(*, with_scipy: bool = False, with_baseline: bool = False) -> None:
    """Import the engine as cheaply as can be, and compile its kernels if this is the first run."""
    if not with_scipy:
        # Numba imports scipy if it can and OpenBLAS starts a thread a core; we use neither.
        sys.modules.setdefault("scipy", None)  # type: ignore[arg-type]
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.disable()
    from edgeids import warm_up
    from edgeids.jit import cache_directory

    gc.freeze()
    # Loading kernels makes many lasting objects, not worth searching for cycles now or at exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    gc.enable()
    if not (marker := cache_directory() / "complete").exists():
        click.echo("edgeids: compiling for this machine, once, for up to a minute", err=True)
        halves = (warm_up.compile_tracking, warm_up.compile_decoding_and_detection)
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        for tasks in [halves] if memory >= MEMORY_FOR_TWO_COMPILERS else zip(halves):
            _in_children(tasks)
        _compile(warm_up.compile_kernels, marker)
    if with_baseline and not (marker := cache_directory() / "baseline").exists():
        from edgeids.learn.site.warm_up import compile_baseline_kernels

        click.echo("edgeids: compiling for baselines, once, for up to half a minute", err=True)
        _compile(compile_baseline_kernels, marker)


def _compile(task: Task, marker: Path) -> None:
    if _in_children([task]):
        with contextlib.suppress(OSError):
            marker.touch()


def _in_children(tasks: Sequence[Task]) -> bool:
    """The compiler's memory is never given back, so processes that end do the work."""
    import multiprocessing

    fork = multiprocessing.get_context("fork")
    children = [fork.Process(target=task, daemon=True) for task in tasks]
    # Ctrl-C reaches them too. They ignore it and are ended from here, without a traceback.
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    for child in children:
        child.start()
    signal.signal(signal.SIGINT, handler)
    for child in children:
        child.join()
    return not any(child.exitcode for child in children)
