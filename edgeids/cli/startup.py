"""Getting the engine ready. Commands call this before they import it."""

import atexit
import gc
import os


def start_engine(*, one_thread: bool = True) -> None:
    """Import the engine as cheaply as can be, and stop here if its kernels cannot be loaded."""
    if one_thread:
        # OpenBLAS would start a thread for each core, which only fitting has any use for.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing makes many lasting objects, not worth searching for cycles now or at exit.
    gc.disable()
    import edgeids.pipeline  # noqa: F401
    from edgeids.kernels import library

    gc.freeze()
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    gc.enable()
    library.load()
