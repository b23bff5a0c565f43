"""Independence moves against the posterior of two rows' points, tabulated on a grid."""

import functools

import jax
import numpy as np
import pytest
from scipy import stats

from tests import support
from tests.support import DAMNING, FALSE_ALARM
from wmm.inference.mcmc import independence
from wmm.inference.mcmc.gibbs import Mixture
from wmm.inference.runtime.compilation import compiled
from wmm.models.joint import regression
from wmm.models.latent.normal_wishart import Ellipsoids

CHAINS, CELLS, BINS = 3000, 480, 12
EDGES = np.linspace(-4.2, 4.2, CELLS + 1)
TABLE = np.array([[1.4, -0.9], [1.0, -1.3]])
CENTRES = np.array([[-1.2], [0.0], [1.4]])
# The first two components overlap, and the third is a group of its own.
WEIGHTS, MEANS, WIDTHS = np.array([[0.35, 0.3, 0.35], [-1.8, -0.6, 2.2], [0.4, 0.45, 0.3]])
MIXTURE = Mixture(np.log(WEIGHTS), Ellipsoids(MEANS[:, None], 1 / WIDTHS[:, None, None]))

both_warps = pytest.mark.parametrize("warp", ["exact", "basis"])


def run(target, hypers, starts, steps):
    def one(key, latent):
        mixture = jax.tree.map(jax.numpy.asarray, MIXTURE)
        given = regression(target, hypers, support.make_state(None, latent, None))
        if target.basis is not None:
            first_key, key = jax.random.split(key)
            landed = independence.all_at_once(first_key, target.basis, given, mixture, None)[0]
            given = given._replace(points=landed)
        return independence.in_turn(key, target.warp, given, mixture)[0]

    def step(turn, latent):
        key = jax.random.fold_in(jax.random.key(0, impl="rbg"), turn)
        return support.each_with_key(one, key, latent)

    return jax.lax.fori_loop(0, steps, step, starts)


chains = compiled(run)


@functools.cache
def problem(warp):
    """The target, its hyperparameters, and the probability of each cell of the grid."""
    centres = CENTRES if warp == "basis" else None
    basis = None if centres is None else support.make_basis(centres)
    # Three of six rows jump under the exact GP, so one of those chosen is padding.
    target = support.make_target(TABLE, 1, padding=4, basis=basis)
    hypers = support.hypers_at(target.prior, np.linspace(1, -2, len(target.prior.log_sd)))
    middles = (EDGES[1:] + EDGES[:-1]) / 2
    pairs = np.stack(np.meshgrid(middles, middles, indexing="ij"), -1)[..., None]
    covariance = support.dense_covariance(hypers.kernel, hypers.noise, pairs, centres)
    outputs = TABLE / hypers.column_scale
    misfit = (outputs * np.linalg.solve(covariance, outputs)).sum((2, 3))
    prior = stats.norm.pdf(middles[:, None], MEANS, WIDTHS) @ WEIGHTS
    density = np.outer(prior, prior) * np.exp(-0.5 * misfit) / np.linalg.det(covariance)
    return target, hypers, density / density.sum()


def exact_draws(exact):
    rng = np.random.default_rng(0)
    cells = np.unravel_index(rng.choice(exact.size, CHAINS, p=exact.ravel()), exact.shape)
    points = EDGES[np.column_stack(cells)] + rng.random((CHAINS, 2)) * (EDGES[1] - EDGES[0])
    return np.pad(points, [(0, 0), (0, 4)])[..., None]


def p_value(latent, exact):
    counts = np.histogram2d(*latent[:, :2, 0].T, bins=EDGES[:: CELLS // BINS])[0]
    expected = exact.reshape(BINS, -1, BINS, CELLS // BINS).sum((1, 3))
    return support.counts_p_value(counts.ravel(), expected.ravel())


@both_warps
def test_jumps_keep_the_posterior_and_cross_between_groups(warp):
    target, hypers, exact = problem(warp)
    starts = exact_draws(exact)
    ends = chains(target, hypers, starts, 6)
    assert p_value(ends, exact) > FALSE_ALARM
    assert ((starts > 1) != (ends > 1))[:, :2].mean() > 0.03
    assert not ends[:, 2:].any()


def test_no_row_jumps_far_within_its_group():
    target, hypers, exact = problem("exact")
    starts = exact_draws(exact)
    ends = chains(target, hypers, starts, 1)
    longest = np.abs(ends - starts)[(starts < 0.9) & (ends < 0.9)].max()
    assert WIDTHS.max() < longest <= 2 * WIDTHS.max()


def test_the_grid_notices_a_jump_without_its_proposal_ratio(monkeypatch):
    propose, (target, hypers, exact) = independence.propose, problem("basis")
    monkeypatch.setattr(
        independence, "propose", lambda *given: (propose(*given)[0], 0 * given[-1][:, 0])
    )
    # A new function, since the compilation of `run` itself is cached.
    ends = compiled(lambda *given: run(*given))(target, hypers, exact_draws(exact), 6)
    assert p_value(ends, exact) < DAMNING
