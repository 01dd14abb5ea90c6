"""The improved k-means (He, Chen and Huang, 2017): unlabelled points to two bases of behaviour.

Sparse points are set aside, the first centres are dense points far from each other, and a point
that stays far from its centre for three rounds joins the anomalous base.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from edgeids.detect.neighbours import build_index, nearest
from edgeids.kernels import Array

ANOMALOUS = -1
TIGHTNESS_NEIGHBOURS = 5
ANOMALY_DEGREE = 3
TOLERANCE = 1e-6
MOST_ROUNDS = 100
# Choosing k runs the whole method once for each, so both are capped.
MOST_CLUSTERS, MOST_SAMPLED = 20, 1000


class Cuts(NamedTuple):
    """Multiples of the mean above which a point is sparse, and far from its centre."""

    sparse: float = 1.0
    far: float = 1.0


PUBLISHED, NO_CUTS = Cuts(), Cuts(1e9, 1e9)


class Clustering(NamedTuple):
    centres: Array
    labels: Array  # each point's centre, or ANOMALOUS


Cost = Callable[[Array, Clustering], float]


def standardise(values: Array) -> Array:
    """By mean and mean absolute deviation, then to [0, 1]. A constant feature becomes 0."""
    centred = values - values.mean(axis=0)
    deviation = np.abs(centred).mean(axis=0)
    scores = centred / np.where(deviation > 0, deviation, 1)
    span = np.ptp(scores, axis=0)
    return (scores - scores.min(axis=0)) / np.where(span > 0, span, 1)


def tightness(points: Array, t: int = TIGHTNESS_NEIGHBOURS) -> Array:
    """Each point's summed distance to its t nearest neighbours."""
    if len(points) < 2:
        return np.zeros(len(points))
    return nearest(build_index(points), points, min(t, len(points) - 1), own=True)[1].sum(axis=1)


def distances(points: Array, centres: Array) -> Array:
    """One row for each point, one column for each centre."""
    squares = (points**2).sum(axis=1)[:, None] - 2 * points @ centres.T + (centres**2).sum(axis=1)
    return np.sqrt(np.maximum(squares, 0))


def first_centres(points: Array, sums: Array, k: int) -> Array:
    """The tightest point, then each time the farthest from those chosen; fewer if none is left."""
    chosen = [int(sums.argmin())]
    apart = np.linalg.norm(points - points[chosen[0]], axis=1)
    while len(chosen) < k and apart.max() > 0:
        chosen.append(int(apart.argmax()))
        apart = np.minimum(apart, np.linalg.norm(points - points[chosen[-1]], axis=1))
    return points[chosen]


def _means(points: Array, labels: Array) -> tuple[Array, Array]:
    """The centres of the clusters that have points, and the labels renumbered to match."""
    _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    sums = np.stack([np.bincount(labels, column) for column in points.T], axis=1)
    return sums / sizes[:, None], labels


def _above(values: Array, limits: Array) -> Array:
    return (values > limits) & ~np.isclose(values, limits)  # equal values can top their own mean


def _iterate(points: Array, sums: Array, k: int, cuts: Cuts) -> Clustering:
    rows = np.flatnonzero(~_above(sums, cuts.sparse * sums.mean()))
    centres = first_centres(points[rows], sums[rows], k)
    degrees, last_error = np.zeros(len(points), np.int64), math.inf
    for _ in range(MOST_ROUNDS):
        centres, own = _means(points[rows], distances(points[rows], centres).argmin(axis=1))
        apart = np.linalg.norm(points[rows] - centres[own], axis=1)
        degrees[rows] += _above(apart, cuts.far * (np.bincount(own, apart) / np.bincount(own))[own])
        stays = degrees[rows] < ANOMALY_DEGREE
        rows, own, error = rows[stays], own[stays], float((apart**2).sum())
        if abs(last_error - error) < TOLERANCE:
            break
        last_error = error
    labels = np.full(len(points), ANOMALOUS)
    centres, labels[rows] = _means(points[rows], own)
    return Clustering(centres, labels)


def distance_cost(points: Array, clustering: Clustering) -> float:
    """The published F(k): distances between clusters, plus those within each by its share."""
    centres, labels = clustering
    points, labels = points[labels != ANOMALOUS], labels[labels != ANOMALOUS]
    between = np.linalg.norm(centres - points.mean(axis=0), axis=1).sum()
    within = np.bincount(labels, np.linalg.norm(points - centres[labels], axis=1))
    return float(between + np.bincount(labels) @ within / len(labels))


def choose_k(
    points: Array, t: int = TIGHTNESS_NEIGHBOURS, cuts: Cuts = PUBLISHED, cost: Cost = distance_cost
) -> int:
    """The k from 2 to the root of the number of points with the least cost."""
    most = max(2, min(math.isqrt(len(points)), MOST_CLUSTERS))
    if len(points) > MOST_SAMPLED:
        points = points[np.random.default_rng(0).choice(len(points), MOST_SAMPLED, replace=False)]
    sums = tightness(points, t)
    return min(range(2, most + 1), key=lambda k: cost(points, _iterate(points, sums, k, cuts)))


def cluster(
    points: Array, k: int | None = None, t: int = TIGHTNESS_NEIGHBOURS, cuts: Cuts = PUBLISHED
) -> Clustering:
    """Steps 2 to 5 of the method, on points that are scaled already, as by `standardise`."""
    if not len(points) or not np.isfinite(points).all() or min(cuts) < 1:
        raise ValueError("clustering needs finite points, and cuts of 1 or more")
    points = np.asarray(points, np.float64)
    return _iterate(points, tightness(points, t), k or choose_k(points, t, cuts), cuts)
