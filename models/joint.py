"""The sampler's target: a model's program, with π, μ, R and the warp integrated out."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from wmm.models.arrays import Array
from wmm.models.latent import classes, normal_wishart
from wmm.models.latent.dirichlet_process import DirichletProcess, GivenPoints
from wmm.models.latent.normal_wishart import Statistics
from wmm.models.model import Model, Warp
from wmm.models.priors import HyperPrior, Hypers, constrain
from wmm.models.warps.exact import ExactGP
from wmm.models.warps.fitc import FITC
from wmm.models.warps.regression import Regression


class MissingCells(NamedTuple):
    """Where a table's cells are missing."""

    seen: np.ndarray  # (rows, columns): zero at a missing cell, and one elsewhere
    places: np.ndarray  # (missing,): their indices in the flat table, padded with its size


class Target(NamedTuple):
    """A model and the table that it is conditioned on. Rows are padded to share compilations."""

    model: Model
    table: Array  # (rows, columns), zero in padding, and a guess where a cell is missing
    mask: Array  # (rows,), zero in padding
    slots: np.ndarray  # arange(components): the labels that rows may take
    gaps: MissingCells | None = None
    known: np.ndarray | None = None  # (rows, classes), as `classes` takes it

    @property
    def prior(self) -> HyperPrior:
        """The priors of the hyperparameters."""
        return self.model.prior

    @property
    def limit(self) -> float:
        """The most components that a mixture may have, or infinity."""
        assert isinstance(self.model.latent, DirichletProcess)
        return self.model.latent.limit

    @property
    def warp(self) -> Warp:
        """The warp of a model that has one."""
        assert self.model.warp is not None
        return self.model.warp

    @property
    def basis(self) -> FITC | None:
        """The warp, if it has a finite basis."""
        return self.model.warp if isinstance(self.model.warp, FITC) else None

    def with_basis(self, basis: FITC | None) -> "Target":
        """The target with this warp, or with the exact GP for None. It must have had a warp."""
        return self._replace(model=self.model._replace(warp=ExactGP() if basis is None else basis))


class Position(NamedTuple):
    """The unknowns that HMC moves."""

    standard: Array  # (hyperparameters,), as `priors.constrain` takes them
    latent: Array | None  # (rows, latent); None without a warp, where the rows are the points


class State(NamedTuple):
    """One draw."""

    position: Position
    labels: Array  # (rows,)
    missing: Array | None = None  # (missing,): the values of the missing cells
    precisions: Array | None = None  # (rows,), as the likelihood has them


def initial_state(target: Target, position: Position, labels: Array, table: Array) -> State:
    """A state that takes its missing cells from `table`."""
    precisions = None if position.latent is None else target.model.likelihood.initial(len(labels))
    return State(position, labels, missing_of(target, table), precisions)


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


def partition_density(target: Target, hypers: Hypers, position: Position) -> GivenPoints:
    """The joint density as a function of the partition alone."""
    return GivenPoints(target.limit, hypers, *mixture_points(target, position), target.known)


def regression(target: Target, hypers: Hypers, state: State) -> Regression:
    """What the warp must explain. The column scales multiply to one, so they add no Jacobian."""
    latent = state.position.latent
    assert latent is not None
    outputs, mask = target.table / hypers.column_scale, jnp.asarray(target.mask)
    return Regression(hypers.kernel, hypers.noise, latent, outputs, mask, state.precisions)


def conditional_log_density(target: Target, state: State) -> Callable[[Position], Array]:
    """The log joint density of the table and the state, as a function of the position alone."""
    target, model, constant = completed(target, state), target.model, jnp.zeros(())
    if target.known is not None:
        constant += classes.log_marginal(class_counts(target, state.labels)).sum()
    if model.warp is not None:
        constant += model.likelihood.log_density(state.precisions, target.mask)
    # Without a warp the statistics never change, so they are kept out of the leapfrog loop.
    fixed = cluster_statistics(target, state) if model.warp is None else None

    def log_density(position: Position) -> Array:
        hypers, moved = constrain(model.prior, position.standard), state._replace(position=position)
        total = constant + jax.scipy.stats.norm.logpdf(position.standard).sum()
        total += model.latent.log_density(hypers, fixed or cluster_statistics(target, moved))
        if model.warp is None:
            return total
        return total + model.warp.log_likelihood(regression(target, hypers, moved))

    return log_density
