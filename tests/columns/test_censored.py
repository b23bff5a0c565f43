"""Columns that are often exactly zero, or at some other floor or ceiling."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import trapezoid
from sklearn.metrics import adjusted_rand_score

import wmm
from tests.tree.cases import blobs, quick
from wmm.estimators.columns.censored import is_tied

ROWS = 200


def amounts(share):
    """A Gaussian column, and an unrelated one in which about this share of the cells are zero."""
    rng = np.random.default_rng(0)
    positive = rng.exponential(size=ROWS).round(2) + 0.01
    return np.column_stack([rng.normal(size=ROWS), positive * (rng.random(ROWS) > share)])


def test_ties_that_rounding_explains_are_no_limit():
    rng = np.random.default_rng(0)
    assert is_tied(amounts(0.3)[:, 1]) and not is_tied(amounts(0.02)[:, 1])
    assert not is_tied(rng.poisson(1.5, 1000)) and not is_tied(rng.geometric(0.4, 1000) - 1)


@pytest.mark.parametrize(("share", "factor"), [(0.45, 1), (0.7, -30)])
def test_ties_cut_no_cluster_and_keep_their_share(share, factor, tmp_path):
    table = amounts(share) * [1, factor] + 7
    quick(table).save(tmp_path / "model.nc")
    model, tied = wmm.load(tmp_path / "model.nc"), (table[:, 1] == 7).mean()
    assert model.n_clusters_ == 1 and "taken as censored" in model.notes_[-1]

    def mass(low, high):
        grid = np.linspace(low, high, 2000)
        rows = np.column_stack([np.full(len(grid), np.nan), 7 + factor * grid])
        return abs(factor) * trapezoid(np.exp(model.score_samples(rows)), grid)

    below, tie, above = mass(-4, -0.00501), mass(-0.00499, 0.00499), mass(0.00501, 20)
    assert below < 1e-6 and tie + above == pytest.approx(1, abs=0.01)
    drawn = (model.sample(4000)[0][:, 1] - 7) / factor
    assert drawn.min() == 0
    assert_allclose([tie, (drawn == 0).mean()], tied, atol=0.08)
    # Neither does a tie excuse the rest of its row.
    new = np.array([[4.5, 0], [0, 0.5], [0, 0], [0, -0.001]]) * [1, factor] + 7
    assert wmm.NoveltyDetector(model).annotate(new).to_blame.tolist() == ["0", "", "", "1"]


@pytest.mark.parametrize("seed", range(3))
def test_a_group_that_is_half_below_a_detection_limit_stays_whole(seed):
    table, truth = blobs((100, 100), 2, apart=0, seed=seed)
    table = np.maximum(2 + 5 * truth[:, None] + table, 2).round(2)
    assert adjusted_rand_score(truth, quick(table).labels_) > 0.95


def test_ties_that_stand_apart_are_a_group():
    table = amounts(0.5)
    table[:, 1] += 10 * (table[:, 1] > 0)
    model = quick(table)
    assert adjusted_rand_score(table[:, 1] > 0, model.labels_) > 0.95
    assert (model.sample(2000)[0][:, 1] == 0).mean() == pytest.approx(0.5, abs=0.08)


def test_counts_with_many_zeros_and_a_ceiling_sum_to_one():
    rng = np.random.default_rng(0)
    model = quick(rng.normal(8, 12, (400, 1)).round().clip(0, 16))
    assert model.training_.scaling.supports.limits.limit.tolist() == [0, 16]
    assert np.exp(model.score_samples(np.arange(17)[:, None])).sum() == pytest.approx(1, abs=1e-6)
    assert set(model.sample(2000)[0].ravel()) == set(range(17))
