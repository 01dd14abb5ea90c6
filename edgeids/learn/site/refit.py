"""`python -m edgeids.learn.site.refit JOURNAL OUTPUT QUARANTINE`: the daemon's fitting process."""

import contextlib
import os
import sys
from pathlib import Path


def _give_way() -> None:
    """If processor or memory is short, capture comes first."""
    with contextlib.suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, 0, 19)
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def _load_kernels() -> None:
    """First, so that the compiler's memory is given back before the data take theirs."""
    sys.modules["scipy"] = None  # type: ignore[assignment]  # or Numba would import much of it
    from edgeids.learn.site.warm_up import load_fitting_kernels
    from edgeids.memory import release_compiler

    load_fitting_kernels()
    release_compiler()
    del sys.modules["scipy"]


def main(journal: str, output: str, quarantine: str) -> None:
    _give_way()
    _load_kernels()
    from edgeids.errors import InputError
    from edgeids.learn.site.fitting import fit_baseline
    from edgeids.learn.site.journal_file import read_snapshot

    try:
        fit_baseline(read_snapshot(Path(journal)).notes, float(quarantine)).save(output)
    except InputError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
