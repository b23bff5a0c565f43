"""Columns that are often exactly zero, or at some other floor or ceiling."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import trapezoid

import wmm
from tests.fits import quietly
from wmm.estimators.column_scales import with_spikes_widened
from wmm.estimators.preparation import prepare
from wmm.estimators.spikes import find_spikes
from wmm.inference.tree.encoding import Columns

pytestmark = pytest.mark.xdist_group("plain")

ROWS, NAMES = 125, ["a", "b"]


def amounts(share, seed=0):
    """A Gaussian column, and an unrelated one in which about this share of the cells are zero."""
    rng = np.random.default_rng(seed)
    positive = rng.exponential(size=ROWS).round(2) + 0.01
    return np.column_stack([rng.normal(size=ROWS), positive * (rng.random(ROWS) > share)])


def scaling_of(table):
    prepared = prepare(table, NAMES, True, np.random.default_rng(0))
    prepared = with_spikes_widened(prepared, Columns(np.zeros(2, int)), NAMES)
    assert_allclose(prepared.scaling.apply(table[prepared.order]), prepared.table, atol=1e-12)
    return prepared.scaling


@pytest.mark.parametrize("factor", [1, -30])
def test_widening_is_undone_and_its_jacobian_is_its_slope(factor):
    table = amounts(0.6) * [1, factor] + 7
    units, rows = scaling_of(table), np.vstack([table, [[7, 7 - factor], [7, np.nan]]])
    assert units.spikes.columns.tolist() == [1]
    assert_allclose(units.undo(units.apply(rows)), rows)
    slopes = (units.apply(rows + 1e-6) - units.apply(rows)) / 1e-6
    assert_allclose(units.log_jacobian(units.apply(rows)), np.nansum(np.log(slopes), 1), atol=1e-5)


def test_flags_small_counts_and_a_group_that_stands_apart_are_left_alone():
    first, second = amounts(0.6).T
    apart = (second > 0) * (10 + second)
    near_and_far = apart + 90 * (second > 0.7)
    for column in second > 0, np.ceil(second), apart, near_and_far, amounts(0.1)[:, 1]:
        assert scaling_of(np.column_stack([first, column])).spikes is None
    assert find_spikes(np.full((ROWS, 1), np.nan), np.zeros(1)) is None


def test_a_far_group_does_not_set_the_width():
    table = amounts(0.5)
    table[:, 1] += 100 * (table[:, 1] > 0.7)
    units = scaling_of(table)
    assert 0.5 < (units.spikes.gain * units.spikes.step).item() * units.scale[1] < 3


@pytest.mark.parametrize("share", [0.45, 0.7])
def test_zeros_cut_no_cluster_and_keep_their_share_of_the_density(share, tmp_path):
    table = amounts(share)
    quietly(table, warp="none", n_warmup=30, n_draws=20).save(tmp_path / "model.nc")
    model = wmm.load(tmp_path / "model.nc")
    assert model.n_clusters_ == 1 and "column(s) 1;" in model.notes_[0]
    judged = wmm.NoveltyDetector(model).annotate([[4.0, 0.0], [0.0, 0.5]])
    assert judged.to_blame.tolist() == ["0", ""]

    def mass(low, high):
        grid = np.linspace(low, high, 400)
        rows = np.column_stack([np.full(len(grid), np.nan), grid])
        return trapezoid(np.exp(model.score_samples(rows)), grid)

    below, spike, above = mass(-4, -0.0051), mass(-0.00499, 0.00499), mass(0.0051, 12)
    assert below + spike + above == pytest.approx(1, abs=0.02)
    assert spike == pytest.approx((table[:, 1] == 0).mean(), abs=0.2)
