"""Exact nearest neighbours in a small reference set.

Points lie in leaves of LEAF_SIZE, stored feature by feature so that a leaf's distances are a few
vector instructions. A leaf whose bounding box is farther than the k-th best point is skipped.
"""

from typing import Annotated, NamedTuple

import numpy as np

from edgeids.kernels import READ_ONLY, Array, Ints, inline, kernel, lanes, routine
from edgeids.kernels.lanes import KEY_WIDTH, WIDTH

LEAF_SIZE = 2 * WIDTH
FAR = np.float32(1e15)  # pads the last leaf; its square still fits a float32
NOBODY = -1
EMPTY_KEY = 0x7F800000 << 32  # an infinite distance
Queries = Annotated[Array, np.float32, 2, READ_ONLY]


class Index(NamedTuple):
    leaves: Annotated[Array, np.float32, 3]  # [leaf, feature, point]
    members: Annotated[Array, np.int32, 2]  # [leaf, point]: its row among the points, or NOBODY
    lows: Annotated[Array, np.float32, 2]  # [feature, leaf], padded to whole vectors
    highs: Annotated[Array, np.float32, 2]


class Search(NamedTuple):
    """The buffers of one query. Its result is in the first two, nearest first."""

    found: Annotated[Array, np.int32]
    distances: Annotated[Array, np.float32]
    bounds: Annotated[Array, np.float32]
    leaf_squares: Annotated[Array, np.float32]
    keys: Ints  # the best so far, in order: a squared distance in the high half, a row in the low
    entrants: Ints  # the keys of one leaf that may be among the best


def _split(points: Array, rows: Array) -> list[Array]:
    """Cut along the widest-spread feature, at a whole number of leaves."""
    if len(rows) <= LEAF_SIZE:
        return [rows]
    rows = rows[np.argsort(points[rows, points[rows].var(axis=0).argmax()], kind="stable")]
    middle = -(-len(rows) // LEAF_SIZE) // 2 * LEAF_SIZE
    return _split(points, rows[:middle]) + _split(points, rows[middle:])


def build_index(points: Array) -> Index:
    points = np.asarray(points, np.float32)
    groups = _split(points, np.arange(len(points)))
    leaves = np.full((len(groups), points.shape[1], LEAF_SIZE), FAR)
    members = np.full((len(groups), LEAF_SIZE), NOBODY, np.int32)
    for leaf, rows in enumerate(groups):
        leaves[leaf, :, : len(rows)] = points[rows].T
        members[leaf, : len(rows)] = rows
    lows, highs = np.full((2, points.shape[1], padded(len(groups), WIDTH)), np.inf, np.float32)
    for leaf, rows in enumerate(groups):
        lows[:, leaf], highs[:, leaf] = points[rows].min(axis=0), points[rows].max(axis=0)
    return Index(leaves, members, lows, highs)


def padded(size: int, step: int) -> int:
    return -(-size // step) * step


def new_search(index: Index, k: int) -> Search:
    distances, in_leaf = np.zeros(k, np.float32), np.zeros(LEAF_SIZE, np.float32)
    bounds = np.zeros(index.lows.shape[1], np.float32)
    keys = np.zeros(padded(k, KEY_WIDTH), np.int64)
    found, entrants = np.zeros(k, np.int32), np.zeros(LEAF_SIZE, np.int64)
    return Search(found, distances, bounds, in_leaf, keys, entrants)


@inline
def _key(square: float, row: int) -> int:
    """The bits of positive floats sort as the floats do."""
    return int(np.float32(square).view(np.int32)) << 32 | row


@inline
def _square(key: int) -> float:
    return np.int32(key >> 32).view(np.float32)  # type: ignore[return-value]


@inline
def _bound_leaves(index: Index, query: Array, bounds: Array) -> None:
    zero = lanes.repeat(0)
    for first in range(0, len(bounds), WIDTH):
        total = zero
        for feature in range(len(query)):
            value, at = lanes.repeat(query[feature]), feature * len(bounds) + first
            below, above = lanes.load(index.lows, at) - value, value - lanes.load(index.highs, at)
            gap = lanes.larger(lanes.larger(below, above), zero)
            total = total + gap * gap
        lanes.store(bounds, first, total)


@inline
def _nearest_leaf(bounds: Array, limit: float) -> int:
    nearest = NOBODY
    for first in range(0, len(bounds), WIDTH):
        some = lanes.load(bounds, first)
        least = lanes.least(some)
        if least < limit:
            nearest, limit = first + lanes.lowest_bit(lanes.at_most(some, least)), least
    return nearest


@inline
def _scan_leaf(index: Index, leaf: int, query: Array, excluded: int, search: Search) -> None:
    front = back = lanes.repeat(0)  # the leaf's two vectors
    for feature in range(len(query)):
        value, at = lanes.repeat(query[feature]), (leaf * len(query) + feature) * LEAF_SIZE
        gaps = lanes.load(index.leaves, at) - value, lanes.load(index.leaves, at + WIDTH) - value
        front, back = front + gaps[0] * gaps[0], back + gaps[1] * gaps[1]
    lanes.store(search.leaf_squares, 0, front)
    lanes.store(search.leaf_squares, WIDTH, back)
    limit, count = _square(search.keys[len(search.found) - 1]), 0
    passing = lanes.at_most(front, limit) | lanes.at_most(back, limit) << WIDTH
    while passing:
        point = lanes.lowest_bit(passing)
        passing &= passing - 1
        member = index.members[leaf, point]
        if member != excluded and member != NOBODY:
            search.entrants[count] = _key(search.leaf_squares[point], member)
            count += 1
    for first in range(0, len(search.keys), KEY_WIDTH):
        lanes.sift(search.keys[first:], search.entrants, count)


@routine
def find_nearest(index: Index, query: Array, excluded: int, search: Search) -> None:
    """Fill `search` with the nearest points other than row `excluded`, and their distances."""
    k = len(search.found)
    for at in range(len(search.keys)):
        search.keys[at] = EMPTY_KEY
    _bound_leaves(index, query, search.bounds)
    leaf = _nearest_leaf(search.bounds, _square(search.keys[k - 1]))
    while leaf != NOBODY:
        search.bounds[leaf] = np.inf
        _scan_leaf(index, leaf, query, excluded, search)
        leaf = _nearest_leaf(search.bounds, _square(search.keys[k - 1]))
    for at in range(k):
        search.found[at] = search.keys[at] & 0x7FFFFFFF
        search.distances[at] = np.sqrt(_square(search.keys[at]))


@kernel
def _find_all(
    index: Index,
    queries: Queries,
    own: bool,
    search: Search,
    found: Annotated[Array, np.int32, 2],
    distances: Annotated[Array, np.float64, 2],
) -> None:
    for row in range(len(queries)):
        find_nearest(index, queries[row], row if own else NOBODY, search)
        for at in range(len(search.found)):
            found[row, at], distances[row, at] = search.found[at], search.distances[at]


def as_queries(points: Array, features: int) -> Array:
    queries = np.ascontiguousarray(points, np.float32)
    if queries.ndim != 2 or queries.shape[1] != features or not np.isfinite(queries).all():
        raise ValueError(f"each point needs {features} features, all finite")
    return queries


def nearest(index: Index, queries: Array, k: int, *, own: bool = False) -> tuple[Array, Array]:
    """Each query's k nearest rows and their distances. With `own`, query i skips row i."""
    found, distances = np.zeros((len(queries), k), np.int32), np.zeros((len(queries), k))
    points = as_queries(queries, len(index.lows))
    _find_all(index, points, own, new_search(index, k), found, distances)
    return found, distances
