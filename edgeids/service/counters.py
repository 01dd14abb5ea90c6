"""What the daemon counts besides the kernels' own counters."""

import bisect
from collections import Counter
from collections.abc import Sequence

import numpy as np

from edgeids.detect.detector import Scores
from edgeids.detect.incidents.record import CLOSE, OPEN
from edgeids.detect.report import Report
from edgeids.flows.observation import Observations
from edgeids.kernels import Array
from edgeids.service.status import Distribution

SCORE_BOUNDS = (0.5, 1.0, 1.25, 1.5, 2.0, 3.0, 5.0, 10.0, 30.0)
LATENCY_BOUNDS = (0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)


class Histogram:
    def __init__(self, bounds: Sequence[float]) -> None:
        self._bounds = np.array(bounds)
        self._counts = np.zeros(len(bounds) + 1, np.int64)
        self._total = 0.0

    def add(self, value: float) -> None:
        self._counts[bisect.bisect_left(self._bounds, value)] += 1
        self._total += value

    def add_all(self, values: Array) -> None:
        """Leaves out NaN, which marks a score that was not due."""
        if len(values := values[np.isfinite(values)]):
            places = self._bounds.searchsorted(values)
            self._counts += np.bincount(places, minlength=len(self._counts))
            self._total += float(values.sum())

    def distribution(self) -> Distribution:
        return Distribution(self._bounds.tolist(), self._counts.tolist(), self._total)


class Counters:
    def __init__(self) -> None:
        self.lof, self.ldof = Histogram(SCORE_BOUNDS), Histogram(SCORE_BOUNDS)
        self.latency = Histogram(LATENCY_BOUNDS)
        self.opened: Counter[str] = Counter()
        self.closed: Counter[str] = Counter()
        self.reloads = {"success": 0, "failure": 0}

    def add_scores(self, observations: Observations, scores: Scores) -> None:
        self.lof.add_all(scores.lof)
        self.ldof.add_all(scores.ldof)

    def add_report(self, report: Report, incident_id: str) -> None:
        self.opened[report.kind.name] += int(report.incident["phase"] == OPEN)
        self.closed[report.kind.name] += int(report.incident["phase"] == CLOSE)
