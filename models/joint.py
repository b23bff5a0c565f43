"""The sampler's target: the generative program with π, μ and R integrated out."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from wmm.models.arrays import Array
from wmm.models.kernels import bumps
from wmm.models.latent import classes, normal_wishart, partition
from wmm.models.latent.normal_wishart import Statistics
from wmm.models.priors import HyperPrior, Hypers, constrain
from wmm.models.warps import exact, fitc
from wmm.models.warps.fitc import Basis
from wmm.models.warps.posterior import Warp


class Gaps(NamedTuple):
    """A table's missing cells."""

    seen: np.ndarray  # (rows, columns): zero at a missing cell, and one elsewhere
    places: np.ndarray  # (gaps,): their indices in the flat table, padded with its size


class Target(NamedTuple):
    """A table and what is held fixed while it is sampled. Rows are padded to share compilations."""

    table: Array  # (rows, columns), zero in padding, and a guess where a cell is missing
    mask: Array  # (rows,), zero in padding
    prior: HyperPrior
    limit: np.ndarray  # on the number of clusters; may be infinite
    slots: np.ndarray  # arange(components): the labels that rows may take
    basis: Basis | None = None  # None for the exact GP, and without a warp
    gaps: Gaps | None = None
    known: np.ndarray | None = None  # (rows, classes), as `classes` takes it


class Position(NamedTuple):
    """The continuous unknowns."""

    standard: Array  # (hyperparameters,), as `priors.constrain` takes them
    latent: Array | None  # (rows, latent); None without a warp, where the rows are the points


class State(NamedTuple):
    """One draw."""

    position: Position
    labels: Array  # (rows,)
    missing: Array | None = None  # (gaps,): the values of the missing cells


def completed(target: Target, state: State) -> Target:
    """`target` with the state's values in its missing cells. What follows expects such a target."""
    if target.gaps is None or state.missing is None:
        return target
    flat = jnp.ravel(target.table).at[target.gaps.places].set(state.missing, mode="drop")
    return target._replace(table=flat.reshape(target.table.shape))


def missing_of(target: Target, table: Array) -> Array | None:
    """What `table` holds in the target's missing cells, as `State.missing`."""
    return None if target.gaps is None else table.ravel().take(target.gaps.places, mode="clip")


def class_counts(target: Target, labels: Array) -> Array:
    """How many rows of each known class each slot holds: (slots, classes)."""
    assert target.known is not None
    return (target.slots[:, None] == labels) @ target.known


def mixture_points(target: Target, position: Position) -> tuple[Array, Array]:
    """The points that the mixture explains, and the variance by which each is blurred."""
    if position.latent is None:
        return jnp.asarray(target.table), jnp.asarray(target.prior.noise_floor)
    return position.latent, jnp.zeros(position.latent.shape[1])


def cluster_statistics(target: Target, state: State) -> Statistics:
    """The sufficient statistics of each slot's points."""
    points, blur = mixture_points(target, state.position)
    membership = (state.labels[:, None] == target.slots) * target.mask[:, None]
    return normal_wishart.statistics(points, membership, blur)


def mixture_log_density(hypers: Hypers, seen: Statistics, limit: np.ndarray) -> Array:
    """log p(X, partition)."""
    of_partition = partition.log_probability(seen.size, hypers.concentration, limit)
    return of_partition + normal_wishart.log_marginal(hypers.component, seen).sum()


def warp_log_likelihood(target: Target, hypers: Hypers, latent: Array) -> Array:
    """log p(Y | X). The column scales multiply to one, so they add no Jacobian."""
    shared = hypers.kernel, hypers.noise, latent, target.table / hypers.column_scale
    if target.basis is None:
        return exact.log_likelihood(*shared, target.mask)
    return fitc.log_likelihood(*shared, (target.mask, target.basis))


def conditional_log_density(target: Target, state: State) -> Callable[[Position], Array]:
    """log p(Y, X, partition, hyperparameters) as a function of the position alone."""
    target, of_labels = completed(target, state), jnp.zeros(())
    if target.known is not None:
        of_labels = classes.log_marginal(class_counts(target, state.labels)).sum()
    # Without a warp the statistics never change, so they are kept out of the leapfrog loop.
    fixed = cluster_statistics(target, state) if state.position.latent is None else None

    def log_density(position: Position) -> Array:
        hypers = constrain(target.prior, position.standard)
        seen = fixed or cluster_statistics(target, State(position, state.labels))
        total = of_labels + jax.scipy.stats.norm.logpdf(position.standard).sum()
        total += mixture_log_density(hypers, seen, target.limit)
        if position.latent is None:
            return total
        return total + warp_log_likelihood(target, hypers, position.latent)

    return log_density


def warp_posterior(target: Target, hypers: Hypers, latent: Array) -> Warp:
    """The warp given the latent points and the table."""
    mask = jnp.asarray(target.mask)
    shared = hypers.kernel, hypers.noise, latent, target.table / hypers.column_scale, mask
    if target.basis is None:
        return exact.condition(*shared)
    fitted = fitc.weight_posterior(*shared, target.basis)
    return fitc.averaged(hypers.kernel, hypers.noise, target.basis, fitted)


def warp_covariance(target: Target, warp: Warp, points: Array) -> Array:
    """The joint covariance of new rows at (n, latent) points, under `warp_posterior`'s result."""
    if target.basis is None:
        return warp.covariance(points)
    # What the basis misses of the kernel is independent from row to row.
    white = bumps(points, target.basis.centres) @ target.basis.whitener
    missed = (bumps(points, points) - white @ white.T) * (1 - jnp.eye(len(points)))
    return warp.covariance(points) - warp.kernel.rbf * missed
