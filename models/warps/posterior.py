"""A warp as known after seeing data, whichever way that knowledge was computed."""

from typing import NamedTuple

import jax.numpy as jnp

from wmm.models.arrays import Array
from wmm.models.kernels import Kernel


class WarpPosterior(NamedTuple):
    """y | x ~ N(ψ(x) A, k(x, x) − |ψ(x) E|² + σ²), where ψ is `kernels.raw_features`.

    The exact GP has an inducing point at every row. Outputs are in units of the column scales.
    """

    kernel: Kernel
    noise: Array  # σ², or one variance for each of the points that it will be asked about
    inducing: Array  # (inducing, latent)
    weights: Array  # A: (inducing + latent + 1, columns)
    explained: Array  # E: (inducing + latent + 1, rank)

    def moments(self, points: Array) -> tuple[Array, Array]:
        """The mean (n, columns) and variance (n,), noise included, at (n, latent) points."""
        curved = self.kernel.correlations(points, self.inducing)
        known = _combine(curved, points, self.explained)
        unexplained = self.kernel.diagonal(points) - (known**2).sum(1)
        return _combine(curved, points, self.weights), jnp.maximum(unexplained, 0) + self.noise

    def explained_covariance(self, points: Array) -> Array:
        """How much the data have taken from the prior covariance at (n, latent) points: (n, n)."""
        known = _combine(self.kernel.correlations(points, self.inducing), points, self.explained)
        return known @ known.T

    def jacobian(self, points: Array) -> Array:
        """Jᵀ = ∂ mean / ∂x at (n, latent) points: (n, latent, columns)."""
        return self._slopes(points, self.weights)

    def jacobian_covariance(self, points: Array) -> Array:
        """The covariance of one column's gradient at (n, latent) points: (n, latent, latent)."""
        known = self._slopes(points, self.explained)
        return self.kernel.slope_variance() * jnp.eye(points.shape[1]) - known @ known.mT

    def _slopes(self, points: Array, coefficients: Array) -> Array:
        """∂ψ/∂x times the coefficients."""
        size, steep = len(self.inducing), self.kernel.steepness(points, self.inducing)
        slopes = steep[:, None] * (self.inducing.T - points[:, :, None])
        return slopes @ coefficients[:size] + coefficients[size:-1]


def _combine(curved: Array, points: Array, coefficients: Array) -> Array:
    """ψ(x) times the coefficients, given κ to each inducing point."""
    # Fused into a concatenation, the exponentials of κ would not be vectorised.
    size = curved.shape[1]
    return curved @ coefficients[:size] + points @ coefficients[size:-1] + coefficients[-1]
