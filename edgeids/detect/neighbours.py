"""Exact nearest neighbours in a small reference set.

Points lie in leaves of LEAF_SIZE, stored feature by feature so that a leaf's distances are a few
vector instructions. A leaf whose bounding box is farther than the k-th best point is skipped.
"""

from typing import NamedTuple

import numpy as np

from edgeids.jit import Array, inline, kernel, routine

LEAF_SIZE = 32
FAR = np.float32(1e15)  # pads the last leaf; its square still fits a float32
NOBODY = -1


class Index(NamedTuple):
    leaves: Array  # [leaf, feature, point]
    members: Array  # [leaf, point]: the row of the original points, or NOBODY
    lows: Array  # [feature, leaf]
    highs: Array


class Search(NamedTuple):
    """The buffers of one query. Its result is in the first two, nearest first."""

    found: Array
    squares: Array
    bounds: Array
    leaf_squares: Array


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
    lows = np.stack([points[rows].min(axis=0) for rows in groups], axis=1)
    highs = np.stack([points[rows].max(axis=0) for rows in groups], axis=1)
    return Index(leaves, members, lows, highs)


def new_search(index: Index, k: int) -> Search:
    sizes = (k, len(index.leaves), LEAF_SIZE)
    return Search(np.zeros(k, np.int32), *(np.zeros(size, np.float32) for size in sizes))


@inline
def _bound_leaves(index: Index, query: Array, bounds: Array) -> None:
    zero = np.float32(0)
    for leaf in range(len(bounds)):
        bounds[leaf] = zero
    for feature in range(len(query)):
        lows, highs, value = index.lows[feature], index.highs[feature], query[feature]
        for leaf in range(len(bounds)):
            gap = max(lows[leaf] - value, value - highs[leaf], zero)
            bounds[leaf] += gap * gap


@inline
def _scan_leaf(index: Index, leaf: int, query: Array, excluded: int, search: Search) -> None:
    found, squares, _, candidates = search
    for point in range(len(candidates)):
        candidates[point] = 0
    for feature in range(len(query)):
        column, value = index.leaves[leaf, feature], query[feature]
        for point in range(len(candidates)):
            candidates[point] += (column[point] - value) * (column[point] - value)
    last = len(found) - 1
    for point in range(LEAF_SIZE):
        square, member = candidates[point], index.members[leaf, point]
        if square < squares[last] and member != excluded and member != NOBODY:
            at = last
            while at > 0 and squares[at - 1] > square:
                squares[at], found[at] = squares[at - 1], found[at - 1]
                at -= 1
            squares[at], found[at] = square, member


@routine
def find_nearest(index: Index, query: Array, excluded: int, search: Search) -> None:
    """Fill `search` with the nearest points other than row `excluded`, and squared distances."""
    bounds = search.bounds
    for at in range(len(search.found)):
        search.found[at], search.squares[at] = 0, np.inf
    _bound_leaves(index, query, bounds)
    while True:
        nearest, least = NOBODY, search.squares[-1]
        for leaf in range(len(bounds)):
            if bounds[leaf] < least:
                nearest, least = leaf, bounds[leaf]
        if nearest == NOBODY:
            return
        bounds[nearest] = np.inf
        _scan_leaf(index, nearest, query, excluded, search)


@kernel
def _find_all(
    index: Index, queries: Array, own: bool, search: Search, found: Array, distances: Array
) -> None:
    for row in range(len(queries)):
        find_nearest(index, queries[row], row if own else NOBODY, search)
        for at in range(len(search.found)):
            found[row, at], distances[row, at] = search.found[at], np.sqrt(search.squares[at])


def nearest(index: Index, queries: Array, k: int, *, own: bool = False) -> tuple[Array, Array]:
    """Each query's k nearest rows and their distances. With `own`, query i skips row i."""
    found, distances = np.zeros((len(queries), k), np.int32), np.zeros((len(queries), k))
    points = np.ascontiguousarray(queries, np.float32)
    _find_all(index, points, own, new_search(index, k), found, distances)
    return found, distances
