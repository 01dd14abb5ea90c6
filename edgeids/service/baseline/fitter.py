"""Saving the journal and fitting a baseline to it, which take too long for the daemon's loop."""

import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from edgeids.detect.baseline import Baseline, load_baseline
from edgeids.errors import InputError
from edgeids.kernels.memory import release_freed
from edgeids.learn.site.refit import FROZEN
from edgeids.service.baseline.files import BaselineFiles

LONGEST_FIT = 3600.0
JournalWriter = Callable[[Path], None]


class FitError(InputError):
    """The fitting process failed."""


class Fitter:
    """One job at a time. A thread writes and waits, and a process of its own fits."""

    def __init__(self, files: BaselineFiles) -> None:
        self._files = files
        self._worker = ThreadPoolExecutor(1, "learning")
        self._job: Future[Baseline | None] | None = None
        self._process: subprocess.Popen[str] | None = None
        self._is_stopping = False

    @property
    def is_busy(self) -> bool:
        return self._job is not None

    @property
    def has_finished(self) -> bool:
        return self._job is not None and self._job.done()

    def save(self, write: JournalWriter) -> None:
        self._job = self._worker.submit(write, self._files.journal)

    def save_and_fit(
        self, write: JournalWriter, quarantine: float, *, with_import: bool = False
    ) -> None:
        self._start(write, [quarantine, *[self._files.imported] * with_import])

    def save_and_add_accepted(self, write: JournalWriter, frozen: Baseline) -> None:
        def write_both(path: Path) -> None:
            write(path)
            frozen.save(self._files.candidate)

        self._start(write_both, [FROZEN, self._files.candidate])

    def collect(self) -> Baseline | None:
        """The finished job's candidate, or None if it only saved. Raises what the job raised."""
        assert self._job
        job, self._job = self._job, None
        return job.result()

    def stop(self) -> bool:
        """Drop the job, if any, and whatever it would have given. True if it was cut short."""
        if not self._job:
            return False
        self._is_stopping = True
        if self._process:
            self._process.kill()
        error = self._job.exception()  # which waits for it
        self._job, self._is_stopping = None, False
        return error is not None

    def _start(self, write: JournalWriter, how: list[object]) -> None:
        # Two tasks, so that the copy of the journal is freed before fitting takes its memory.
        saving = self._worker.submit(write, self._files.journal)
        self._job = self._worker.submit(self._fit, saving, how)

    def _fit(self, saving: Future[None], how: list[object]) -> Baseline | None:
        saving.result()
        release_freed()
        if self._is_stopping:
            return None
        arguments = map(str, (self._files.journal, self._files.candidate, *how))
        self._process = process = subprocess.Popen(
            [sys.executable, "-P", "-m", "edgeids.learn.site.refit", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        try:
            complaint = process.communicate(timeout=0 if self._is_stopping else LONGEST_FIT)[1]
        except subprocess.TimeoutExpired:
            process.kill()
            complaint = f"{process.communicate()[1]}\nit took too long"
        if process.returncode == 0:
            return load_baseline(self._files.candidate)
        lines = complaint.strip().splitlines() or [f"it ended with status {process.returncode}"]
        raise FitError(f"fitting failed: {lines[-1]}")
