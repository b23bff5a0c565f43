"""The exact Gaussian process warp, at O(rows³)."""

from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp

from wmm.models.arrays import Array
from wmm.models.kernels import Kernel
from wmm.models.linalg import inverse_root, log_diagonal, times_transpose
from wmm.models.warps.posterior import WarpPosterior
from wmm.models.warps.regression import Regression, scale_gradient

if TYPE_CHECKING:
    from numpyro.distributions import Distribution


class ExactGP(NamedTuple):
    """y_:d ~ N(0, C), with C = K(X) + diag(σ²/λ). It meets `model.Warp`."""

    def covariance(self, kernel: Kernel, variances: Array, points: Array) -> Array:
        return kernel.gram(points, points) + jnp.diag(variances)

    def distribution(self, kernel: Kernel, variances: Array, points: Array) -> "Distribution":
        from numpyro.distributions import MultivariateNormal

        return MultivariateNormal(covariance_matrix=self.covariance(kernel, variances, points))

    def log_likelihood(self, given: Regression) -> Array:
        return _log_likelihood(self, given)

    def condition(self, given: Regression) -> WarpPosterior:
        kernel, points, root = given.kernel, given.points, _root(self, given) * given.mask[:, None]
        explained = jnp.vstack(
            [kernel.rbf * root, kernel.linear * points.T @ root, kernel.bias * root.sum(0)]
        )
        weights = explained @ (root.T @ given.outputs)
        return WarpPosterior(kernel, given.noise, points, weights, explained)

    def draw_noise(self, key: Array, given: Regression) -> Array:
        """With S = diag(σ²/λ), ε | y ~ N(S C⁻¹ y, S − S C⁻¹ S)."""
        variances, root = given.variances * given.mask, _root(self, given)
        gain = variances[:, None] * root
        # The covariance is singular wherever K is, so it has no Cholesky factor.
        spreads, axes = jnp.linalg.eigh(jnp.diag(variances) - gain @ gain.T)
        normal = jax.random.normal(key, given.outputs.shape)
        return gain @ (root.T @ given.outputs) + axes * jnp.sqrt(spreads.clip(0)) @ normal


def _root(warp: ExactGP, given: Regression) -> Array:
    """U with U Uᵀ = C⁻¹, where C has the identity in the place of masked rows."""
    whole, mask = warp.covariance(given.kernel, given.variances, given.points), given.mask
    return inverse_root(whole * mask[:, None] * mask + jnp.diag(1 - mask))


@jax.custom_vjp
def _log_likelihood(warp: ExactGP, given: Regression) -> Array:
    return _with_gradient(warp, given)[0]


def _with_gradient(warp: ExactGP, given: Regression) -> tuple[Array, Regression]:
    """The value, and the gradient from ∂/∂C = ½ (C⁻¹ Y Yᵀ C⁻¹ − D C⁻¹)."""
    kernel, _, points, outputs, mask, _ = given
    columns, root = outputs.shape[1], _root(warp, given)
    inverse = times_transpose(root)
    solved = inverse @ outputs
    value = columns * (log_diagonal(root) - 0.5 * mask.sum() * jnp.log(2 * jnp.pi))
    value -= 0.5 * ((outputs.T @ root) ** 2).sum()

    by_gram = 0.5 * (solved @ solved.T - columns * inverse) * mask[:, None]
    by_rbf, along = (by_gram * kernel.correlations(points, points)).sum(), by_gram @ points
    by_points = 2 * (kernel.rbf * kernel.pullback(by_gram, points, points) + kernel.linear * along)
    by_kernel = kernel.gradient(by_rbf, (along * points).sum(), by_gram.sum())
    return value, given.gradient(by_kernel, jnp.diagonal(by_gram), by_points, -solved)


_log_likelihood.defvjp(_with_gradient, scale_gradient)
