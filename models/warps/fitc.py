"""The finite-basis warp: y_n ~ N(φ(x_n) W, σ² + k(x_n, x_n) − |φ(x_n)|²), W ~ N(0, I).

φ whitens the RBF kernel at M inducing points and adds the linear and constant terms. What the
basis misses of the kernel becomes extra noise for that row (the FITC model), so the result is
still a normalised density and stays vague far from the inducing points. It costs O(rows · M²).
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.linalg import block_diag

from wmm.models.arrays import Array
from wmm.models.kernels import Kernel, bumps, bumps_pullback, steepness
from wmm.models.linalg import inverse_root, log_diagonal
from wmm.models.warps.exact import scale_gradient
from wmm.models.warps.posterior import Warp


class Basis(NamedTuple):
    """Inducing points Z, and U with U Uᵀ = bumps(Z, Z)⁻¹."""

    centres: Array  # (basis, latent)
    whitener: Array  # (basis, basis)
    smoothness: Array | None = None  # of the bumps, as in the kernel


class Regression(NamedTuple):
    """W | X, Y ~ N(mean, root rootᵀ), for each column."""

    mean: Array  # (features, columns)
    root: Array  # (features, features)


def amplitudes(kernel: Kernel, basis: Basis) -> Array:
    """The square root of the kernel's weight for each feature."""
    size, latent = basis.centres.shape
    weights = [jnp.full(size, kernel.rbf), jnp.full(latent, kernel.linear), kernel.bias[None]]
    return jnp.sqrt(jnp.concatenate(weights))


def unit_features(basis: Basis, points: Array) -> tuple[Array, Array]:
    """φ(x) for unit kernel weights (rows, features), and the share of the RBF kernel it misses."""
    white = bumps(points, basis.centres, basis.smoothness) @ basis.whitener
    missed = jnp.maximum(1 - (white**2).sum(1), 0)
    return jnp.column_stack([white, points, jnp.ones(len(points))]), missed


def regress(amplitude: Array, gram: Array, cross: Array) -> Regression:
    """The weights' posterior from Σ φ φᵀ/v and Σ φ yᵀ/v of the unit features."""
    root = inverse_root(jnp.eye(len(gram)) + amplitude[:, None] * gram * amplitude)
    return Regression(root @ (root.T @ (amplitude[:, None] * cross)), root)


@jax.custom_vjp
def log_likelihood(
    kernel: Kernel, noise: Array, points: Array, outputs: Array, given: tuple[Array, Basis]
) -> Array:
    """log p(Y | X) with W integrated out. `given` holds the mask of real rows and the basis."""
    return _with_gradient(kernel, noise, points, outputs, given)[0]


def _with_gradient(
    kernel: Kernel, noise: Array, points: Array, outputs: Array, given: tuple[Array, Basis]
) -> tuple[Array, tuple[Kernel, Array, Array, Array]]:
    """The value, and its gradient as the posterior mean of that of log p(Y | X, W)."""
    mask, basis = given
    size, columns = len(basis.centres), outputs.shape[1]
    unit, missed = unit_features(basis, points)
    amplitude, variance = amplitudes(kernel, basis), noise + kernel.rbf * missed
    precision = mask / variance
    weighted = unit * precision[:, None]
    fitted = regress(amplitude, weighted.T @ unit, weighted.T @ outputs)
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
    pulls = (by_white @ basis.whitener.T) * steepness(points, basis.centres, basis.smoothness)
    by_points = bumps_pullback(pulls, points, basis.centres) + by_unit[:, size:-1]
    by_weight = (fitted.mean**2).sum(1) + columns * ((fitted.root**2).sum(1) - 1)
    by_weight /= 2 * jnp.maximum(amplitude**2, 1e-30)
    by_rbf = by_weight[:size].sum() + by_variance @ missed
    by_kernel = kernel.gradient(by_rbf, by_weight[size:-1].sum(), by_weight[-1])
    return value, (by_kernel, by_variance.sum(), by_points, -precision[:, None] * residual)


log_likelihood.defvjp(_with_gradient, scale_gradient)


def weight_posterior(
    kernel: Kernel, noise: Array, points: Array, outputs: Array, mask: Array, basis: Basis
) -> Regression:
    """W | X, Y."""
    unit, missed = unit_features(basis, points)
    weighted = unit * (mask / (noise + kernel.rbf * missed))[:, None]
    return regress(amplitudes(kernel, basis), weighted.T @ unit, weighted.T @ outputs)


def to_features(kernel: Kernel, basis: Basis) -> Array:
    """T with φ(x) = ψ(x) T, where ψ is `warp.raw_features`."""
    latent = basis.centres.shape[1]
    return block_diag(basis.whitener, jnp.eye(latent + 1)) * amplitudes(kernel, basis)


def given_weights(kernel: Kernel, noise: Array, basis: Basis, weights: Array) -> Warp:
    """The warp when W is known."""
    change = to_features(kernel, basis)
    return Warp(kernel, noise, basis.centres, change @ weights, change)


def averaged(kernel: Kernel, noise: Array, basis: Basis, fitted: Regression) -> Warp:
    """The warp with W integrated over its posterior."""
    warp = given_weights(kernel, noise, basis, fitted.mean)
    learnt, axes = jnp.linalg.eigh(jnp.eye(len(fitted.root)) - fitted.root @ fitted.root.T)
    return warp._replace(explained=warp.explained @ (axes * jnp.sqrt(jnp.maximum(learnt, 0))))
