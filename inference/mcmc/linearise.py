"""The model near one state, row by row: what the mass matrix and the evidence are built from."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from wmm.inference.mcmc import missing
from wmm.inference.runtime.compilation import compiled
from wmm.models.arrays import Array
from wmm.models.joint import (
    Position,
    State,
    Target,
    cluster_statistics,
    completed,
    conditional_log_density,
    mixture_points,
    regression,
)
from wmm.models.latent import normal_wishart, partition
from wmm.models.latent.normal_wishart import Ellipsoids, NormalWishart
from wmm.models.linalg import inverse_root, log_determinant
from wmm.models.priors import HyperPrior, Hypers, constrain
from wmm.models.warps.fitc import FITC


class Rows(NamedTuple):
    """The warp, linearised at each row. V holds the rows' noise variances."""

    features: Array  # (rows, features): K⁻¹ = V^(−1/2) (I − features featuresᵀ) V^(−1/2)
    slopes: Array  # (rows, latent, columns): V^(−1/2) Jᵀ
    precisions: Array  # (rows, latent, latent): of each point, given the warp and the components
    clusters: NormalWishart
    groups: Array  # (rows,): shared by rows whose components overlap in the latent space


class Linearisation(NamedTuple):
    """`entropy` is that of each row's own unknowns, were the warp and the components known."""

    entropy: Array
    rows: Rows | None  # None without a warp


@compiled
def hyperparameters(prior: HyperPrior, standard: Array) -> Hypers:
    """`priors.constrain`, for code outside a compiled function."""
    return constrain(prior, standard)


@compiled
def whole_table(target: Target, state: State) -> Array:
    """The table of `joint.completed`, for code outside a compiled function."""
    return completed(target, state).table


@compiled
def log_joint(target: Target, state: State) -> tuple[Array, Position]:
    """The log joint density and its gradient."""
    return jax.value_and_grad(conditional_log_density(target, state))(state.position)


@compiled
def linearise(target: Target, state: State, basis: FITC | None) -> Linearisation:
    """Linearise at `state`, with `basis` standing for the warp."""
    target = completed(target, state)
    hypers, mask = constrain(target.prior, state.position.standard), jnp.asarray(target.mask)
    seen, (points, blur) = cluster_statistics(target, state), mixture_points(target, state.position)
    clusters = normal_wishart.posterior(hypers.component, seen)
    shapes, dof = normal_wishart.predictive(clusters)
    weights = partition.next_weights(seen.size, hypers.concentration, target.limit)
    shares = jax.nn.log_softmax(jnp.log(weights) + shapes.student_log_density(points, dof))
    own = jnp.take_along_axis(shares, state.labels[:, None], 1)[:, 0]
    entropy = -jnp.where(mask > 0, own, 0).sum()
    roots = inverse_root(clusters.scatter / clusters.dof[:, None, None])
    if basis is None:
        if target.gaps is not None:
            entropy += missing.entropy(target, Ellipsoids(clusters.mean, roots), state.labels)
        # The blur is a penalty that a warped model does not pay, so it is given back here.
        return Linearisation(entropy + 0.5 * seen.size @ (roots**2).sum(2) @ blur, None)

    given = regression(target, hypers, state)
    entropy += target.model.likelihood.entropy(state.precisions, mask, target.table.shape[1])
    fitted = basis.weight_posterior(given)
    features, variances = basis.low_rank(given.kernel, given.variances, points)
    sharpness = (mask / jnp.sqrt(variances))[:, None]
    slopes = basis.given_weights(given.kernel, given.noise, fitted.mean).jacobian(points)
    slopes *= sharpness[:, None]
    pulls, unit_entropy = (roots @ roots.mT)[state.labels], 0.5 * jnp.log(2 * jnp.pi * jnp.e)
    precisions = marginal = slopes @ slopes.mT + pulls
    if target.gaps is not None:
        marginal = (slopes * target.gaps.seen[:, None]) @ slopes.mT + pulls
        widths = jnp.sqrt(variances)[:, None] * hypers.column_scale
        entropy += ((1 - target.gaps.seen) * (unit_entropy + jnp.log(widths))).sum()
    entropy += mask @ (points.shape[1] * unit_entropy - 0.5 * log_determinant(marginal))
    groups = shapes.overlap_groups(seen.size >= 3)[state.labels]
    return Linearisation(
        entropy, Rows((features * sharpness) @ fitted.root, slopes, precisions, clusters, groups)
    )
