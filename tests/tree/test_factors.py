"""Mixtures in a subspace, against dense Gaussians over all the columns."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import logsumexp, softmax

from tests.support import FALSE_ALARM, counts_p_value, mean_p_value
from wmm.inference.tree.bagging import MAX_DRAWS, Bag
from wmm.inference.tree.encoding import Columns
from wmm.inference.tree.factors import BACKGROUNDS, MAX_RANK, FactorMixture, Fold, patterns
from wmm.inference.tree.gaussians import Gaussians

COMPONENTS = 2 + len(BACKGROUNDS)
each_shape = pytest.mark.parametrize(("columns", "rank"), [(3, 3), (7, 2)], ids=["narrow", "wide"])


def mixture(columns, rank, seed=0):
    """One with a single category, of three levels."""
    rng = np.random.default_rng(seed)
    roots = rng.normal(size=(COMPONENTS, rank, rank))
    weights, means = rng.dirichlet(np.full(COMPONENTS, 5)), rng.normal(size=(COMPONENTS, rank))
    is_narrow = columns == rank
    return FactorMixture(
        rng.normal(size=columns),
        np.eye(rank) if is_narrow else rng.normal(size=(columns, rank)),
        np.array([1e-6, 0.1, 1e-6]) if is_narrow else rng.uniform(0.1, 1, columns),
        Gaussians(weights, means, roots @ roots.mT + 0.2 * np.eye(rank)),
        np.log(rng.dirichlet(np.full(3, 3), COMPONENTS)),
    )


def dense(model):
    """Each component's weight, mean and covariance over the numeric columns."""
    for weight, mean, covariance in zip(*model.gaussians, strict=True):
        covariance = model.loadings @ covariance @ model.loadings.T + np.diag(model.noise)
        yield weight, model.centre + model.loadings @ mean, covariance


def dense_log_terms(model, row):
    seen = ~np.isnan(row)
    return np.array(
        [
            np.log(weight)
            + (
                seen.any()
                and stats.multivariate_normal(m[seen], c[seen][:, seen]).logpdf(row[seen])
            )
            for weight, m, c in dense(model)
        ]
    )


def dense_conditionals(model, row):
    """Each component's mean and covariance for the missing cells, given the others."""
    seen, missing = ~np.isnan(row), np.isnan(row)
    for _, mean, covariance in dense(model):
        cross = covariance[seen][:, missing]
        gain = np.linalg.solve(covariance[seen][:, seen], cross)
        spread = covariance[missing][:, missing] - cross.T @ gain
        yield mean[missing] + (row - mean)[seen] @ gain, spread


def every_pattern(columns):
    """Two rows for each set of missing cells."""
    missing = np.tile(list(itertools.product([False, True], repeat=columns)), (2, 1))
    return np.where(missing, np.nan, np.random.default_rng(1).normal(size=missing.shape))


def test_each_row_is_in_the_one_pattern_that_it_has():
    rows = every_pattern(9)
    found = list(patterns(rows))
    assert len(found) == 2**9 and sorted(np.hstack([own for own, _ in found])) == [
        *range(len(rows))
    ]
    assert all((np.isnan(rows[own]) != seen).all() for own, seen in found)


@each_shape
def test_log_terms_integrate_out_any_missing_cells(columns, rank):
    model, rows = mixture(columns, rank), every_pattern(columns)
    # The fourth of these is a missing category.
    flags = np.eye(4)[np.arange(len(rows)) % 4, :3]
    expected = np.array([dense_log_terms(model, row) for row in rows]) + flags @ model.log_shares.T
    assert_allclose(model.log_terms(rows, flags).T, expected, atol=1e-7)


@each_shape
def test_expected_cells_are_the_conditional_means(columns, rank):
    model, rows = mixture(columns, rank), every_pattern(columns)
    shares = np.random.default_rng(2).dirichlet(np.ones(COMPONENTS), len(rows))
    expected = rows.copy()
    for row, own in zip(expected, shares, strict=True):
        row[np.isnan(row)] = own @ [mean for mean, _ in dense_conditionals(model, row)]
    assert_allclose(model.expected(rows, shares.T), expected, atol=1e-7)


@each_shape
@pytest.mark.parametrize("observed", [0, 1, -1], ids=["none seen", "one seen", "one missing"])
def test_draws_have_the_conditional_means_and_covariances(columns, rank, observed):
    model, row = mixture(columns, rank), np.linspace(-1, 2, columns)
    row[observed:] = np.nan
    owners = np.repeat(np.arange(COMPONENTS)[:, None], 4000, 1)
    drawn = model.draw(np.tile(row, (COMPONENTS, 1)), owners, np.random.default_rng(0))
    assert (drawn[..., :observed] == row[:observed]).all()
    for own, (mean, covariance) in zip(drawn, dense_conditionals(model, row), strict=True):
        offsets = own[:, observed:] - mean
        assert mean_p_value(offsets) > FALSE_ALARM
        assert mean_p_value(offsets[:, :, None] * offsets[:, None], covariance) > FALSE_ALARM


def test_a_bag_weighs_its_members_by_the_observed_cells():
    members = [mixture(7, 2, seed) for seed in range(3)]
    # Members that are alike all keep some weight.
    members = [members[0]._replace(gaussians=m.gaussians, log_shares=m.log_shares) for m in members]
    bag = Bag.of(members, Columns(np.array([0] * 7 + [3])))
    row = np.append([0.5, -0.5], np.full(6, np.nan))
    terms = np.array([dense_log_terms(member, row[:7]) for member in members])

    log_densities, background = bag.score(row[None])
    assert_allclose(log_densities[0], logsumexp(terms, 1))
    assert_allclose(background, softmax(terms, 1)[:, 2:].sum(1).mean())
    assert_allclose(bag.responsibilities(row[None])[0], softmax(terms[:, :2], 1).mean(0))

    # The widest background is never drawn.
    shares = softmax(terms[:, :-1])
    drawn = bag.complete(row[None], 2 * MAX_DRAWS + 7, np.random.default_rng(0))[0]
    assert_array_equal(drawn[:, :2], np.tile(row[:2], (2 * MAX_DRAWS + 7, 1)))
    means = np.array([[mean for mean, _ in dense_conditionals(m, row[:7])] for m in members])
    assert mean_p_value(drawn[:, 2:7], np.tensordot(shares, means[:, :-1])) > FALSE_ALARM
    levels = np.tensordot(shares, np.exp(bag.stacked.log_shares[:, :-1]))
    assert counts_p_value(np.bincount(drawn[:, 7].astype(int)), levels) > FALSE_ALARM


def fitted(table, n_levels, steps=6):
    """One component and the backgrounds, which start with a tenth of each row."""
    is_used = np.arange(len(table)) % 5 > 0
    fold = Fold.of(table, Columns(np.array(n_levels)), np.zeros(table.shape[1]), is_used)
    return fold.fit(np.outer([0.9, 0.1, 0], np.ones(is_used.sum())), steps)


@pytest.mark.parametrize("columns", [4, MAX_RANK + 2, MAX_RANK + 8, 2 * MAX_RANK])
@pytest.mark.parametrize("unit", [1e-7, 1, 1e7])
def test_a_fit_has_nearly_the_true_density_whatever_the_width_and_unit(columns, unit):
    rng = np.random.default_rng(0)
    loadings = rng.normal(size=(columns, 3))
    truth = stats.multivariate_normal(cov=loadings @ loadings.T + np.eye(columns), seed=rng)
    model, new = fitted(unit * truth.rvs(3000), [0] * columns), truth.rvs(1000)
    found = logsumexp(model.log_terms(unit * new, np.zeros((1000, 0))), 0) + columns * np.log(unit)
    # Estimating a parameter from 2,400 rows costs each new row about 1/4800 nats.
    assert abs(truth.logpdf(new).mean() - found.mean()) < 0.02 + columns * MAX_RANK / 4800
    assert model.gaussians.weights[1:].sum() < 0.01


def test_each_category_has_its_own_shares_and_unseen_levels_keep_some():
    rng = np.random.default_rng(0)
    table = np.column_stack(
        [rng.random(2000) < 0.2, rng.normal(size=2000), rng.integers(2, size=2000)]
    )
    table[::3, 0] = np.nan
    shares = np.exp(fitted(table, [2, 0, 3]).log_shares)
    assert_allclose(np.add.reduceat(shares, [0, 2], axis=1), 1)
    assert_allclose(shares[0], [0.8, 0.2, 0.5, 0.5, 0], atol=0.04)
    assert (shares > 0).all()
