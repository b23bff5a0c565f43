"""A chain's estimate of the evidence, against marginal likelihoods that are known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import gammaln, logsumexp, multigammaln

from wmm import LogNormal, Priors
from wmm.inference.mcmc.chain import SETTLING, warm_up
from wmm.inference.modes.initial_states import Problem, Recipe, start
from wmm.inference.modes.search import EVIDENCE_ERROR
from wmm.models.priors import SCALARS

ROWS, NOISE = 128, 0.01
VALUES = dict(zip(SCALARS, [1.0, 0.1, 6.0, 0.3, 0.0, 1.0, NOISE], strict=True))
FIXED = Priors(
    **{name: LogNormal(value) for name, value in VALUES.items()},
    axis_log_sd=0,
    column_log_sd=0,
    bias=0,
)


def estimate(table, priors, recipe, rng, max_clusters=None):
    chain = start(Problem(table, np.zeros(2), priors, max_clusters), recipe, rng)
    return warm_up(chain, [20, 20, 30], SETTLING).evidence


def normal_wishart_marginal(rows, spread):
    """The closed form, as in Murphy (2007), "Conjugate Bayesian analysis of the Gaussian"."""
    (count, size), weight = rows.shape, VALUES["mean_precision"]
    dof, mean = VALUES["extra_dof"] + size - 1, rows.mean(0)
    before = dof * spread * np.eye(size)
    after = before + (rows - mean).T @ (rows - mean)
    after += weight * count / (weight + count) * np.outer(mean, mean)
    return (
        size / 2 * (np.log(weight / (weight + count)) - count * np.log(np.pi))
        + multigammaln((dof + count) / 2, size)
        - multigammaln(dof / 2, size)
        + (dof * np.linalg.slogdet(before)[1] - (dof + count) * np.linalg.slogdet(after)[1]) / 2
    )


@pytest.mark.parametrize("seed", range(3))
def test_without_a_warp_it_is_the_integral_over_the_spread(seed):
    rng, labels = np.random.default_rng(seed), np.arange(ROWS) % 2
    table = 0.2 * rng.normal(size=(ROWS, 2)) + 4 * labels[:, None] - 2
    priors = replace(FIXED, concentration=LogNormal(0.001), spread=LogNormal(0.3, 1.5))
    grid, step = np.linspace(-6, 6, 400, retstep=True)
    fits = [
        sum(normal_wishart_marginal(table[labels == c], 0.3 * np.exp(1.5 * u)) for c in (0, 1))
        for u in grid
    ]
    # With clusters so far apart and so low a concentration, one partition has it all.
    of_partition = 2 * np.log(0.001) + 2 * gammaln(ROWS / 2)
    of_partition += gammaln(0.001) - gammaln(ROWS + 0.001)
    exact = logsumexp(fits + stats.norm.logpdf(grid)) + np.log(step) + of_partition
    # The log joint has a variance of a half for each of 11 unknowns, and about 4 effective draws.
    margin = 4 * np.sqrt(11 / 2 / 4)
    assert estimate(table, priors, Recipe(labels, None), rng) == pytest.approx(exact, abs=margin)


@pytest.mark.parametrize("seed", range(3))
def test_under_a_linear_warp_it_is_the_integral_over_the_weights(seed):
    rng = np.random.default_rng(seed)
    table = rng.normal(size=(ROWS, 1)) * [1.0, 0.5] + NOISE**0.5 * rng.normal(size=(ROWS, 2))
    # The one component is then a standard normal, and the model is Bayesian PCA.
    sure, one = LogNormal(1e6), LogNormal(1.0)
    priors = replace(FIXED, extra_dof=sure, mean_precision=sure, spread=one)
    axis, step = np.linspace(-2.5, 2.5, 601, retstep=True)
    weights = np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2)
    covariances = weights[:, :, None] * weights[:, None] + NOISE * np.eye(2)
    squares = (np.linalg.inv(covariances) * (table.T @ table)).sum((1, 2))
    fits = -0.5 * (ROWS * np.linalg.slogdet(2 * np.pi * covariances)[1] + squares)
    exact = logsumexp(fits + stats.norm.logpdf(weights).sum(1)) + 2 * np.log(step)
    found = estimate(table, priors, Recipe(np.zeros(ROWS, int), 1, "flat"), rng, max_clusters=1)
    assert found == pytest.approx(exact, abs=EVIDENCE_ERROR)
