"""The exact GP and the finite basis, against dense formulas."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from tests import support
from wmm.inference.runtime.compilation import compiled, pad
from wmm.models.kernels import Kernel
from wmm.models.warps import exact, fitc
from wmm.models.warps.posterior import noise_log_density

ROWS, PADDED = 7, 9
KERNEL, NOISE = Kernel(np.array(1.3), np.array(0.4), np.array(0.7)), np.array(0.08)
POINTS, CENTRES, NEW = np.split(np.random.default_rng(0).standard_normal((18, 2)), [PADDED, 13])
OUTPUTS = pad(np.random.default_rng(1).standard_normal((ROWS, 3)), PADDED)
MASK = pad(np.ones(ROWS), PADDED)

both_warps = pytest.mark.parametrize("centres", [None, CENTRES], ids=["exact", "basis"])


def basis_at(centres):
    return None if centres is None else support.make_basis(centres)


def log_likelihood(kernel, noise, points, outputs, basis):
    if basis is None:
        return exact.log_likelihood(kernel, noise, points, outputs, jnp.asarray(MASK))
    return fitc.log_likelihood(kernel, noise, points, outputs, (jnp.asarray(MASK), basis))


value = compiled(log_likelihood)


@compiled
def predictions(basis):
    given = KERNEL, NOISE, jnp.asarray(POINTS), jnp.asarray(OUTPUTS), jnp.asarray(MASK)
    if basis is None:
        warp = exact.condition(*given)
    else:
        warp = fitc.averaged(KERNEL, NOISE, basis, fitc.weight_posterior(*given, basis))
    return *warp.moments(NEW), warp.jacobian(NEW), warp.covariance(NEW)


@both_warps
@pytest.mark.parametrize(
    "kernel", [KERNEL, KERNEL._replace(linear=np.zeros(()), bias=np.zeros(()))]
)
def test_likelihood_is_the_normal_density_of_the_real_rows(centres, kernel):
    covariance = support.dense_covariance(kernel, NOISE, POINTS[:ROWS], centres)
    expected = stats.multivariate_normal(cov=covariance).logpdf(OUTPUTS[:ROWS].T).sum()
    assert_allclose(value(kernel, NOISE, POINTS, OUTPUTS, basis_at(centres)), expected, rtol=1e-10)


@both_warps
def test_analytic_gradient_is_that_of_autodiff_for_every_argument(centres):
    def slow(kernel, noise, points, outputs):
        covariance = support.dense_covariance(kernel, noise, points[:ROWS], centres, jnp)
        normal = jax.scipy.stats.multivariate_normal
        return normal.logpdf(outputs[:ROWS].T, jnp.zeros(ROWS), covariance).sum()

    def gradient(function):
        # The factor shows that the backward rule uses its cotangent.
        scaled = jax.grad(lambda given: -2.5 * function(*given))
        return jax.tree.leaves(compiled(scaled)((KERNEL, NOISE, POINTS, OUTPUTS)))

    fast = gradient(lambda *given: log_likelihood(*given, basis_at(centres)))
    for found, expected in zip(fast, gradient(slow), strict=True):
        assert_allclose(found, expected, rtol=1e-8, atol=1e-10)


def test_a_basis_with_a_centre_at_every_row_is_the_exact_gp():
    given, covering = (KERNEL, NOISE, POINTS, OUTPUTS), basis_at(POINTS[:ROWS])
    assert_allclose(value(*given, covering), value(*given, None), rtol=1e-9)
    for found, expected in zip(predictions(covering), predictions(None), strict=True):
        assert_allclose(found, expected, atol=1e-8)


@both_warps
def test_moments_and_jacobian_are_those_of_the_dense_posterior(centres):
    def dense(at):
        real = POINTS[:ROWS], OUTPUTS[:ROWS]
        return support.dense_prediction(KERNEL, NOISE, *real, at, centres, jnp)

    mean, variance, jacobian, _ = predictions(basis_at(centres))
    slopes, expected = compiled(jax.jacfwd(lambda at: (dense(at)[0], dense(at)), has_aux=True))(NEW)
    assert_allclose(mean, expected[0], atol=1e-10)
    assert_allclose(variance, expected[1], atol=1e-10)
    assert_allclose(jacobian, np.einsum("ndnq->nqd", slopes), atol=1e-10)


def test_joint_covariance_of_new_rows_is_the_schur_complement():
    whole = support.dense_covariance(KERNEL, NOISE, np.vstack([POINTS[:ROWS], NEW]))
    expected = np.linalg.inv(np.linalg.inv(whole)[ROWS:, ROWS:])
    assert_allclose(predictions(None)[3], expected, atol=1e-10)


def test_known_weights_leave_the_noise_and_what_the_basis_misses():
    # With unit weights, the mean is the features themselves.
    features, variance = compiled(
        lambda basis: fitc.given_weights(KERNEL, NOISE, basis, jnp.eye(7)).moments(NEW)
    )(basis_at(CENTRES))
    expected = support.dense_covariance(KERNEL, NOISE, NEW, CENTRES)
    assert_allclose(features @ features.T + np.diag(variance), expected, atol=1e-10)


def test_noise_density_is_an_isotropic_normal():
    found = compiled(noise_log_density)((OUTPUTS**2).sum(1), NOISE, 3)
    assert_allclose(found, stats.norm.logpdf(OUTPUTS, scale=np.sqrt(NOISE)).sum(1))
