"""The GP-LVM: a standard normal latent prior × a Gaussian process warp × Gaussian noise.

It is optimised and not sampled, so with inducing points it takes the lower bound of `warps.elbo`.

The kernel sees x = stretch ∘ u, where u has the standard normal prior. So an axis's relevance,
its inverse squared length scale, is stretch².
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from wmm.models.arrays import Array
from wmm.models.kernels import Kernel
from wmm.models.latent.standard_normal import StandardNormal
from wmm.models.warps import elbo
from wmm.models.warps.elbo import Cells
from wmm.models.warps.exact import ExactGP
from wmm.models.warps.posterior import WarpPosterior
from wmm.models.warps.regression import Regression

MAX_SIGNAL = 100.0  # of a table of unit variance; a straight warp would raise it without end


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
    inducing: Array | None = None  # (basis, latent), in the units of u; None for the exact GP
    log_variances: Array | None = None  # (rows, latent), of q(u); None for point estimates


class Values(NamedTuple):
    """The unknowns as the kernel sees them."""

    kernel: Kernel
    noise: Array
    points: Array
    inducing: Array | None = None
    variances: Array | None = None


def constrain(setting: Setting, unknowns: Unknowns) -> Values:
    """The values that the unknowns stand for."""
    stretch, shape = jnp.exp(unknowns.log_stretch), setting.shape
    signal = MAX_SIGNAL * jax.nn.sigmoid(unknowns.logit_signal)
    return Values(
        shape._replace(rbf=signal * shape.rbf, linear=signal * shape.linear),
        setting.floor + jnp.exp(unknowns.log_noise),
        unknowns.points * stretch,
        jax.tree.map(lambda inducing: inducing * stretch, unknowns.inducing),
        jax.tree.map(lambda logs: jnp.exp(logs) * stretch**2, unknowns.log_variances),
    )


def log_likelihood(values: Values, cells: Cells) -> Array:
    """log p(seen cells | X), or with inducing points a lower bound on its expectation under q."""
    kernel, noise, points, inducing, variances = values
    if inducing is None:
        return _each_pattern(ExactGP().log_likelihood, values, cells).sum()
    found = elbo.sums(kernel, inducing, points, variances, cells)
    basis = elbo.basis_at(kernel, inducing)
    return elbo.log_likelihood(kernel, noise, basis, found, cells)


def objective(unknowns: Unknowns, setting: Setting) -> Array:
    """`log_likelihood`, less KL(q(u) ‖ N(0, I)) if there is a q."""
    value = log_likelihood(constrain(setting, unknowns), setting.cells)
    if (logs := unknowns.log_variances) is None:
        return value
    return value - setting.cells.seen.max(0) @ StandardNormal().divergence(unknowns.points, logs)


def condition(values: Values, cells: Cells) -> WarpPosterior:
    """The warp given the seen cells. Each column has its own mean, and all share a variance."""
    kernel, noise, points, inducing, variances = values
    if inducing is not None:
        found = elbo.sums(kernel, inducing, points, variances, cells)
        return elbo.condition(kernel, noise, elbo.basis_at(kernel, inducing), found)
    warp = ExactGP().condition(Regression(kernel, noise, points, cells.outputs, cells.seen.max(0)))
    if len(cells.seen) == 1:
        return warp
    weights = _each_pattern(lambda given: ExactGP().condition(given).weights, values, cells)
    return warp._replace(weights=weights[..., 0].T)


def _each_pattern(task: Callable[[Regression], Array], values: Values, cells: Cells) -> Array:
    """`task` on the regression of each pattern's columns."""
    outputs = cells.outputs.T.reshape(len(cells.seen), -1, len(cells.outputs)).mT
    shared = values.kernel, values.noise, values.points
    return elbo.each(lambda part: task(Regression(*shared, *part)), (outputs, cells.seen))
