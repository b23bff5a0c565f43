"""The exact Gaussian process warp: y_:d ~ N(0, K(X) + σ² I), at O(rows³).

`mask` is one for real rows and zero for padding, whose outputs must be zero.
"""

import jax
import jax.numpy as jnp

from wmm.models.arrays import Array
from wmm.models.kernels import Kernel, bumps, bumps_pullback, steepness
from wmm.models.linalg import inverse_root, log_diagonal, times_transpose
from wmm.models.warps.posterior import Warp


def covariance(kernel: Kernel, noise: Array, points: Array, mask: Array) -> Array:
    """K + σ² I, with the identity in the place of masked rows."""
    signal = kernel.gram(points, points) * mask[:, None] * mask
    return signal + jnp.eye(len(mask)) * jnp.where(mask > 0, noise, 1.0)


@jax.custom_vjp
def log_likelihood(
    kernel: Kernel, noise: Array, points: Array, outputs: Array, mask: Array
) -> Array:
    """log p(Y | X) for (rows, latent) points and (rows, columns) outputs."""
    return _with_gradient(kernel, noise, points, outputs, mask)[0]


def _with_gradient(
    kernel: Kernel, noise: Array, points: Array, outputs: Array, mask: Array
) -> tuple[Array, tuple[Kernel, Array, Array, Array]]:
    """The value, and the gradient from ∂/∂K = ½ (K⁻¹ Y Yᵀ K⁻¹ − D K⁻¹)."""
    columns = outputs.shape[1]
    root = inverse_root(covariance(kernel, noise, points, mask))
    inverse = times_transpose(root)
    solved = inverse @ outputs
    value = columns * (log_diagonal(root) - 0.5 * mask.sum() * jnp.log(2 * jnp.pi))
    value -= 0.5 * ((outputs.T @ root) ** 2).sum()

    by_gram = 0.5 * (solved @ solved.T - columns * inverse) * mask[:, None]
    by_bumps = by_gram * bumps(points, points, kernel.smoothness)
    pulls = by_gram * steepness(points, points, kernel.smoothness)
    along = by_gram @ points
    by_points = 2 * (kernel.rbf * bumps_pullback(pulls, points, points) + kernel.linear * along)
    by_kernel = kernel.gradient(by_bumps.sum(), (along * points).sum(), by_gram.sum())
    return value, (by_kernel, jnp.trace(by_gram), by_points, -solved)


def scale_gradient(gradient: tuple, cotangent: Array) -> tuple:
    """The backward rule of a scalar function whose forward rule has kept its whole gradient."""
    return (*jax.tree.map(lambda part: cotangent * part, gradient), None)


log_likelihood.defvjp(_with_gradient, scale_gradient)


def condition(kernel: Kernel, noise: Array, points: Array, outputs: Array, mask: Array) -> Warp:
    """The warp given the unmasked rows."""
    root = inverse_root(covariance(kernel, noise, points, mask)) * mask[:, None]
    explained = jnp.vstack(
        [kernel.rbf * root, kernel.linear * points.T @ root, kernel.bias * root.sum(0)]
    )
    return Warp(kernel, noise, points, explained @ (root.T @ outputs), explained)
