"""LOF and LDOF, both from one neighbour search.

    reach(x, o) = max(distance(x, o), o's distance to its k-th neighbour, floor)
    LOF(x)      = mean reach(x, o) * mean of 1 / (o's own mean reach), over the neighbours o
    LDOF(x)     = mean distance to the neighbours / max(mean distance among them, floor)

The floor is the policy for duplicates: distances below it are taken to mean nothing, so a point
beside a crowd of identical ones scores about 1 and not infinity.
"""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np

from edgeids.detect import neighbours
from edgeids.detect.neighbours import NOBODY, Index, Queries, Search, find_nearest, padded
from edgeids.kernels import Array, FloatRows, Floats, inline, kernel, lanes, lasting, routine
from edgeids.kernels.lanes import WIDTH

DEFAULT_NEIGHBOURS = 20
DEFAULT_FLOOR = 0.01


@lasting
class Density(NamedTuple):
    """Reference points, with what scoring needs to know about each."""

    tree: Index
    rows: Annotated[Array, np.float32, 2]  # the points, padded to whole vectors
    k_distances: Floats
    densities: Floats
    floor: float
    search: Search
    gathered: Annotated[Array, np.float32, 2]  # [feature, neighbour], padded to whole vectors
    pairs: Annotated[Array, np.float32, 2]  # [neighbour, neighbour]: 1 below the diagonal, else 0


def _densities(found: Array, distances: Array, floor: float) -> tuple[Array, Array]:
    k_distances = np.maximum(distances[:, -1], floor)
    return k_distances, 1 / np.maximum(distances, k_distances[found]).mean(axis=1)


def fit_density(
    points: Array, k: int = DEFAULT_NEIGHBOURS, floor: float = DEFAULT_FLOOR
) -> Density:
    points = np.ascontiguousarray(points, np.float32)
    if points.ndim != 2 or not 2 <= k < len(points) or floor <= 0 or not np.isfinite(points).all():
        raise ValueError(f"need more than k = {k} finite points, k >= 2 and a floor above 0")
    index = neighbours.build_index(points)
    k_distances, densities = _densities(*neighbours.nearest(index, points, k, own=True), floor)
    gathered = np.zeros((points.shape[1], padded(k, WIDTH)), np.float32)
    pairs = np.tri(k, padded(k, WIDTH), -1, np.float32)
    search = neighbours.new_search(index, k)
    rows = np.pad(points, ((0, 0), (0, -points.shape[1] % WIDTH)))
    return Density(index, rows, k_distances, densities, floor, search, gathered, pairs)


@inline
def _gather(density: Density) -> int:
    """Lay out the neighbours just found, in only those features that tell them apart: how many."""
    found, gathered, rows, kept = density.search.found, density.gathered, density.rows, 0
    width = rows.shape[1]
    for first in range(0, width, WIDTH):
        origin, spread = lanes.load(rows, found[0] * width + first), lanes.repeat(0)
        for neighbour in found:
            gap = lanes.load(rows, neighbour * width + first) - origin
            spread = lanes.larger(spread, gap * gap)
        varying = lanes.at_most(spread, 0) ^ (1 << WIDTH) - 1
        while varying:
            feature = first + lanes.lowest_bit(varying)
            varying &= varying - 1
            for at in range(len(found)):
                gathered[kept, at] = rows[found[at], feature]
            kept += 1
    return kept


@inline
def _inner_distance(density: Density) -> float:
    """The mean distance between distinct pairs of the neighbours just found."""
    gathered, features = density.gathered, _gather(density)
    k, width = len(density.search.found), gathered.shape[1]
    totals = lanes.repeat(0)
    for at in range(1, k):
        for first in range(0, at, WIDTH):
            squares = lanes.repeat(0)
            for feature in range(features):
                column = lanes.load(gathered, feature * width + first)
                gap = column - lanes.repeat(gathered[feature, at])
                squares = squares + gap * gap
            totals = totals + lanes.roots(squares) * lanes.load(density.pairs, at * width + first)
    # Added up in a fixed order, so that every processor gives the same digits.
    sums, total = density.search.leaf_squares, 0.0
    lanes.store(sums, 0, totals)
    for lane in range(WIDTH):
        total += sums[lane]
    return total / (k * (k - 1) // 2)


@inline
def _lof(k_distances: Array, densities: Array, found: Array, distances: Array) -> float:
    reach = crowding = 0.0
    for at in range(len(found)):
        reach += max(distances[at], k_distances[found[at]])
        crowding += densities[found[at]]
    return reach * crowding / (len(found) * len(found))


@routine
def score_point(density: Density, query: Array, excluded: int) -> tuple[float, float]:
    """LOF and LDOF of one point, against all reference points but row `excluded`."""
    search, total = density.search, 0.0
    find_nearest(density.tree, query, excluded, search)
    for distance in search.distances:
        total += distance
    inner = max(_inner_distance(density), density.floor)
    lof = _lof(density.k_distances, density.densities, search.found, search.distances)
    return lof, max(total / len(search.found), density.floor) / inner


@kernel
def _lof_of_each(
    k_distances: Floats,
    densities: Floats,
    found: Annotated[Array, np.int32, 2],
    distances: FloatRows,
    k: int,
    lof: Floats,
) -> None:
    for row in range(len(found)):
        lof[row] = _lof(k_distances, densities, found[row, :k], distances[row, :k])


def lof_at_each(points: Array, ks: Sequence[int], floor: float = DEFAULT_FLOOR) -> Array:
    """LOF of every point among the rest, one row for each k, from a single neighbour search."""
    found, distances = neighbours.nearest(neighbours.build_index(points), points, max(ks), own=True)
    lof = np.zeros((len(ks), len(points)))
    for k, row in zip(ks, lof, strict=True):
        _lof_of_each(*_densities(found[:, :k], distances[:, :k], floor), found, distances, k, row)
    return lof


@kernel
def _score_all(density: Density, queries: Queries, own: bool, lof: Floats, ldof: Floats) -> None:
    for row in range(len(queries)):
        lof[row], ldof[row] = score_point(density, queries[row], row if own else NOBODY)


def score_points(density: Density, queries: Array | None = None) -> tuple[Array, Array]:
    """LOF and LDOF of new points or, with none given, of each reference point among the rest."""
    features = len(density.gathered)
    points = neighbours.as_queries(
        density.rows[:, :features] if queries is None else queries, features
    )
    lof, ldof = np.zeros(len(points)), np.zeros(len(points))
    _score_all(density, points, queries is None, lof, ldof)
    return lof, ldof
