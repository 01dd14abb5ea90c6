"""The daemon's learning: a journal that outlives restarts, and a baseline fitted from it daily.

Each file is replaced whole, so a kill at any moment leaves the old one or the new one.
"""

import logging
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from edgeids.alerts.sinks.sink import describe
from edgeids.alerts.wording import duration, plural
from edgeids.config import Config
from edgeids.config.settings import DAY
from edgeids.detect.baseline import Baseline, load_baseline
from edgeids.detect.detector import Scores
from edgeids.errors import InputError
from edgeids.flows.observation import Observations
from edgeids.learn.site import schedule
from edgeids.learn.site.notes import LEAST_FLOWS, Notebook
from edgeids.memory import release_freed
from edgeids.pipeline import Pipeline
from edgeids.service import requests
from edgeids.service.status import BaselineStatus

BASELINE, CANDIDATE, JOURNAL, FROZEN = "baseline.npz", "candidate.npz", "journal.npz", "frozen"
# To spare an SD card, a small journal is saved hourly and a large one as seldom as daily.
SAVES_A_FIT, BYTES_A_FIT = 24, 4e6
LONGEST_FIT = 3600.0

log = logging.getLogger(__name__)


class Learning:
    def __init__(self, pipeline: Pipeline, config: Config, folder: Path) -> None:
        self._detector, self._settings, self._folder = pipeline.detector, config.baseline, folder
        self._notebook = Notebook(pipeline.detector.model, config, pipeline.meter.key)
        self._baseline: Baseline | None = None
        self._frozen_at: float | None = None  # in seconds of observed traffic
        # Writing and waiting take too long for the loop. One worker keeps them in order.
        self._worker = ThreadPoolExecutor(1, "learning")
        self._job: Future[Baseline | None] | None = None
        self._process: subprocess.Popen[str] | None = None
        self._is_stopping = self._has_accepted = False
        self._saved, self._saved_at, self._retry_at = 0.0, time.monotonic(), 0.0
        self._journal_bytes = 0
        self._fits, self._error = {"success": 0, "failure": 0}, ""
        self._resume()
        pipeline.watchers.append(self._add)
        pipeline.listeners.append(self._notebook.hear)

    def reload(self, config: Config) -> None:
        self._settings = config.baseline
        self._notebook.follow(self._detector.model, config)
        self._notebook.is_settled = schedule.is_settled(self._baseline, self._settings)

    @property
    def is_busy(self) -> bool:
        return self._job is not None

    def tend(self) -> None:
        """Call every second or so. A full disk is reported, and stops no detection."""
        try:
            if self._job and self._job.done():
                job, self._job = self._job, None
                self._take(job.result())
                release_freed()
            requests.answer(self._folder, self._carry_out)
            if not self._job:
                self._start_job()
        except (InputError, OSError) as error:
            self._complain(error)

    def finish(self) -> None:
        self._stop_job()
        try:
            if self._notebook.observed != self._saved:
                self._notebook.snapshot().save(self._folder / JOURNAL)
        except InputError as error:
            self._complain(error)

    def status(self) -> BaselineStatus:
        baseline, settings = self._baseline, self._settings
        state = "settled" if schedule.is_settled(baseline, settings) else "provisional"
        return BaselineStatus(
            state=state if baseline else "learning" if settings.learn else "off",
            is_frozen=self._frozen_at is not None or not settings.learn,
            observed_seconds=self._notebook.observed,
            observed_flows=self._notebook.flows,
            least_flows=LEAST_FLOWS,
            fitted_seconds=baseline.facts.observed_seconds if baseline else 0.0,
            next_fit_seconds=schedule.next_fit(baseline, settings),
            settles_at_seconds=settings.settle_after,
            devices=baseline.facts.devices if baseline else 0,
            fits=self._fits.copy(),
            error=self._error,
        )

    def _add(self, observations: Observations, scores: Scores) -> None:
        if self._settings.learn:
            self._notebook.add(observations, scores)

    def _resume(self) -> None:
        for step in (self._prepare_folder, self._read_journal, self._read_baseline):
            try:
                step()
            except (InputError, OSError) as error:
                self._complain(error)
        self._retry_at = 0.0
        release_freed()

    def _prepare_folder(self) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self._folder / requests.FOLDER).mkdir(mode=0o700, exist_ok=True)
        for draft in self._folder.glob(".edgeids-*"):  # of a write that a kill cut short
            shutil.rmtree(draft, ignore_errors=True)

    def _read_journal(self) -> None:
        if (self._folder / JOURNAL).exists():
            self._notebook.load(self._folder / JOURNAL)
            self._saved = self._notebook.observed

    def _read_baseline(self) -> None:
        if (frozen := self._folder / FROZEN).exists():
            digits = frozen.read_bytes().strip()
            self._frozen_at = float(digits) if digits.isdigit() else self._notebook.observed
        if (self._folder / BASELINE).exists():
            self._use(load_baseline(self._folder / BASELINE))

    def _use(self, baseline: Baseline | None) -> None:
        self._detector.use_baseline(baseline)
        self._baseline = baseline
        self._notebook.is_settled = schedule.is_settled(baseline, self._settings)

    def _complain(self, error: Exception) -> None:
        text = str(error) if isinstance(error, InputError) else f"{self._folder}: {describe(error)}"
        if text != self._error:
            log.error("baseline: %s", text)
        self._error, self._retry_at = text, time.monotonic() + self._save_gap

    @property
    def _save_gap(self) -> float:
        share = min(max(1 / SAVES_A_FIT, self._journal_bytes / BYTES_A_FIT), 1)
        return min(self._settings.first_after, DAY) * share

    def _start_job(self) -> None:
        notebook, baseline, now = self._notebook, self._baseline, time.monotonic()
        is_due = notebook.observed >= schedule.next_fit(baseline, self._settings)
        is_due &= self._settings.learn and self._frozen_at is None
        if now < self._retry_at:
            return
        if (is_due or self._has_accepted) and notebook.flows >= LEAST_FLOWS:
            quarantine = schedule.quarantine(baseline, self._settings)
            if self._frozen_at is not None:
                quarantine = max(quarantine, notebook.observed - self._frozen_at)
            # Two tasks, so that the copy of the journal is freed before fitting takes its memory.
            saving = self._save()
            self._job = self._worker.submit(self._fit, saving, quarantine)
            self._has_accepted = False
        elif notebook.observed != self._saved and now - self._saved_at >= self._save_gap:
            self._job = self._save()
        else:
            return
        self._saved, self._saved_at = notebook.observed, now

    def _save(self) -> Future[Baseline | None]:
        return self._worker.submit(self._notebook.snapshot().save, self._folder / JOURNAL)

    def _fit(self, saving: Future[Baseline | None], quarantine: float) -> Baseline | None:
        """Runs on the worker's thread."""
        journal, candidate = self._folder / JOURNAL, self._folder / CANDIDATE
        saving.result()
        release_freed()
        if self._is_stopping:
            return None
        command = [sys.executable, "-P", "-m", "edgeids.learn.site.refit", journal, candidate]
        self._process = process = subprocess.Popen(
            [*map(str, command), str(quarantine)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        )
        try:
            complaint = process.communicate(timeout=0 if self._is_stopping else LONGEST_FIT)[1]
        except subprocess.TimeoutExpired:
            process.kill()
            complaint = f"{process.communicate()[1]}\nit took too long"
        if process.returncode == 0:
            return load_baseline(candidate)
        self._fits["failure"] += not self._is_stopping
        lines = complaint.strip().splitlines() or [f"it ended with status {process.returncode}"]
        raise InputError(f"fitting failed: {lines[-1]}")

    def _stop_job(self) -> None:
        """Whatever it would have given is dropped."""
        if self._job:
            self._is_stopping = True
            if self._process:
                self._process.kill()
            self._saved = -1.0 if self._job.exception() else self._saved
            self._job, self._is_stopping = None, False

    def _take(self, baseline: Baseline | None) -> None:
        self._error, self._journal_bytes = "", (self._folder / JOURNAL).stat().st_size
        if baseline:
            (self._folder / CANDIDATE).replace(self._folder / BASELINE)
            self._use(baseline)
            self._fits["success"] += 1
            facts = baseline.facts
            seen = duration(facts.observed_seconds), plural(facts.devices, "device")
            log.info("new baseline from %s of traffic, with %s", *seen)

    def _carry_out(self, request: str) -> None:
        action, _, incident = request.partition(" ")
        if action == "accept":
            self._notebook.accept(incident)
            self._has_accepted, self._retry_at, self._saved = True, 0.0, -1.0
        elif action == "freeze":
            self._freeze()
        elif action in ("thaw", "reset"):
            if action == "reset":
                self._reset()
            (self._folder / FROZEN).unlink(missing_ok=True)
            self._frozen_at = None
        else:
            raise InputError(f"this version of edgeids cannot {action[:20]!a} a baseline")
        log.info("baseline: %s, as asked", request)

    def _freeze(self) -> None:
        if not self._baseline:
            raise InputError("there is no baseline to freeze yet")
        if self._frozen_at is None:
            self._stop_job()
            frozen_at = int(self._baseline.facts.observed_seconds) + 1
            (self._folder / FROZEN).write_text(f"{frozen_at}\n")
            self._frozen_at = frozen_at

    def _reset(self) -> None:
        self._stop_job()
        for name in (JOURNAL, BASELINE):
            (self._folder / name).unlink(missing_ok=True)
        self._notebook.clear()
        self._use(None)
        self._has_accepted, self._saved = False, 0.0
