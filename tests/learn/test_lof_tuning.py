"""LOF's tuning, against scikit-learn's LOF and SciPy's t test."""

import numpy as np
import pytest
from scipy import stats
from sklearn.neighbors import LocalOutlierFactor

from edgeids.detect.outliers import lof_at_each
from edgeids.learn.lof_tuning import noncentral_t_cdf, tune

KS, SHARES = (10, 20, 30, 50), (0.01, 0.02, 0.05)


def ball_with_outliers(seed, inside=980, outside=20):
    """Points that fill a ball, then some on a far shell."""
    random = np.random.default_rng(seed)
    directions = random.normal(size=(inside + outside, 6))
    radii = np.concatenate([random.random(inside) ** (1 / 6), random.uniform(2.4, 2.6, outside)])
    return directions / np.linalg.norm(directions, axis=1, keepdims=True) * radii[:, None]


def their_lof(points, k):
    return -LocalOutlierFactor(k).fit(points).negative_outlier_factor_


def test_one_search_gives_lof_at_every_k():
    points = ball_with_outliers(0)
    expected = [their_lof(points, k) for k in KS]
    np.testing.assert_allclose(lof_at_each(points, KS), expected, rtol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_the_choice_is_that_of_the_formula(seed):
    points = np.random.default_rng(seed).standard_t(3, size=(600, 4))
    logs = [sorted(np.log(their_lof(points, k)), reverse=True) for k in KS]
    options = []
    for share in SHARES:
        m = round(share * len(points))
        pairs = [(row[:m], row[m : 2 * m]) for row in logs]
        scores = [stats.ttest_ind(*pair).statistic for pair in pairs]
        mean_out, mean_in = np.mean(pairs, axis=(0, 2))
        centre = (mean_out - mean_in) / np.sqrt(np.var(pairs, axis=2, ddof=1).mean(0).sum() / m)
        options.append(
            (stats.nct.cdf(max(scores), 2 * m - 2, centre), KS[np.argmax(scores)], share)
        )
    assert tune(points, KS, SHARES)[:2] == max(options)[1:]


@pytest.mark.parametrize("seed", range(3))
def test_known_outliers_are_found_and_counted(seed):
    tuning = tune(ball_with_outliers(seed))
    assert tuning.contamination == 0.02
    assert sorted(tuning.outliers) == list(range(980, 1000))


@pytest.mark.parametrize("freedom", [2, 4, 30, 1000, 20_000])
def test_the_noncentral_t_distribution_is_scipys(freedom):
    for centre in (0, 1.5, 8, 40):
        for share in (0.001, 0.2, 0.5, 0.9, 1 - 1e-9):
            t = stats.nct.ppf(share, freedom, centre)
            assert 1 - noncentral_t_cdf(t, freedom, centre) == pytest.approx(1 - share, rel=1e-5)


def test_a_known_contamination_is_kept():
    assert tune(ball_with_outliers(0), contaminations=[0.07]).contamination == 0.07


def test_few_or_identical_points_are_no_outliers():
    np.testing.assert_allclose(tune(np.ones((6, 3))).lof, 1)
    with pytest.raises(ValueError, match="at least 4"):
        tune(np.ones((3, 3)))
