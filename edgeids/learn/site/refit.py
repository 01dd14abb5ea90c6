"""`python -m edgeids.learn.site.refit JOURNAL OUTPUT QUARANTINE [BASE]`: the daemon's fitting.

BASE is a baseline that the new one must keep. With `frozen` for QUARANTINE, only what was accepted
is added to it.
"""

import contextlib
import dataclasses
import os
import sys
from pathlib import Path

from edgeids.footprint import trim_libraries

FROZEN = "frozen"


def _give_way() -> None:
    """If processor or memory is short, capture comes first."""
    with contextlib.suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, 0, 19)
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def main(journal: str, output: str, quarantine: str, base: str = "") -> None:
    _give_way()
    trim_libraries()
    from msgspec.structs import replace

    from edgeids.detect.baseline import load_baseline
    from edgeids.errors import InputError
    from edgeids.learn.site import merging
    from edgeids.learn.site.fitting import fit_baseline
    from edgeids.learn.site.journal_file import read_snapshot

    try:
        notes, _, accepted, name, _ = read_snapshot(Path(journal))
        has_import = bool(base)
        if quarantine == FROZEN:
            frozen = load_baseline(base)
            has_import = frozen.facts.has_import or frozen.facts.journal != name
            baseline = merging.add_accepted(frozen, notes, accepted)
        elif base:
            baseline = merging.extend(load_baseline(base), notes, float(quarantine))
        else:
            baseline = fit_baseline(notes, float(quarantine))
        facts = replace(baseline.facts, journal=name, has_import=has_import)
        dataclasses.replace(baseline, facts=facts).save(output)
    except InputError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
