"""LOF against scikit-learn and LDOF against NumPy."""

import numpy as np
import pytest
from sklearn.neighbors import LocalOutlierFactor

from edgeids.detect.outliers import fit_density, score_points
from edgeids.detect.reference import GRID, Reference, grid_step, new_scorer, score_flows, to_grid

SHAPES = [(21, 2, 20), (33, 1, 2), (500, 3, 5), (2048, 10, 20), (300, 40, 33), (200, 17, 49)]
NO_FLOOR = 1e-9


def clusters(count, features, seed):
    generator = np.random.default_rng(seed)
    spreads = generator.choice([0.3, 1, 3], (count, 1))
    points = generator.normal(size=(count, features)) * spreads + spreads * 3
    return points.astype(np.float32).astype(np.float64)


def distances(left, right):
    return np.linalg.norm(left[:, None] - right, axis=2)


def plain_ldof(points, query, k):
    apart = distances(query[None], points)[0]
    nearest = np.argsort(apart)[:k]
    return apart[nearest].mean() / (distances(points[nearest], points[nearest]).sum() / (k * k - k))


@pytest.mark.parametrize(("count", "features", "k"), SHAPES)
def test_new_points(count, features, k):
    points, queries = clusters(count, features, 0), clusters(200, features, 1) * 1.5
    queries = queries.astype(np.float32).astype(np.float64)
    lof, ldof = score_points(fit_density(points, k, NO_FLOOR), queries)
    oracle = LocalOutlierFactor(n_neighbors=k, novelty=True).fit(points)
    assert lof == pytest.approx(-oracle.score_samples(queries), rel=1e-4)
    assert ldof == pytest.approx([plain_ldof(points, query, k) for query in queries], rel=1e-4)


@pytest.mark.parametrize(("count", "features", "k"), SHAPES)
def test_each_point_among_the_rest(count, features, k):
    points = clusters(count, features, 2)
    lof, ldof = score_points(fit_density(points, k, NO_FLOOR))
    oracle = LocalOutlierFactor(n_neighbors=k).fit(points)
    assert lof == pytest.approx(-oracle.negative_outlier_factor_, rel=1e-4)
    expected = [plain_ldof(np.delete(points, at, 0), points[at], k) for at in range(count)]
    assert ldof == pytest.approx(expected, rel=1e-4)


def test_beside_identical_points_is_normal_and_far_from_them_is_not():
    queries = np.array([[1, 1], [1.001, 1], [2, 1]])
    for scores in score_points(fit_density(np.ones((30, 2)), k=20), queries):
        assert scores[:2] == pytest.approx([1, 1], abs=0.01)
        assert 10 < scores[2] < 1000


def test_scores_stay_finite_and_ordered_with_many_duplicates():
    points = np.repeat(clusters(20, 3, 3), 40, axis=0)
    for scores in score_points(fit_density(np.vstack([points, [[90, 90, 90]]]))):
        assert np.isfinite(scores).all()
        assert scores[:-1] == pytest.approx(1)
        assert scores[-1] > 10


def test_flows_are_scored_on_the_grid_whatever_was_scored_before():
    generator = np.random.default_rng(4)
    reference = Reference(("c", "a"), np.exp(generator.uniform(0, 8, (300, 2))), 10)
    scorer = new_scorer(reference, {"a": 0, "b": 1, "c": 2})
    values, wanted = np.exp(generator.uniform(-2, 20, (5000, 3))), generator.random(5000) < 0.9
    scores = np.zeros((2, 5000))
    score_flows(scorer, values, wanted, *scores)
    expected = np.array(score_points(scorer.density, to_grid(values[:, [2, 0]])))
    assert scores[:, wanted] == pytest.approx(expected[:, wanted], rel=1e-6)
    assert np.isnan(scores[:, ~wanted]).all()


@pytest.mark.parametrize("points", [np.ones((20, 2)), np.full((30, 2), np.nan), np.ones(30)])
def test_unusable_reference_points_are_refused(points):
    with pytest.raises(ValueError, match="finite points"):
        fit_density(points, k=20)


def test_features_in_which_all_neighbours_agree_change_no_ldof():
    points, queries = clusters(400, 20, 5), clusters(50, 20, 6)
    points[:, [0, 7, 15, 16]], points[:200, 3] = 2, 0
    ldof = score_points(fit_density(points, 20, NO_FLOOR), queries)[1]
    assert ldof == pytest.approx([plain_ldof(points, query, 20) for query in queries], rel=1e-4)


def test_grid_steps_from_tables_equal_those_from_logarithms():
    values = np.concatenate([np.arange(-3, 5000), 10 ** np.linspace(-320, 308, 20_001)])
    assert [grid_step(value) * GRID for value in values] == to_grid(values).tolist()


@pytest.mark.parametrize("query", [[np.inf, np.inf], [0, np.nan], [0, 0, 0]])
def test_a_query_that_is_no_point_is_refused(query):
    with pytest.raises(ValueError, match="2 features, all finite"):
        score_points(fit_density(clusters(40, 2, 0), 3), np.array([query]))
