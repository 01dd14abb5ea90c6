"""Choosing LOF's k and contamination without labels (Xu, Kakde and Chaudhuri, 2019).

With m = floor(c n), "out" is the m highest values of log LOF and "in" the next m:

    T(c, k) = (mean of out - mean of in) / sqrt((variance of out + variance of in) / m)

For each c the best k has the highest T. The best c is the one whose T is least likely under a
noncentral t distribution, centred on what an average k achieves.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgeids.detect.outliers import DEFAULT_FLOOR, lof_at_each
from edgeids.kernels import Array

NEIGHBOUR_GRID = (10, 15, 20, 25, 30, 40, 50)
CONTAMINATION_GRID = (0.005, 0.01, 0.02, 0.03, 0.05, 0.1)
LEAST_VARIANCE = 1e-12  # tied scores have none


class Tuning(NamedTuple):
    k: int
    contamination: float
    lof: Array  # of each point among the rest, at that k

    @property
    def outliers(self) -> Array:
        """The rows that the contamination names, strangest first."""
        count = _share(self.contamination, len(self.lof))
        return np.argsort(-self.lof, kind="stable")[:count]


def _share(contamination: float, count: int) -> int:
    return int(contamination * count + 1e-9)  # 0.29 * 100 is just under 29


def _separation(gap: Array, variance: Array, m: int) -> Array:
    return gap / np.sqrt(np.maximum(variance, LEAST_VARIANCE) / m)


def noncentral_t_cdf(t: float, freedom: int, centre: float) -> float:
    """P(Z + centre <= t S), for normal Z and S = sqrt(chi-squared / freedom), summed over log S."""
    reach = 7 / math.sqrt(freedom)  # beyond these ends the weights are below 1e-16
    logs = np.linspace(-reach - 40 / freedom, reach, 8001)
    weights = np.exp(freedom * (logs - np.expm1(2 * logs) / 2))
    above = [math.erfc(gap) / 2 for gap in (t * np.exp(logs) - centre) / math.sqrt(2)]
    return 1 - float(np.average(above, weights=weights))


def _best_k(falling: Array, m: int) -> tuple[float, int]:
    """The probability that ranks this m, and the row of the k that separates it best."""
    outside, inside = falling[:, :m], falling[:, m : 2 * m]
    gaps = outside.mean(axis=1) - inside.mean(axis=1)
    variances = outside.var(axis=1, ddof=1) + inside.var(axis=1, ddof=1)
    scores = _separation(gaps, variances, m)
    centre = _separation(gaps.mean(), variances.mean(), m)
    return noncentral_t_cdf(scores.max(), 2 * m - 2, float(centre)), int(scores.argmax())


def tune(
    points: Array,
    ks: Sequence[int] = NEIGHBOUR_GRID,
    contaminations: Sequence[float] = CONTAMINATION_GRID,
    floor: float = DEFAULT_FLOOR,
) -> Tuning:
    """Search both grids; give one contamination if it is known.

    Values that there are too few points for are left out, or replaced by the nearest that works.
    """
    count = len(points)
    if count < 4 or not np.isfinite(points).all():
        raise ValueError("tuning needs at least 4 points, all finite")
    if min(ks) < 2 or not all(0 < share <= 0.5 for share in contaminations):
        raise ValueError("k must be 2 or more, and a contamination above 0 and at most 0.5")
    ks = [k for k in ks if k < count] or [max(2, count // 2)]
    shares = [share for share in contaminations if _share(share, count) >= 2] or [2 / count]
    lof = lof_at_each(points, ks, floor)
    falling = -np.sort(-np.log(lof), axis=1)
    results = [_best_k(falling, _share(share, count)) for share in shares]
    best = int(np.argmax([probability for probability, _ in results]))
    return Tuning(ks[results[best][1]], shares[best], lof[results[best][1]])
