"""The FITC warp (Snelson and Ghahramani, 2006), at O(rows · M²).

    y_n ~ N(φ(x_n) W, σ²/λ_n + k(x_n, x_n) − |φ(x_n)|²)        W ~ N(0, I)

φ whitens κ at M inducing points and adds the linear and constant terms. What this basis misses of
the kernel becomes extra noise for that row, so the result is still a normalised density and stays
vague far from the inducing points.
"""

from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.linalg import block_diag

from wmm.models.arrays import Array
from wmm.models.kernels import Kernel
from wmm.models.linalg import inverse_root, log_diagonal
from wmm.models.warps.posterior import WarpPosterior
from wmm.models.warps.regression import Regression, scale_gradient

if TYPE_CHECKING:
    from numpyro.distributions import Distribution


class WeightPosterior(NamedTuple):
    """W | X, Y ~ N(mean, root rootᵀ), for each column."""

    mean: Array  # (features, columns)
    root: Array  # (features, features)

    def draw(self, key: Array) -> Array:
        """One W."""
        return self.mean + self.root @ jax.random.normal(key, self.mean.shape)


def regress(amplitude: Array, gram: Array, cross: Array) -> WeightPosterior:
    """The weights' posterior from Σ φ φᵀ/v and Σ φ yᵀ/v of the unit features."""
    root = inverse_root(jnp.eye(len(gram)) + amplitude[:, None] * gram * amplitude)
    return WeightPosterior(root @ (root.T @ (amplitude[:, None] * cross)), root)


class FITC(NamedTuple):
    """Inducing points Z, and U with U Uᵀ = κ(Z, Z)⁻¹. It meets `model.Warp`."""

    inducing: Array  # (inducing, latent)
    whitener: Array  # (inducing, inducing)

    def covariance(self, kernel: Kernel, variances: Array, points: Array) -> Array:
        factor, diagonal = self.low_rank(kernel, variances, points)
        return factor @ factor.T + jnp.diag(diagonal)

    def distribution(self, kernel: Kernel, variances: Array, points: Array) -> "Distribution":
        from numpyro.distributions import LowRankMultivariateNormal

        zero = jnp.zeros(len(points))
        return LowRankMultivariateNormal(zero, *self.low_rank(kernel, variances, points))

    def log_likelihood(self, given: Regression) -> Array:
        return _log_likelihood(self, given)

    def condition(self, given: Regression) -> WarpPosterior:
        return self.averaged(given.kernel, given.noise, self.weight_posterior(given))

    def draw_noise(self, key: Array, given: Regression) -> Array:
        """Given W, a row's residual is its noise plus what the basis misses."""
        weights_key, noise_key = jax.random.split(key)
        factor, diagonal = self.low_rank(given.kernel, given.variances, given.points)
        residuals = given.outputs - factor @ self.weight_posterior(given).draw(weights_key)
        share, normal = given.variances / diagonal, jax.random.normal(noise_key, residuals.shape)
        spread = jnp.sqrt(share * (diagonal - given.variances))
        return share[:, None] * residuals + spread[:, None] * normal

    def amplitudes(self, kernel: Kernel) -> Array:
        """The square root of the kernel's weight for each feature."""
        size, latent = self.inducing.shape
        weights = [jnp.full(size, kernel.rbf), jnp.full(latent, kernel.linear), kernel.bias[None]]
        return jnp.sqrt(jnp.concatenate(weights))

    def unit_features(self, kernel: Kernel, points: Array) -> tuple[Array, Array]:
        """φ(x) for unit kernel weights (rows, features), and the share of κ that it misses."""
        white = kernel.correlations(points, self.inducing) @ self.whitener
        missed = jnp.maximum(1 - (white**2).sum(1), 0)
        return jnp.column_stack([white, points, jnp.ones(len(points))]), missed

    def to_features(self, kernel: Kernel) -> Array:
        """T with φ(x) = ψ(x) T, where ψ is `kernels.raw_features`."""
        linear = jnp.eye(self.inducing.shape[1] + 1)
        return block_diag(self.whitener, linear) * self.amplitudes(kernel)

    def weight_posterior(self, given: Regression) -> WeightPosterior:
        """W | X, Y."""
        unit, missed = self.unit_features(given.kernel, given.points)
        weighted = unit * (given.mask / (given.variances + given.kernel.rbf * missed))[:, None]
        return regress(self.amplitudes(given.kernel), weighted.T @ unit, weighted.T @ given.outputs)

    def given_weights(self, kernel: Kernel, noise: Array, weights: Array) -> WarpPosterior:
        """The warp when W is known."""
        change = self.to_features(kernel)
        return WarpPosterior(kernel, noise, self.inducing, change @ weights, change)

    def averaged(self, kernel: Kernel, noise: Array, fitted: WeightPosterior) -> WarpPosterior:
        """The warp with W integrated over its posterior."""
        warp = self.given_weights(kernel, noise, fitted.mean)
        learnt, axes = jnp.linalg.eigh(jnp.eye(len(fitted.root)) - fitted.root @ fitted.root.T)
        return warp._replace(explained=warp.explained @ (axes * jnp.sqrt(learnt.clip(0))))

    def low_rank(self, kernel: Kernel, variances: Array, points: Array) -> tuple[Array, Array]:
        """φ(X), and each row's variance given W."""
        unit, missed = self.unit_features(kernel, points)
        return unit * self.amplitudes(kernel), variances + kernel.rbf * missed


@jax.custom_vjp
def _log_likelihood(warp: FITC, given: Regression) -> Array:
    return _with_gradient(warp, given)[0]


def _with_gradient(warp: FITC, given: Regression) -> tuple[Array, Regression]:
    """The value, and its gradient as the posterior mean of that of log p(Y | X, W)."""
    kernel, _, points, outputs, mask, _ = given
    size, columns = len(warp.inducing), outputs.shape[1]
    unit, missed = warp.unit_features(kernel, points)
    amplitude, variance = warp.amplitudes(kernel), given.variances + kernel.rbf * missed
    # The compiler sees that these features are the ones above, and makes them once.
    precision, fitted = mask / variance, warp.weight_posterior(given)
    mean, root = amplitude[:, None] * fitted.mean, amplitude[:, None] * fitted.root
    residual = outputs - unit @ mean
    errors = (residual**2).sum(1)
    value = columns * (log_diagonal(fitted.root) - 0.5 * mask @ jnp.log(2 * jnp.pi * variance))
    value -= 0.5 * (precision @ errors + (fitted.mean**2).sum())

    doubt = unit @ (root @ root.T)
    expected_errors = errors + columns * (doubt * unit).sum(1)
    by_variance = 0.5 * precision * (expected_errors / variance - columns)
    by_unit = precision[:, None] * (residual @ mean.T - columns * doubt)
    by_white = by_unit[:, :size] - 2 * kernel.rbf * by_variance[:, None] * unit[:, :size]
    by_points = kernel.pullback(by_white @ warp.whitener.T, points, warp.inducing)
    by_points += by_unit[:, size:-1]
    by_weight = (fitted.mean**2).sum(1) + columns * ((fitted.root**2).sum(1) - 1)
    by_weight /= 2 * jnp.maximum(amplitude**2, 1e-30)
    by_rbf = by_weight[:size].sum() + by_variance @ missed
    by_kernel = kernel.gradient(by_rbf, by_weight[size:-1].sum(), by_weight[-1])
    return value, given.gradient(by_kernel, by_variance, by_points, -precision[:, None] * residual)


_log_likelihood.defvjp(_with_gradient, scale_gradient)
