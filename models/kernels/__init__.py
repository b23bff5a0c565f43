"""The covariance of the warp: k(x, x') = a κ(|x − x'|) + b x·x' + c.

Each module here is one correlation function κ. All else is derived from it, once, in `Kernel`.
"""

from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp

from wmm.models.arrays import Array
from wmm.models.kernels.rbf import RBF


class Correlation(Protocol):
    """κ, with κ(0) = 1: a named tuple of fixed parameters.

    Its methods take squared distances r² as NumPy or JAX arrays, and answer in kind, because
    inducing points are placed outside compiled code.
    """

    def value(self, squares: Array) -> Array:
        """κ(r)."""

    def steepness(self, squares: Array) -> Array:
        """−κ'(r)/r, which times z − x is the gradient of κ(|x − z|) at x."""


class Kernel(NamedTuple):
    """a, b, c and κ. The length scale is one: the latent space's own scale stands in."""

    rbf: Array
    linear: Array
    bias: Array
    correlation: Correlation = RBF()

    def correlations(self, left: Array, right: Array) -> Array:
        """κ between each of (m, latent) and (n, latent) points: (m, n)."""
        return self.correlation.value(_squared_distances(left, right))

    def steepness(self, left: Array, right: Array) -> Array:
        """`Correlation.steepness` between the same: (m, n)."""
        return self.correlation.steepness(_squared_distances(left, right))

    def gram(self, left: Array, right: Array) -> Array:
        """k between the same: (m, n)."""
        return self.rbf * self.correlations(left, right) + self.linear * left @ right.T + self.bias

    def diagonal(self, points: Array) -> Array:
        """k(x, x) at (n, latent) points."""
        return self.rbf + self.linear * (points**2).sum(-1) + self.bias

    def slope_variance(self) -> Array:
        """∂²k/∂x∂x' at x = x', along any one axis: the prior variance of the warp's slope."""
        return self.rbf * self.correlation.steepness(jnp.zeros(())) + self.linear

    def pullback(self, weights: Array, points: Array, others: Array) -> Array:
        """∂/∂points of Σ weights ∘ `correlations`(points, others)."""
        pulls = weights * self.steepness(points, others)
        moments = pulls @ jnp.column_stack([others, jnp.ones(len(others))])
        return moments[:, :-1] - moments[:, -1:] * points

    def gradient(self, rbf: Array, linear: Array, bias: Array) -> "Kernel":
        """Derivatives by the three weights, in the kernel's own form. κ is not learnt."""
        return Kernel(rbf, linear, bias, jax.tree.map(jnp.zeros_like, self.correlation))


def raw_features(correlation: Correlation, points: Array, inducing: Array) -> Array:
    """ψ(x) = (κ to each inducing point, x, 1) at (n, latent) points: (n, inducing + latent + 1)."""
    curved = correlation.value(_squared_distances(points, inducing))
    return jnp.column_stack([curved, points, jnp.ones(len(points))])


def _squared_distances(left: Array, right: Array) -> Array:
    # A sum over the short latent axis, unrolled, fuses into one vectorised loop.
    pairs = zip(left.T, right.T, strict=True)
    return jnp.asarray(sum((x[:, None] - z) ** 2 for x, z in pairs))
