"""The GP-LVM: one latent Gaussian, a Gaussian process warp, and one noise for all columns.

The kernel sees x = stretch ∘ u, where u has the standard normal prior. So an axis's relevance,
its inverse squared length scale, is stretch².
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from wmm.models.arrays import Array
from wmm.models.kernels import Kernel
from wmm.models.warps import elbo, exact
from wmm.models.warps.elbo import Cells
from wmm.models.warps.posterior import Warp

MOST_SIGNAL = 100.0  # of a table of unit variance; a straight warp would raise it without end


class Setting(NamedTuple):
    """What is held fixed."""

    cells: Cells
    shape: Kernel  # the kernel at unit signal variance
    floor: Array  # of the noise variance


class Unknowns(NamedTuple):
    """What is optimised, free of constraints."""

    points: Array  # (rows, latent): u, or its mean under q
    log_stretch: Array  # (latent,)
    logit_signal: Array
    log_noise: Array  # above the floor
    centres: Array | None = None  # (basis, latent), in the units of u; None for the exact GP
    log_variances: Array | None = None  # (rows, latent), of q(u); None for point estimates


class Values(NamedTuple):
    """The unknowns as the kernel sees them."""

    kernel: Kernel
    noise: Array
    points: Array
    centres: Array | None = None
    variances: Array | None = None


def constrain(setting: Setting, unknowns: Unknowns) -> Values:
    """The values that the unknowns stand for."""
    stretch, shape = jnp.exp(unknowns.log_stretch), setting.shape
    signal = MOST_SIGNAL * jax.nn.sigmoid(unknowns.logit_signal)
    return Values(
        shape._replace(rbf=signal * shape.rbf, linear=signal * shape.linear),
        setting.floor + jnp.exp(unknowns.log_noise),
        unknowns.points * stretch,
        jax.tree.map(lambda centres: centres * stretch, unknowns.centres),
        jax.tree.map(lambda logs: jnp.exp(logs) * stretch**2, unknowns.log_variances),
    )


def log_likelihood(values: Values, cells: Cells) -> Array:
    """log p(seen cells | X), or with inducing points a lower bound on its expectation under q."""
    kernel, noise, points, centres, variances = values
    if centres is None:
        return elbo.each(
            lambda part: exact.log_likelihood(kernel, noise, points, *part), _by_pattern(cells)
        ).sum()
    found = elbo.sums(kernel, centres, points, variances, cells)
    basis = elbo.basis_at(centres, kernel.smoothness)
    return elbo.log_likelihood(kernel, noise, basis, found, cells)


def objective(unknowns: Unknowns, setting: Setting) -> Array:
    """`log_likelihood`, less KL(q(u) ‖ N(0, I)) if there is a q."""
    value = log_likelihood(constrain(setting, unknowns), setting.cells)
    if (logs := unknowns.log_variances) is None:
        return value
    divergences = 0.5 * (unknowns.points**2 + jnp.exp(logs) - logs - 1).sum(1)
    return value - setting.cells.seen.max(0) @ divergences


def condition(values: Values, cells: Cells) -> Warp:
    """The warp given the seen cells. Each column has its own mean, and all share a variance."""
    kernel, noise, points, centres, variances = values
    if centres is not None:
        found = elbo.sums(kernel, centres, points, variances, cells)
        return elbo.condition(kernel, noise, elbo.basis_at(centres, kernel.smoothness), found)
    warp = exact.condition(kernel, noise, points, cells.outputs, cells.seen.max(0))
    if len(cells.seen) == 1:
        return warp
    weights = elbo.each(
        lambda part: exact.condition(kernel, noise, points, *part).weights, _by_pattern(cells)
    )
    return warp._replace(weights=weights[..., 0].T)


def _by_pattern(cells: Cells) -> tuple[Array, Array]:
    """Each pattern's (rows, columns) outputs, and its mask."""
    return cells.outputs.T.reshape(len(cells.seen), -1, len(cells.outputs)).mT, cells.seen
