"""HMC on a correlated Gaussian."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests import support
from tests.support import FALSE_ALARM
from wmm.inference.mcmc import hmc
from wmm.inference.mcmc.mass_matrix import LatentMassMatrix, MassMatrix
from wmm.inference.runtime.compilation import compiled
from wmm.models.joint import Position

CHAINS = 4000
MEAN = np.array([0.5, -1.0, 0.0, 2.0, 1.0])  # three hyperparameters, and two rows' points
ROOT = np.eye(5) + 0.2 * np.random.default_rng(0).standard_normal((5, 5))
COVARIANCE = ROOT @ ROOT.T
PRECISION = np.linalg.inv(COVARIANCE)
LATENT_MASS_MATRIX = LatentMassMatrix(
    blocks=np.array([[[0.9]], [[0.6]], [[0.0]]]),
    directions=np.array([[0.6, 0.8, 0.0]]),
    stretch=np.array([0.5]),
    homes=np.array([[1.0], [1.0], [0.0]]),
    stand_ins=np.arange(3)[:, None],
)
MASS_MATRIX = MassMatrix(np.array([[1.0, 0.3], [-0.2, 0.8]]), np.array([0.7]), LATENT_MASS_MATRIX)


def log_density(flat):
    gap = flat[..., :5] - MEAN
    return -0.5 * (gap @ PRECISION * gap).sum(-1)


def flatten(position):
    return jax.numpy.concatenate([position.standard, position.latent[:, 0]])


@compiled
def chains(starts, turns, step_size, steps):
    def one(key, flat):
        start = Position(flat[:3], flat[3:, None])
        position, info = hmc.transition(
            key,
            lambda at: log_density(flatten(at)),
            start,
            MASS_MATRIX.displacement,
            step_size,
            steps,
        )
        return flatten(position), info

    def step(turn, carry):
        key = jax.random.fold_in(jax.random.key(0, impl="rbg"), turn)
        return jax.vmap(one)(jax.random.split(key, CHAINS), carry[0])

    blank = hmc.HMCInfo(*np.zeros((2, CHAINS)), np.zeros(CHAINS, bool))
    return jax.lax.fori_loop(0, turns, step, (starts, blank))


def exact_draws():
    draws = np.random.default_rng(1).multivariate_normal(MEAN, COVARIANCE, CHAINS)
    return np.pad(draws, [(0, 0), (0, 1)])


def test_chains_from_one_point_reach_the_known_moments():
    ends, info = chains(np.zeros((CHAINS, 6)), 60, 0.7, 2)
    gaps = ends[:, :5] - MEAN
    products = (gaps[:, :, None] * gaps[:, None] - COVARIANCE).reshape(CHAINS, -1)
    assert support.mean_p_value(np.hstack([gaps, products])) > FALSE_ALARM
    # The steps are coarse enough that the Metropolis test has work to do.
    assert 0.3 < info.acceptance.mean() < 0.9
    assert not ends[:, 5].any()


def test_the_report_describes_what_happened():
    starts = exact_draws()
    ends, info = chains(starts, 1, 0.7, 2)
    assert_allclose(info.log_joint, log_density(ends))
    assert support.mean_p_value((ends != starts).any(1) - info.acceptance) > FALSE_ALARM
    assert not info.diverged.any()


def test_halving_the_step_quarters_the_energy_error():
    coarse, fine = (1 - chains(exact_draws(), 1, 1 / n, n)[1].acceptance.mean() for n in (20, 40))
    # Both runs share their momenta, so only terms of higher order are left.
    assert coarse / fine == pytest.approx(4, rel=0.02)


@pytest.mark.parametrize("steps", [8, 400], ids=["large", "overflowing"])
def test_a_divergence_is_reported_and_moves_nothing(steps):
    starts = exact_draws()
    ends, info = chains(starts, 1, 30.0, steps)
    assert info.diverged.all()
    assert not info.acceptance.any()
    assert_array_equal(ends, starts)
