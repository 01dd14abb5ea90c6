"""The daemon's learning: when its journal is saved, and when a baseline is fitted and used."""

import logging
import time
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
from edgeids.service.baseline_files import BaselineFiles
from edgeids.service.fitter import FitError, Fitter
from edgeids.service.status import BaselineStatus

# To spare an SD card, a small journal is saved hourly and a large one as seldom as daily.
SAVES_A_FIT, BYTES_A_FIT = 24, 4e6
NEVER_SAVED = -1.0

log = logging.getLogger(__name__)


class Learning:
    def __init__(self, pipeline: Pipeline, config: Config, folder: Path) -> None:
        self._detector, self._settings = pipeline.detector, config.baseline
        self._files = BaselineFiles(folder)
        self._fitter = Fitter(self._files)
        self._notebook = Notebook(pipeline.detector.model, config, pipeline.meter.key)
        self._baseline: Baseline | None = None
        self._frozen_at: float | None = None  # in seconds of observed traffic
        self._has_accepted = False
        self._saved = 0.0  # the seconds of traffic that the journal on disk has
        self._saved_at, self._retry_at = time.monotonic(), 0.0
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
        return self._fitter.is_busy

    def tend(self) -> None:
        """Call every second or so. A full disk is reported, and stops no detection."""
        try:
            if self._fitter.has_finished:
                self._take(self._fitter.collect())
                release_freed()
            requests.answer(self._files.folder, self._carry_out)
            if not self._fitter.is_busy:
                self._start_job()
        except (InputError, OSError) as error:
            self._fits["failure"] += isinstance(error, FitError)
            self._complain(error)

    def finish(self) -> None:
        self._stop_job()
        try:
            if self._notebook.observed != self._saved:
                self._notebook.snapshot().save(self._files.journal)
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
        for step in (self._files.prepare, self._read_journal, self._read_baseline):
            try:
                step()
            except (InputError, OSError) as error:
                self._complain(error)
        self._retry_at = 0.0
        release_freed()

    def _read_journal(self) -> None:
        if self._files.journal.exists():
            self._notebook.load(self._files.journal)
            self._saved = self._notebook.observed

    def _read_baseline(self) -> None:
        self._frozen_at = self._files.frozen_at(self._notebook.observed)
        if self._files.baseline.exists():
            self._use(load_baseline(self._files.baseline))

    def _use(self, baseline: Baseline | None) -> None:
        self._detector.use_baseline(baseline)
        self._baseline = baseline
        self._notebook.is_settled = schedule.is_settled(baseline, self._settings)

    def _complain(self, error: Exception) -> None:
        is_worded = isinstance(error, InputError)
        text = str(error) if is_worded else f"{self._files.folder}: {describe(error)}"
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
            self._fitter.save_and_fit(notebook.snapshot().save, quarantine)
            self._has_accepted = False
        elif notebook.observed != self._saved and now - self._saved_at >= self._save_gap:
            self._fitter.save(notebook.snapshot().save)
        else:
            return
        self._saved, self._saved_at = notebook.observed, now

    def _stop_job(self) -> None:
        if self._fitter.stop():
            self._saved = NEVER_SAVED

    def _take(self, baseline: Baseline | None) -> None:
        self._error, self._journal_bytes = "", self._files.journal.stat().st_size
        if baseline:
            self._files.adopt_candidate()
            self._use(baseline)
            self._fits["success"] += 1
            facts = baseline.facts
            seen = duration(facts.observed_seconds), plural(facts.devices, "device")
            log.info("new baseline from %s of traffic, with %s", *seen)

    def _carry_out(self, request: str) -> None:
        action, _, incident = request.partition(" ")
        if action == "accept":
            self._notebook.accept(incident)
            self._has_accepted, self._retry_at, self._saved = True, 0.0, NEVER_SAVED
        elif action == "freeze":
            self._freeze()
        elif action in ("thaw", "reset"):
            if action == "reset":
                self._reset()
            self._files.thaw()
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
            self._files.freeze(frozen_at)
            self._frozen_at = frozen_at

    def _reset(self) -> None:
        self._stop_job()
        self._files.forget()
        self._notebook.clear()
        self._use(None)
        self._has_accepted, self._saved = False, 0.0
