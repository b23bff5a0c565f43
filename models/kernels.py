"""The covariance of the warp: k(x, x') = a exp(−|x − x'|²/2) + b x·x' + c."""

from typing import NamedTuple

import jax.numpy as jnp

from wmm.models.arrays import Array


class Kernel(NamedTuple):
    """The weights a, b and c. The length scale is one: the latent space's own scale stands in."""

    rbf: Array
    linear: Array
    bias: Array

    def gram(self, left: Array, right: Array) -> Array:
        """k between each of (m, latent) and (n, latent) points: (m, n)."""
        return self.rbf * bumps(left, right) + self.linear * left @ right.T + self.bias

    def diagonal(self, points: Array) -> Array:
        """k(x, x) at (n, latent) points."""
        return self.rbf + self.linear * (points**2).sum(-1) + self.bias


def bumps(points: Array, centres: Array) -> Array:
    """exp(−|x − z|²/2) between (n, latent) points and (m, latent) centres: (n, m)."""
    # A sum over the short latent axis, unrolled, fuses into one vectorised loop.
    squares = sum((x[:, None] - z) ** 2 for x, z in zip(points.T, centres.T, strict=True))
    return jnp.exp(-0.5 * squares)


def bumps_pullback(weighted: Array, points: Array, centres: Array) -> Array:
    """∂/∂points of Σ G ∘ bumps(points, centres), given ``weighted`` = G ∘ bumps."""
    moments = weighted @ jnp.column_stack([centres, jnp.ones(len(centres))])
    return moments[:, :-1] - moments[:, -1:] * points
