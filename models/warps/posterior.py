"""A warp as known after seeing data, whichever way that knowledge was computed."""

from typing import NamedTuple

import jax.numpy as jnp

from wmm.models.arrays import Array
from wmm.models.kernels import Kernel, bumps, steepness


class Warp(NamedTuple):
    """y | x ~ N(ψ(x) A, k(x, x) − |ψ(x) E|² + σ²) with ψ(x) = (bumps at the centres, x, 1).

    The exact GP has a centre at each row, and the finite basis one at each inducing point. Outputs
    are in units of the column scales.
    """

    kernel: Kernel
    noise: Array
    centres: Array  # (centres, latent)
    weights: Array  # A: (centres + latent + 1, columns)
    explained: Array  # E: (centres + latent + 1, rank)

    def moments(self, points: Array) -> tuple[Array, Array]:
        """The mean (n, columns) and variance (n,), noise included, at (n, latent) points."""
        raw = raw_features(points, self.centres, self.kernel.smoothness)
        unexplained = self.kernel.diagonal(points) - ((raw @ self.explained) ** 2).sum(1)
        return raw @ self.weights, jnp.maximum(unexplained, 0) + self.noise

    def covariance(self, points: Array) -> Array:
        """The joint covariance of an exact GP's outputs at (n, latent) points, with noise."""
        known = raw_features(points, self.centres, self.kernel.smoothness) @ self.explained
        return self.kernel.gram(points, points) - known @ known.T + self.noise * jnp.eye(len(known))

    def jacobian(self, points: Array) -> Array:
        """Jᵀ = ∂ mean / ∂x at (n, latent) points: (n, latent, columns)."""
        return self._slopes(points, self.weights)

    def jacobian_covariance(self, points: Array) -> Array:
        """The covariance of one column's gradient at (n, latent) points: (n, latent, latent)."""
        known = self._slopes(points, self.explained)
        return self.kernel.slope_variance() * jnp.eye(points.shape[1]) - known @ known.mT

    def _slopes(self, points: Array, coefficients: Array) -> Array:
        """∂ψ/∂x times the coefficients."""
        size, steep = len(self.centres), steepness(points, self.centres, self.kernel.smoothness)
        slopes = steep[:, None] * (self.centres.T - points[:, :, None])
        return slopes @ coefficients[:size] + coefficients[size:-1]


def raw_features(points: Array, centres: Array, smoothness: Array | None = None) -> Array:
    """ψ(x) at (n, latent) points: (n, centres + latent + 1)."""
    return jnp.column_stack([bumps(points, centres, smoothness), points, jnp.ones(len(points))])


def noise_log_density(squared_error: Array, variance: Array, columns: Array | int) -> Array:
    """log N(y; mean, variance · I) given |y − mean|²."""
    return -0.5 * (squared_error / variance + columns * jnp.log(2 * jnp.pi * variance))
