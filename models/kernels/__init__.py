"""The covariance of the warp: k(x, x') = a κ(|x − x'|) + b x·x' + c.

The bump κ(r) is exp(−r²/2), or Matérn's for a smoothness ν of 3/2 or 5/2:
(1 + s + (ν − 3/2) s²/3) exp(−s), with s = √(2ν) r.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from wmm.models.arrays import Array


class Kernel(NamedTuple):
    """The weights a, b and c. The length scale is one: the latent space's own scale stands in."""

    rbf: Array
    linear: Array
    bias: Array
    smoothness: Array | None = None  # Matérn's ν; None for the Gaussian bump

    def gram(self, left: Array, right: Array) -> Array:
        """k between each of (m, latent) and (n, latent) points: (m, n)."""
        curved = self.rbf * bumps(left, right, self.smoothness)
        return curved + self.linear * left @ right.T + self.bias

    def diagonal(self, points: Array) -> Array:
        """k(x, x) at (n, latent) points."""
        return self.rbf + self.linear * (points**2).sum(-1) + self.bias

    def slope_variance(self) -> Array:
        """∂²k/∂x∂x' at x = x', along any one axis: the prior variance of the warp's slope."""
        origin = jnp.zeros((1, 1))
        return self.rbf * steepness(origin, origin, self.smoothness)[0, 0] + self.linear

    def gradient(self, rbf: Array, linear: Array, bias: Array) -> "Kernel":
        """Derivatives by the three weights, in the kernel's own form. Smoothness is not learnt."""
        return Kernel(rbf, linear, bias, jax.tree.map(jnp.zeros_like, self.smoothness))


def bumps(points: Array, centres: Array, smoothness: Array | None = None) -> Array:
    """κ(|x − z|) between (n, latent) points and (m, latent) centres: (n, m)."""
    squares = _squared_distances(points, centres)
    if smoothness is None:
        return jnp.exp(-0.5 * squares)
    reach, bend = _matern(squares, smoothness)
    return (1 + reach + bend * reach**2) * jnp.exp(-reach)


def steepness(points: Array, centres: Array, smoothness: Array | None = None) -> Array:
    """−κ'(r)/r, which times z − x is a bump's gradient: (n, m). A Gaussian bump is its own."""
    if smoothness is None:
        return bumps(points, centres)
    reach, bend = _matern(_squared_distances(points, centres), smoothness)
    return 2 * smoothness * (1 - 2 * bend + bend * reach) * jnp.exp(-reach)


def bumps_pullback(weighted: Array, points: Array, centres: Array) -> Array:
    """∂/∂points of Σ G ∘ bumps(points, centres), given ``weighted`` = G ∘ steepness."""
    moments = weighted @ jnp.column_stack([centres, jnp.ones(len(centres))])
    return moments[:, :-1] - moments[:, -1:] * points


def _squared_distances(points: Array, centres: Array) -> Array:
    # A sum over the short latent axis, unrolled, fuses into one vectorised loop.
    pairs = zip(points.T, centres.T, strict=True)
    return jnp.asarray(sum((x[:, None] - z) ** 2 for x, z in pairs))


def _matern(squares: Array, smoothness: Array) -> tuple[Array, Array]:
    # The root has no derivative at zero, although the bump has.
    return jnp.sqrt(2 * smoothness * squares + 1e-30), (smoothness - 1.5) / 3
