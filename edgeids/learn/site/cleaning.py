"""Which of the journal's cells are normal: the improved k-means, with a cut that spares habits."""

from edgeids.detect.neighbours import build_index, nearest
from edgeids.kernels import Array
from edgeids.learn import kmeans

# The published cuts, 1 and 1, set aside most of any site's ordinary flows.
CUTS = kmeans.Cuts(sparse=2.0, far=2.5)
REGULAR_SHARE = 0.25  # of the time observed, from a cell's first flow to its last
REGULAR_SECONDS = 20 * 3600  # or this long, so that a daily job counts from its second run
EPISODE_SHARE, EPISODE_NEIGHBOURS = 0.1, 3


def is_regular(first: Array, last: Array, observed: float) -> Array:
    return last - first >= min(REGULAR_SHARE * observed, REGULAR_SECONDS)


def is_episode(points: Array, first: Array, last: Array, observed: float) -> Array:
    """Cells that, with their neighbours, all date from one short time, as an attack's do."""
    found, _ = nearest(build_index(points), points, min(EPISODE_NEIGHBOURS + 1, len(points)))
    began, ended = first[found].min(axis=1), last[found].max(axis=1)
    return ~is_regular(began, ended, observed * EPISODE_SHARE / REGULAR_SHARE)


def is_set_aside(points: Array) -> Array:
    return kmeans.cluster(kmeans.standardise(points), cuts=CUTS).labels == kmeans.ANOMALOUS
