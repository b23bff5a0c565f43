"""The quick method's density, and what stands on it: draws, missing cells and novelty."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp

import wmm
from tests.support import FALSE_ALARM, share_margin
from tests.tree.cases import WORDS, blobs, fitted_blobs, fitted_mixed, mixed, quick

# Steps that are fine among the rows and reach far into the widest background.
LENGTHS = 70 + 25 * np.sinh(np.linspace(-4.5, 4.5, 200))
AMOUNTS = np.exp(np.sinh(np.linspace(-3.8, 3.3, 270)))


def density(model, **cells):
    """On the grid of these cells, with the other columns missing."""
    cells = {"length": [np.nan], "amount": [np.nan], "tree": [None]} | cells
    grid = pd.MultiIndex.from_product(cells.values(), names=list(cells)).to_frame(index=False)
    shape = [len(values) for values in cells.values()]
    return np.exp(model.score_samples(grid)).reshape(shape).squeeze()


def over_amounts(values):
    """The integral along the first axis, whose grid is even in the logarithm's logarithm."""
    steps = np.linspace(-3.8, 3.3, len(AMOUNTS))
    return np.trapezoid(values.T * AMOUNTS * np.cosh(steps), steps).T


def test_the_density_sums_and_integrates_to_one_and_to_its_marginals():
    model = fitted_mixed()[2]
    assert any("amount" in note and "log scale" in note for note in model.notes_)
    joint = density(model, length=LENGTHS, amount=AMOUNTS, tree=WORDS)
    without_amount = over_amounts(joint.swapaxes(0, 1))
    assert np.trapezoid(without_amount.sum(1), LENGTHS) == pytest.approx(1, abs=3e-3)
    assert_allclose(without_amount, density(model, length=LENGTHS, tree=WORDS), atol=1e-5)
    assert_allclose(joint.sum(2), density(model, length=LENGTHS, amount=AMOUNTS), rtol=1e-8)
    assert density(model, tree=WORDS).sum() == pytest.approx(1)


def test_a_skewed_column_that_is_often_zero_integrates_to_one():
    rng = np.random.default_rng(0)
    model = quick((rng.lognormal(0, 1.2, (400, 1)) * (rng.random((400, 1)) < 0.6)).round(2))
    assert "log scale" in model.notes_[0] and "tie at one end" in model.notes_[1]
    steps = np.linspace(-25, 25, 40_000)
    values = np.exp(model.score_samples(np.sinh(steps)[:, None] / 1e3))
    assert np.trapezoid(values * np.cosh(steps) / 1e3, steps) == pytest.approx(1, abs=5e-3)


@pytest.mark.parametrize("unit", [1e-7, 1, 1e7])
def test_the_density_is_near_the_truth_even_unscaled(unit):
    model, new = quick(unit * blobs((200, 200, 200))[0], scale=False), blobs(seed=1)[0]
    terms = [stats.multivariate_normal(mean).logpdf(new) for mean in 10 * np.eye(3)]
    truth = logsumexp(terms, 0, b=1 / 3).mean() - 3 * np.log(unit)
    assert model.score(unit * new) == pytest.approx(truth, abs=0.15)


def test_draws_given_a_word_follow_the_density():
    model = fitted_mixed()[2]
    rows = model.decode(model.sample(4000, given={"tree": "cedar"})[0])
    assert (rows.tree == "cedar").all()
    along = density(model, length=LENGTHS, tree=["cedar"]) * np.gradient(LENGTHS)
    expected = along[LENGTHS < 70].sum() / along.sum()
    assert abs((rows.length < 70).mean() - expected) < 0.01 + share_margin(expected, 4000)


def test_drawn_rows_come_with_their_clusters():
    model = fitted_blobs()[2]
    rows, labels = model.sample(1000)
    assert (model.predict(rows) == labels).mean() > 0.95
    assert_allclose(np.bincount(labels[labels >= 0]) / 1000, np.array([9, 6, 4]) / 19, atol=0.06)


def test_missing_cells_are_filled_from_the_rest_of_their_row():
    model, (new, truth) = fitted_mixed()[2], mixed(400, seed=1)
    words = model.decode(model.impute(new.assign(tree=None)).values).tree
    assert (words == WORDS[truth]).mean() > 0.98
    filled = model.impute(new.assign(amount=np.nan))
    covered = new.amount.between(filled.lower[:, 1], filled.upper[:, 1])
    assert abs(covered.mean() - 0.9) < share_margin(0.9, 1 / (1 / 400 + 1 / 300))


def test_a_filled_amount_stays_among_the_amounts():
    table = np.random.default_rng(0).lognormal(0, 1.5, (60, 2))
    model = quick(table)
    filled = model.impute([[np.nan, np.nan], [200, np.nan]]).values[:, 1]
    assert "log scale" in model.notes_[-1] and ((filled > 0) & (filled < table.max())).all()


def test_a_row_with_no_values_has_the_clusters_shares():
    model, blank = fitted_blobs()[2], np.full((1, 3), np.nan)
    assert model.score_samples(blank) == pytest.approx(0)
    assert_allclose(model.predict_proba(blank)[0], model.probabilities_.mean(0), atol=0.02)


def test_a_row_that_could_be_in_many_leaves_of_one_cluster_is_sure_of_it():
    model, rows = fitted_blobs()[2], np.where(np.eye(3), 10, np.nan)
    assert (np.diag(model.predict_proba(rows)) > 0.97).all()


@pytest.mark.parametrize("columns", [3, 34, 100])
def test_fresh_rows_are_false_alarms_at_the_stated_rate(columns):
    model = quick(blobs((300, 200, 100), columns)[0])
    new = blobs((1500, 1000, 500), columns, seed=1)[0]
    alarms = wmm.NoveltyDetector(model, 0.1).predict(new) < 0
    assert abs(alarms.mean() - 0.1) < share_margin(0.1, 1 / (1 / 600 + 1 / 3000))


def test_an_unusual_word_is_blamed():
    table, truth = blobs((200, 200))
    frame = pd.DataFrame(table).add_prefix("x").assign(tree=WORDS[truth])
    odd = pd.DataFrame({"x0": [10.0], "x1": 0.0, "x2": 0.0, "tree": "birch"})
    assert wmm.NoveltyDetector(quick(frame)).blame(odd).idxmax(axis=1)[0] == "tree"


@pytest.mark.parametrize("shape", [(5, 2), (150, 10), (600, 3), (500, 30)])
def test_the_tails_of_a_gaussian_are_not_outliers(shape):
    strays = quick(np.random.default_rng(0).normal(size=shape)).strays_
    assert strays.sum() <= stats.binom.isf(FALSE_ALARM, len(strays), 0.003)


def test_outliers_old_and_new_are_flagged_and_never_sure():
    table, truth = blobs()
    far = np.array([[40, 40, 40], [-25, 0, 0], [0, 1e4, 0]])
    trained, new = quick(np.vstack([table, far])).annotate(), fitted_blobs()[2].annotate(far)
    assert list(trained.cluster[:-3]) == list(truth) and trained.stray[:-3].mean() < 0.02
    for rows in trained[-3:], new:
        assert rows.stray.all() and rows.probability.max() < 0.8
