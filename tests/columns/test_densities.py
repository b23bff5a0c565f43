"""Densities sum and integrate to one over each type's values."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import trapezoid
from scipy.special import logsumexp
from scipy.stats import norm

from tests.columns.cases import STAGES, fitted, hidden, patients, soils
from tests.tree.cases import quick
from wmm.estimators.columns.bounded import Bounds
from wmm.inference.tree import intervals
from wmm.inference.tree.factors import FactorMixture
from wmm.inference.tree.gaussians import Gaussians
from wmm.inference.tree.intervals import Intervals, with_intervals

# Squeezed tails lie very near an end.
NEAR = np.geomspace(1e-9, 0.02, 300)
UNIT = np.concatenate([NEAR, np.linspace(0.021, 0.979, 200), 1 - NEAR[::-1]])
VALUES = {
    "visits": range(150),
    "pain": range(1, 6),
    "smokes": [False, True],
    "stage": STAGES,
    "ward": list("abc"),
}


def grid(model, **values):
    """The density on the product of these columns' values, with all others missing."""
    rows = pd.DataFrame(itertools.product(*values.values()), columns=list(values))
    density = np.exp(model.score_samples(rows.reindex(columns=model.column_names())))
    return density.reshape([len(each) for each in values.values()])


def test_the_squeeze_has_its_inverse_and_its_slope():
    bounds = Bounds(np.array([0, 1, 1]), np.array([0.0, 0, 1]), np.array([2, 0.1, 0.7]))
    cells = np.random.default_rng(0).uniform(0.01, 0.99, (50, 2)) * [4, 1]
    assert_allclose(bounds.show(bounds.hide(cells)), cells)
    slopes = (bounds.hide(cells + 1e-7) - bounds.hide(cells - 1e-7)) / 2e-7
    assert_allclose(bounds.log_slope(cells), np.log(slopes).sum(1), atol=1e-5)


@pytest.mark.parametrize("block", [2, 48])
def test_interval_masses_are_those_of_each_column_given_the_earlier_ones(block, monkeypatch):
    monkeypatch.setattr(intervals, "BLOCK", block)
    monkeypatch.setattr(intervals, "NEGLIGIBLE", np.inf)
    rng = np.random.default_rng(0)
    roots = rng.normal(size=(3, 2, 2))
    gaussians = Gaussians(np.array([0.2, 0.3, 0.5]), rng.normal(size=(3, 2)), roots @ roots.mT)
    loadings, noise = rng.normal(size=(5, 2)), rng.uniform(0.2, 1, 5)
    mixture = FactorMixture(rng.normal(size=5), loadings, noise, gaussians, np.zeros((3, 0)))
    points = np.where(rng.random((8, 5)) < 0.2, np.nan, rng.normal(size=(8, 5)))
    is_coarse = np.array([True, False, True, False, True])
    lower, upper = (
        points - [0.3, np.nan, np.inf, 0.1, 1],
        points + np.array([0.5, np.nan, 1, 0.1, np.inf]),
    )

    expected = np.log(gaussians.weights)[:, None] + np.zeros(8)
    for component, row in np.ndindex(3, 8):
        mean = mixture.centre + loadings @ gaussians.means[component]
        whole = loadings @ gaussians.covariances[component] @ loadings.T + np.diag(noise)
        order = [at for at in (1, 3, 0, 2, 4) if not np.isnan(points[row, at])]
        for turn, at in enumerate(order):
            before = order[:turn]
            slopes = np.linalg.solve(whole[np.ix_(before, before)], whole[before, at])
            centre = mean[at] + slopes @ (points[row] - mean)[before]
            cell = norm(centre, np.sqrt(whole[at, at] - slopes @ whole[before, at]))
            mass = cell.cdf(upper[row, at]) - cell.cdf(lower[row, at])
            expected[component, row] += np.log(cell.pdf(points[row, at]) if at == 1 else mass)
    terms = mixture.log_terms(points, np.zeros((8, 0)))
    found = with_intervals(mixture, terms, Intervals(points, lower, upper, is_coarse))
    assert_allclose(logsumexp(found, 0), logsumexp(expected, 0))


def test_the_probabilities_of_all_discrete_cells_sum_to_one():
    assert grid(fitted(), **VALUES).sum() == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(("column", "values"), [("copper", 200 * UNIT), ("saturation", UNIT)])
def test_a_mixed_density_sums_and_integrates_to_one(column, values):
    density = grid(fitted(), **{column: values}, pain=VALUES["pain"], ward=VALUES["ward"])
    assert trapezoid(density.sum((1, 2)), values) == pytest.approx(1, abs=0.01)


def test_probabilities_are_the_shares_among_samples():
    model = fitted()
    drawn = model.sample(20_000)[0]
    shares = pd.crosstab(drawn[:, 4], drawn[:, 5], normalize=True)
    assert_allclose(grid(model, pain=VALUES["pain"], smokes=VALUES["smokes"]), shares, atol=0.015)


def test_the_density_of_angles_integrates_to_one_over_a_turn():
    table = np.random.default_rng(0).vonmises(0, 2, (200, 1)) * 180 / np.pi
    model = quick(table, column_types="angle")
    values = model.training_.scaling.coordinates.angles.cut + 360 * UNIT
    mass = trapezoid(np.exp(model.score_samples(values[:, None])), values)
    assert mass == pytest.approx(1, abs=0.01)


def test_the_density_of_shares_integrates_to_one_over_their_triangle():
    model, some = quick(soils()[0]), UNIT[::4]
    (remainder,) = set(model.training_.scaling.coordinates.compositions.remainder)
    sums, splits = np.meshgrid(some, some, indexing="ij")
    parts = np.column_stack([(sums * splits).ravel(), (sums * (1 - splits)).ravel()])
    rows = pd.DataFrame(
        np.insert(parts, remainder, 1 - sums.ravel(), 1), columns=model.column_names()
    )
    density = np.exp(model.score_samples(rows)).reshape(sums.shape) * sums
    assert trapezoid(trapezoid(density, some), some) == pytest.approx(1, abs=0.03)


def test_training_rows_score_as_new_ones_do_and_lower_when_held_out():
    frame = hidden(patients()[0], 0.05)
    model = quick(frame)
    assert_allclose(model.score_samples(frame), model.log_density_)
    assert 0 < (model.log_density_ - model.held_out_log_density_).mean() < 1
