"""Missing cells in fitting and in new rows, against integrals over the whole density."""

import functools

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import kstwo
from sklearn.metrics import adjusted_rand_score, homogeneity_score

import wmm
from tests.fits import curves, quietly
from tests.support import FALSE_ALARM, assert_labels_are_drawn_with_their_rows, margin, share_margin
from wmm.estimators.density import COMPLETIONS

pytestmark = pytest.mark.xdist_group("curves")


@functools.cache
def holed_blobs():
    """Two correlated Gaussians in three columns with a fifth of the cells removed, and a fit."""
    rng = np.random.default_rng(0)
    truth = np.arange(190) % 2
    table = (
        rng.normal(size=(190, 3)) @ [[1, 0.9, 0], [0, 0.3, 0.5], [0, 0, 0.3]] + 7 * truth[:, None]
    )
    table *= [1, 50, 0.1]
    holed = np.where(rng.random(table.shape) < 0.2, np.nan, table)
    holed[0] = np.nan
    return table, holed, truth, quietly(holed, warp="none", n_warmup=50, n_draws=40)


def line_through(table, model, row, column):
    """Values of one column, and the whole row's log density at each."""
    low, high = table[:, column].min(), table[:, column].max()
    values = np.linspace(1.5 * low - 0.5 * high, 1.5 * high - 0.5 * low, 1500)
    rows = np.tile(row, (len(values), 1))
    rows[:, column] = values
    return values, model.score_samples(rows) + np.log(values[1] - values[0])


@pytest.mark.parametrize("kind", ["warped", "plain"])
def test_a_missing_cell_is_integrated_out_and_imputed_from_its_conditional(kind):
    table, *_, model = curves() if kind == "warped" else holed_blobs()
    for row in table[[3, 40, 150]]:
        values, masses = line_through(table, model, row, 1)
        holed = np.where(np.arange(len(row)) == 1, np.nan, row)[None]
        assert model.score_samples(holed)[0] == pytest.approx(logsumexp(masses), abs=0.08)
        weights = np.exp(masses - logsumexp(masses))
        mean, filled = weights @ values, model.impute(holed, coverage=0.8)
        spread = np.sqrt(weights @ (values - mean) ** 2)
        error = spread / np.sqrt(COMPLETIONS)
        assert filled.values[0, 1] == pytest.approx(mean, abs=margin(error, checks=3))
        levels = np.interp([filled.lower[0, 1], filled.upper[0, 1]], values, weights.cumsum())
        np.testing.assert_allclose(levels, [0.1, 0.9], atol=share_margin(0.1, COMPLETIONS, 6))
        assert filled.lower[0, 0] == filled.values[0, 0] == filled.upper[0, 0] == row[0]


def test_no_row_is_dropped_and_the_intervals_cover():
    table, holed, truth, model = holed_blobs()
    has_values, gaps = ~np.isnan(holed).all(1), np.isnan(holed)
    assert adjusted_rand_score(truth[has_values], model.labels_[has_values]) == 1
    np.testing.assert_allclose(model.probabilities_[0], 0.5, atol=0.05)
    assert model.log_density_[0] == pytest.approx(0, abs=1e-9) and "no values" in model.notes_[0]
    _, lower, upper = model.impute(holed)
    assert 0.82 < ((lower <= table) & (table <= upper))[gaps].mean() < 0.97
    # Filling gaps with a constant would weaken the correlation within a cluster, which is 0.95.
    rows, labels = model.sample(2000)
    assert np.corrcoef(rows[labels == 0, :2].T)[0, 1] == pytest.approx(0.95, abs=0.03)


def test_a_row_is_imputed_alike_alone_or_among_others():
    _, holed, _, model = holed_blobs()
    at = np.flatnonzero(np.isnan(holed).any(1))[5]
    np.testing.assert_allclose(model.impute(holed[[at]]), np.stack(model.impute(holed))[:, [at]])


def test_curves_with_gaps_are_still_found():
    rng, truth = np.random.default_rng(1), np.arange(190) % 2
    along = rng.uniform(-2, 2, 190)
    waves = np.sin(np.outer(along, [1.2, -1.5, 1.0, 1.3]) + np.arange(4))
    table = np.column_stack([along, waves + truth[:, None]]) + 0.03 * rng.normal(size=(190, 5))
    gaps = rng.random(table.shape) < 0.15
    holed = np.where(gaps, np.nan, table)
    model = quietly(holed, latent_dim=1, n_warmup=60, n_draws=20)
    # On about one seed in eight the likeliest level cuts a curve in two, and the tree says so.
    assert 2 in model.diagnostics_.plausible and model.n_clusters_ in (2, 3)
    assert adjusted_rand_score(truth, model.cut(2).labels_) > 0.93
    assert homogeneity_score(truth, model.labels_) > 0.88
    assert np.median(np.abs(model.impute(holed).values - table)[gaps]) < 0.04


def test_samples_given_a_column_follow_the_conditional_density():
    table, _, model = curves()
    rows, labels = model.sample(800, given={0: table[5, 0]})
    values, masses = line_through(table, model, table[5], 1)
    below = np.searchsorted(np.sort(rows[:, 1]), values) / len(rows)
    distance = np.abs(below - np.exp(masses - logsumexp(masses)).cumsum()).max()
    assert distance < kstwo.isf(FALSE_ALARM, len(rows))
    assert (rows[:, 0] == table[5, 0]).all()
    assert_labels_are_drawn_with_their_rows(model, rows, labels)


def test_a_copy_is_found_though_no_row_is_whole_and_cannot_be_given_another_value():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(200, 30))
    table[:, 1] = 2 * table[:, 0]
    model = wmm.PPCA().fit(np.where(rng.random(table.shape) < 0.3, np.nan, table))
    assert model.notes_ == ["Column 1 copies 0 and was not fitted."]
    with pytest.raises(ValueError, match="cannot have the value"):
        model.sample(given={0: 1.0, 1: 3.0})


def test_a_copied_column_fills_the_gaps_of_its_original():
    _, holed, _, _ = holed_blobs()
    table = np.column_stack([holed, 32 - 1.8 * holed_blobs()[0][:, 0]])[1:]
    model = quietly(table, warp="none", n_warmup=10, n_draws=6, search=False)
    assert "Column 3 copies 0" in model.notes_[0]
    np.testing.assert_allclose(model.impute(table).values[:, 0], holed_blobs()[0][1:, 0])
