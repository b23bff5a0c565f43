"""The compiled pieces of a sweep, each of which leaves the posterior unchanged."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from wmm.inference.mcmc import collapsed, gibbs, hmc, independence, missing, split_merge
from wmm.inference.mcmc.hmc import HamiltonianInfo
from wmm.inference.mcmc.mass_matrix import Metric
from wmm.inference.runtime.compilation import as_key, compiled
from wmm.models.arrays import Array
from wmm.models.joint import (
    State,
    Target,
    cluster_statistics,
    completed,
    missing_of,
    mixture_points,
)
from wmm.models.priors import constrain


class PartitionInfo(NamedTuple):
    """What the moves on the partition did."""

    jump_acceptance: Array
    split_merge_acceptance: Array


@compiled
def move_position(
    seed: np.ndarray, target: Target, state: State, metric: Metric, step_size: float, steps: int
) -> tuple[State, HamiltonianInfo]:
    """HMC on the latent points and hyperparameters."""
    return hmc.transition(
        as_key(seed), target, state, metric, jnp.asarray(step_size), jnp.asarray(steps)
    )


@compiled
def move_partition(
    seed: np.ndarray, target: Target, state: State, rounds: int
) -> tuple[State, PartitionInfo]:
    """Draw the mixture; let rows jump and take new labels; discard it; try a split or merge."""
    hypers = constrain(target.prior, state.position.standard)

    def one_round(turn: Array, carry: tuple[State, Array, Array]) -> tuple[State, Array, Array]:
        (position, labels, _), jumped, reshaped = carry
        keys = jax.random.split(jax.random.fold_in(as_key(seed), turn), 5)
        whole = completed(target, carry[0])
        mixture = gibbs.draw_mixture(keys[0], whole, hypers, cluster_statistics(whole, carry[0]))
        mixture, table = gibbs.draw_classes(keys[1], whole, labels, mixture), whole.table
        if (latent := position.latent) is not None:
            given = keys[2], whole, hypers, mixture, latent
            moves = (
                partial(independence.all_at_once, *given),
                lambda: (*independence.in_turn(*given), table),
            )
            is_exact = target.basis is None
            landed, share, table = moves[1]() if is_exact else jax.lax.cond(turn == 0, *moves)
            position, jumped = position._replace(latent=landed), jnp.where(turn == 0, share, jumped)
        elif target.gaps is not None:
            table = missing.transition(keys[2], whole, mixture, labels)
        whole = whole._replace(table=table)
        labels = gibbs.assign(keys[3], mixture, *mixture_points(whole, position))
        state = State(position, labels, missing_of(target, table))
        state, accepted = split_merge.transition(keys[4], whole, hypers, state)
        return state, jumped, reshaped + accepted / rounds

    state, *info = jax.lax.fori_loop(0, rounds, one_round, (state, jnp.array(jnp.nan), 0.0))
    return state, PartitionInfo(*info)


@compiled
def move_rows_in_turn(seed: np.ndarray, target: Target, state: State) -> State:
    """Collapsed updates of the assignments."""
    hypers = constrain(target.prior, state.position.standard)
    return collapsed.transition(as_key(seed), completed(target, state), hypers, state)
