"""The exact GP and FITC, against dense formulas."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from tests import support
from tests.support import CORRELATIONS, FALSE_ALARM
from wmm.inference.runtime.compilation import compiled, pad
from wmm.models.kernels import Kernel
from wmm.models.likelihoods.gaussian import noise_log_density
from wmm.models.warps.exact import ExactGP
from wmm.models.warps.regression import Regression

ROWS, PADDED = 7, 9
KERNEL, NOISE = Kernel(np.array(1.3), np.array(0.4), np.array(0.7)), np.array(0.08)
POINTS, INDUCING, NEW = np.split(np.random.default_rng(0).standard_normal((18, 2)), [PADDED, 13])
OUTPUTS = pad(np.random.default_rng(1).standard_normal((ROWS, 3)), PADDED)
PRECISIONS = np.linspace(0.3, 2.5, PADDED)
GIVEN = Regression(KERNEL, NOISE, POINTS, OUTPUTS, pad(np.ones(ROWS), PADDED))

both_warps = pytest.mark.parametrize("inducing", [None, INDUCING], ids=["exact", "fitc"])
every_kernel = pytest.mark.parametrize(
    "kernel",
    [KERNEL._replace(correlation=one) for one, _ in CORRELATIONS.values()],
    ids=CORRELATIONS,
)


def warp_at(inducing, kernel=KERNEL):
    return ExactGP() if inducing is None else support.make_basis(inducing, kernel.correlation)


def dense_covariance(given, inducing, xp=np):
    variances = given.noise / given.precisions[:ROWS, None]
    return support.dense_covariance(given.kernel, variances, given.points[:ROWS], inducing, xp)


value = compiled(lambda warp, given: warp.log_likelihood(given))


@compiled
def predictions(warp, given):
    after = warp.condition(given)
    joint = warp.covariance(given.kernel, jnp.full(len(NEW), NOISE), NEW)
    return *after.moments(NEW), after.jacobian(NEW), joint - after.explained_covariance(NEW)


@both_warps
@pytest.mark.parametrize(
    "kernel", [KERNEL, KERNEL._replace(linear=np.zeros(()), bias=np.zeros(()))]
)
def test_likelihood_is_the_normal_density_of_the_real_rows(inducing, kernel):
    covariance = support.dense_covariance(kernel, NOISE, POINTS[:ROWS], inducing)
    expected = stats.multivariate_normal(cov=covariance).logpdf(OUTPUTS[:ROWS].T).sum()
    assert_allclose(value(warp_at(inducing), GIVEN._replace(kernel=kernel)), expected, rtol=1e-10)


@both_warps
@every_kernel
def test_analytic_gradient_is_that_of_autodiff_for_every_argument(inducing, kernel):
    def slow(given):
        normal, covariance = (
            jax.scipy.stats.multivariate_normal,
            dense_covariance(given, inducing, jnp),
        )
        return normal.logpdf(given.outputs[:ROWS].T, jnp.zeros(ROWS), covariance).sum()

    def gradient(function):
        # The factor shows that the backward rule uses its cotangent.
        scaled = compiled(jax.grad(lambda given: -2.5 * function(given)))
        found = scaled(GIVEN._replace(kernel=kernel, precisions=PRECISIONS))
        return *found.kernel[:3], *found[1:]

    fast = gradient(warp_at(inducing, kernel).log_likelihood)
    for found, expected in zip(fast, gradient(slow), strict=True):
        assert_allclose(found, expected, rtol=1e-8, atol=1e-10)


def test_fitc_with_an_inducing_point_at_every_row_is_the_exact_gp():
    covering = warp_at(POINTS[:ROWS])
    assert_allclose(value(covering, GIVEN), value(ExactGP(), GIVEN), rtol=1e-9)
    # New rows differ in their joint covariance, since FITC makes what it misses independent.
    pairs = zip(predictions(covering, GIVEN)[:3], predictions(ExactGP(), GIVEN)[:3], strict=True)
    for found, expected in pairs:
        assert_allclose(found, expected, atol=1e-8)


@both_warps
@every_kernel
def test_moments_and_jacobian_are_those_of_the_dense_posterior(inducing, kernel):
    def dense(at):
        real = POINTS[:ROWS], OUTPUTS[:ROWS]
        return support.dense_prediction(kernel, NOISE, *real, at, inducing, jnp)

    given = GIVEN._replace(kernel=kernel)
    mean, variance, jacobian, _ = predictions(warp_at(inducing, kernel), given)
    slopes, expected = compiled(jax.jacfwd(lambda at: (dense(at)[0], dense(at)), has_aux=True))(NEW)
    assert_allclose(mean, expected[0], atol=1e-10)
    assert_allclose(variance, expected[1], atol=1e-10)
    assert_allclose(jacobian, np.einsum("ndnq->nqd", slopes), atol=1e-10)


@both_warps
def test_joint_covariance_of_new_rows_is_the_schur_complement(inducing):
    whole = support.dense_covariance(KERNEL, NOISE, np.vstack([POINTS[:ROWS], NEW]), inducing)
    expected = np.linalg.inv(np.linalg.inv(whole)[ROWS:, ROWS:])
    assert_allclose(predictions(warp_at(inducing), GIVEN)[3], expected, atol=1e-10)


@both_warps
def test_drawn_noise_has_the_moments_of_its_conditional(inducing):
    @compiled
    def draws(warp, given):
        key = jax.random.key(0, impl="rbg")
        return support.each_with_key(
            lambda key, _: warp.draw_noise(key, given), key, np.zeros(3000)
        )

    given, variances = GIVEN._replace(precisions=PRECISIONS), np.diag(NOISE / PRECISIONS[:ROWS])
    gain = variances @ np.linalg.inv(dense_covariance(given, inducing))
    offsets = np.vstack((draws(warp_at(inducing), given)[:, :ROWS] - gain @ OUTPUTS[:ROWS]).mT)
    products = offsets[:, :, None] * offsets[:, None] - (variances - gain @ variances)
    assert support.mean_p_value(np.hstack([offsets, products.reshape(-1, ROWS**2)])) > FALSE_ALARM


def test_known_weights_leave_the_noise_and_what_the_basis_misses():
    # With unit weights, the mean is the features themselves.
    features, variance = compiled(
        lambda basis: basis.given_weights(KERNEL, NOISE, jnp.eye(7)).moments(NEW)
    )(warp_at(INDUCING))
    expected = support.dense_covariance(KERNEL, NOISE, NEW, INDUCING)
    assert_allclose(features @ features.T + np.diag(variance), expected, atol=1e-10)


def test_noise_density_is_an_isotropic_normal():
    found = compiled(noise_log_density)((OUTPUTS**2).sum(1), NOISE, 3)
    assert_allclose(found, stats.norm.logpdf(OUTPUTS, scale=np.sqrt(NOISE)).sum(1))
