"""The compiled pieces of a sweep, each of which leaves the posterior unchanged."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from wmm.inference.mcmc import collapsed, gibbs, hmc, independence, missing, precisions, split_merge
from wmm.inference.mcmc.gibbs import Mixture
from wmm.inference.mcmc.hmc import HMCInfo
from wmm.inference.mcmc.mass_matrix import MassMatrix
from wmm.inference.runtime.compilation import as_key, compiled
from wmm.models.arrays import Array
from wmm.models.joint import (
    State,
    Target,
    cluster_statistics,
    completed,
    conditional_log_density,
    missing_of,
    mixture_points,
    partition_density,
    regression,
)
from wmm.models.priors import Hypers, constrain


class PartitionInfo(NamedTuple):
    """What the moves on the partition did."""

    independence_acceptance: Array
    split_merge_acceptance: Array


@compiled
def move_position(
    seed: np.ndarray,
    target: Target,
    state: State,
    mass_matrix: MassMatrix,
    step_size: float,
    steps: int,
) -> tuple[State, HMCInfo]:
    """HMC on the latent points and hyperparameters."""
    log_density = conditional_log_density(target, state)
    displacement = mass_matrix.following(state.labels, target.slots).displacement
    position, info = hmc.transition(
        as_key(seed), log_density, state.position, displacement, step_size, steps
    )
    return state._replace(position=position), info


@compiled
def move_partition(
    seed: np.ndarray, target: Target, state: State, rounds: int
) -> tuple[State, PartitionInfo]:
    """Draw the mixture; offer rows new points and labels; discard it; try a split or merge."""
    hypers = constrain(target.prior, state.position.standard)

    def one_round(turn: Array, carry: tuple[State, Array, Array]) -> tuple[State, Array, Array]:
        state, relocated, reshaped = carry
        keys = jax.random.split(jax.random.fold_in(as_key(seed), turn), 5)
        whole, position = completed(target, state), state.position
        mixture = gibbs.draw_mixture(keys[0], whole, hypers, cluster_statistics(whole, state))
        mixture, table = gibbs.draw_classes(keys[1], whole, state.labels, mixture), whole.table
        if position.latent is not None:
            landed, share, table = _move_points(keys[2], whole, hypers, state, mixture, turn)
            position, relocated = (
                position._replace(latent=landed),
                jnp.where(turn == 0, share, relocated),
            )
        elif target.gaps is not None:
            table = missing.transition(keys[2], whole, mixture, state.labels)
        whole = whole._replace(table=table)
        labels = gibbs.assign(keys[3], mixture, *mixture_points(whole, position))
        density = partition_density(whole, hypers, position)
        labels, accepted = split_merge.transition(keys[4], density, labels, whole.mask, whole.slots)
        state = state._replace(position=position, labels=labels, missing=missing_of(target, table))
        return state, relocated, reshaped + accepted / rounds

    state, *info = jax.lax.fori_loop(0, rounds, one_round, (state, jnp.array(jnp.nan), 0.0))
    return state, PartitionInfo(*info)


def _move_points(
    key: Array, target: Target, hypers: Hypers, state: State, mixture: Mixture, turn: Array
) -> tuple[Array, Array, Array]:
    """One independence move. Returns the points, the share that moved, and the completed table."""
    given, basis = regression(target, hypers, state), target.basis

    def in_turn() -> tuple[Array, Array, Array]:
        return *independence.in_turn(key, target.warp, given, mixture), target.table

    def all_at_once() -> tuple[Array, Array, Array]:
        assert basis is not None
        seen = None if target.gaps is None else target.gaps.seen
        landed, share, outputs = independence.all_at_once(key, basis, given, mixture, seen)
        return landed, share, target.table if seen is None else outputs * hypers.column_scale

    return in_turn() if basis is None else jax.lax.cond(turn == 0, all_at_once, in_turn)


@compiled
def move_precisions(seed: np.ndarray, target: Target, state: State) -> State:
    """Gibbs updates of the rows' noise precisions, for a likelihood that has them."""
    hypers = constrain(target.prior, state.position.standard)
    given = regression(completed(target, state), hypers, state)
    drawn = precisions.transition(as_key(seed), target.warp, target.model.likelihood, given)
    return state._replace(precisions=drawn)


@compiled
def move_rows_in_turn(seed: np.ndarray, target: Target, state: State) -> State:
    """Collapsed updates of the assignments."""
    hypers = constrain(target.prior, state.position.standard)
    return collapsed.transition(as_key(seed), completed(target, state), hypers, state)
