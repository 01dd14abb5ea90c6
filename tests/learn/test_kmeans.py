"""The improved k-means, against scikit-learn and the method written out in plain loops."""

import math
from statistics import fmean

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import minmax_scale

from edgeids.learn import kmeans
from edgeids.learn.kmeans import ANOMALOUS, NO_CUTS, Cuts, cluster


def blobs(count, size=60, seed=0):
    centres = 8 * np.eye(5)[:count]
    return np.random.default_rng(seed).normal(np.repeat(centres, size, axis=0), 0.5)


def by_the_book(points, k, t):
    points = [tuple(point) for point in points]
    sums = {p: sum(sorted(math.dist(p, q) for q in points)[1 : t + 1]) for p in points}
    dense = [p for p in points if sums[p] <= fmean(sums.values())]
    centres = [min(dense, key=sums.get)]
    while len(centres) < k:
        centres.append(max(dense, key=lambda p: min(math.dist(p, c) for c in centres)))
    degrees, last_error = dict.fromkeys(dense, 0), math.inf
    while True:
        own = {p: min(centres, key=lambda c: math.dist(p, c)) for p in dense}
        groups = [[p for p in dense if own[p] == centre] for centre in centres]
        centres, error = [tuple(map(fmean, zip(*group, strict=True))) for group in groups], 0
        for centre, group in zip(centres, groups, strict=True):
            mean = fmean(math.dist(p, centre) for p in group)
            for p in group:
                degrees[p] += math.dist(p, centre) > mean + 1e-9
                error += math.dist(p, centre) ** 2
        dense = [p for p in dense if degrees[p] < 3]
        if abs(error - last_error) < kmeans.TOLERANCE:
            number = {p: at for at, group in enumerate(groups) for p in group if degrees[p] < 3}
            return [number.get(p, ANOMALOUS) for p in points]
        last_error = error


@pytest.mark.parametrize("k", [2, 3, 5])
def test_the_published_steps(k):
    points = kmeans.standardise(blobs(3))
    assert cluster(points, k, t=4).labels.tolist() == by_the_book(points, k, t=4)


def test_scaling_ends_between_0_and_1():
    values = np.column_stack([blobs(2) * [1, 10, 100, 1e3, 1e4], np.full(120, 7)])
    np.testing.assert_allclose(kmeans.standardise(values), minmax_scale(values), atol=1e-12)


def test_without_cuts_it_is_k_means():
    points = blobs(4)
    start = kmeans.first_centres(points, kmeans.tightness(points), 6)
    theirs = KMeans(6, init=start, n_init=1, tol=0).fit(points)
    assert cluster(points, 6, cuts=NO_CUTS).labels.tolist() == theirs.labels_.tolist()


def test_the_published_cost():
    points = np.array([[0.0], [2], [10], [13], [16], [99]])
    clustering = kmeans.Clustering(np.array([[1.0], [13]]), np.array([0, 0, 1, 1, 1, ANOMALOUS]))
    assert kmeans.distance_cost(points, clustering) == pytest.approx(12 + 2 / 5 * 2 + 3 / 5 * 6)


@pytest.mark.parametrize("count", [3, 4, 5])
def test_the_silhouette_counts_clean_blobs(count):
    def cost(points, clustering):
        kept = clustering.labels != ANOMALOUS
        return -silhouette_score(points[kept], clustering.labels[kept])

    assert kmeans.choose_k(blobs(count), cuts=Cuts(3, 3), cost=cost) == count


def test_wider_cuts_set_aside_the_strays_alone():
    points = np.concatenate([blobs(3), [[20, 0, 0, 0, 9], [-9, 4, 4, 20, 0]]])
    assert np.flatnonzero(cluster(points, 3, cuts=Cuts(3, 3)).labels < 0).tolist() == [180, 181]
    assert (cluster(points, 3).labels < 0).sum() > 20


def test_identical_points_make_one_cluster():
    assert cluster(np.full((30, 2), 0.1)).labels.tolist() == [0] * 30
