"""Getting the engine ready. Commands call this before they import it."""

import atexit
import contextlib
import gc
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path

import click


def start_engine(*, with_scipy: bool = False, with_baseline: bool = False) -> None:
    """Import the engine as cheaply as can be, and compile its kernels if this is the first run."""
    if not with_scipy:
        # Numba imports scipy if it can and OpenBLAS starts a thread a core; we use neither.
        sys.modules.setdefault("scipy", None)  # type: ignore[arg-type]
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.disable()
    from edgeids.jit import cache_directory
    from edgeids.pipeline import compile_kernels

    gc.freeze()
    # Loading kernels makes many lasting objects, not worth searching for cycles now or at exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    gc.enable()
    _compile_once(compile_kernels, cache_directory() / "complete", "for this machine", "a minute")
    if with_baseline:
        from edgeids.learn.site.warm_up import compile_baseline_kernels

        marker = cache_directory() / "baseline"
        _compile_once(compile_baseline_kernels, marker, "for baselines", "half a minute")


def _compile_once(compile_all: Callable[[], None], marker: Path, what: str, wait: str) -> None:
    if not marker.exists():
        import multiprocessing

        click.echo(f"edgeids: compiling {what}, which takes about {wait}, once", err=True)
        # The compiler's memory is never given back, so a process that ends does the work.
        compiler = multiprocessing.get_context("fork").Process(target=compile_all)
        # Ctrl-C reaches it too. It ignores that and is ended from here, without a traceback.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        compiler.daemon = True
        compiler.start()
        signal.signal(signal.SIGINT, handler)
        compiler.join()
        if compiler.exitcode == 0:
            with contextlib.suppress(OSError):
                marker.touch()
