"""LOF and LDOF of each relationship among ordinary ones: the model's, and in time the site's."""

import functools
from typing import Annotated

import numpy as np

from edgeids.detect.reference import Reference, Scorer, new_scorer, score_flow, to_grid
from edgeids.flows.catalogue import COLUMNS
from edgeids.kernels import Array, kernel
from edgeids.units import DAY, DAY_SECONDS, HOUR

# Each feature's unit, below which differences do not matter. A flag weighs as a twentyfold change.
_FLAGS = (
    "odd_port",
    "unexplained",
    "bare",
    "named",
    "apex",
    "computer",
    "dead",
    "misfit",
    "posting",
)
UNITS = {
    "peer_period": 60.0,
    "peer_beat_sent": 1000.0,
    "peer_beat_received": 1000.0,
    "peer_even_share": 0.2,
    "peer_devices": 1.0,
    "peer_strangers": 1.0,
    "peer_is_plain_talk": 0.05,
    **{f"peer_is_{flag}": 0.05 for flag in _FLAGS},
}
IS_CALL, SPAN, LOF, LDOF = (COLUMNS[f"peer_{name}"] for name in ("is_call", "span", "lof", "ldof"))
TRUSTED_AFTER = DAY_SECONDS  # of a relationship that was never part of an incident
SETTLING = 6 * HOUR  # from then until it may join the reference, which is renewed once a day


@functools.cache
def _projection(features: tuple[str, ...]) -> tuple[Array, Array]:
    columns, units = zip(*((COLUMNS[n], UNITS.get(n, 1.0)) for n in features), strict=True)
    return np.array(columns), np.array(units)


def in_units(values: Array, rows: Array, features: tuple[str, ...] = tuple(UNITS)) -> Array:
    """The features of relationships, from some rows of the catalogue's values."""
    columns, units = _projection(features)
    return np.ascontiguousarray(values[rows[:, None], columns] / units)


@kernel
def _score_calls(scorer: Scorer, values: Annotated[Array, np.float64, 2]) -> None:
    for row in values:
        if row[IS_CALL]:
            row[LOF], row[LDOF] = score_flow(scorer, row)


class RelationshipScorer:
    def __init__(self, reference: Reference) -> None:
        self._shipped = reference
        self._own: dict[bytes, tuple[int, Array]] = {}  # by cell: since when, and its first row
        self._renewed_at = 0
        self._points = reference.values
        self._scorer: Scorer | None = None  # made when it is first needed

    def score(self, values: Array, times: Array | None = None) -> None:
        """Fill in LOF and LDOF, in the rows that have a relationship."""
        if times is not None and times[-1] >= self._renewed_at + DAY:
            renewal = int(times[-1]) // DAY * DAY
            first_later = int(np.argmax(times >= renewal))
            self._fill(values[:first_later])
            self._renew(renewal)
            values = values[first_later:]
        self._fill(values)

    def learn(self, values: Array, times: Array, is_suspect: Array) -> None:
        rows = np.flatnonzero((values[:, SPAN] >= TRUSTED_AFTER) & ~is_suspect)
        if not len(rows):
            return
        points = in_units(values, rows, self._shipped.features)
        for cell, point, time in zip(to_grid(points), points, times[rows].tolist(), strict=True):
            if len(self._own) < len(self._shipped.values):
                self._own.setdefault(cell.tobytes(), (time, point))

    def _renew(self, now: int) -> None:
        """Each of the site's relationships takes the place of one of the model's."""
        own = [point for since, point in self._own.values() if since < now - SETTLING]
        self._renewed_at = now
        if own:
            self._points = np.concatenate([own, self._shipped.values[: -len(own)]])
            self._scorer = None

    def _fill(self, values: Array) -> None:
        if not self._scorer:
            features = self._shipped.features
            reference = Reference(features, self._points, self._shipped.neighbours)
            self._scorer = new_scorer(reference, COLUMNS, _projection(features)[1], 1 << 12)
        _score_calls(self._scorer, values)
