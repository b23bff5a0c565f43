"""The compiled pieces of a sweep, each of which leaves the posterior unchanged."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from wmm.inference import collapsed, gibbs, hamiltonian, jumps, split_merge
from wmm.inference.hamiltonian import HamiltonianInfo
from wmm.inference.metric import Metric
from wmm.inference.runtime import as_key, compiled
from wmm.models.arrays import Array
from wmm.models.joint import State, Target, cluster_statistics, mixture_points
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
    return hamiltonian.transition(
        as_key(seed), target, state, metric, jnp.asarray(step_size), jnp.asarray(steps)
    )


@compiled
def move_partition(
    seed: np.ndarray, target: Target, state: State, rounds: int
) -> tuple[State, PartitionInfo]:
    """Draw the mixture; let rows jump and take new labels; discard it; try a split or merge."""
    hypers = constrain(target.prior, state.position.standard)

    def one_round(turn: Array, carry: tuple[State, Array, Array]) -> tuple[State, Array, Array]:
        state, jumped, reshaped = carry
        keys = jax.random.split(jax.random.fold_in(as_key(seed), turn), 4)
        position = state.position
        mixture = gibbs.draw_mixture(keys[0], target, hypers, cluster_statistics(target, state))
        if (latent := position.latent) is not None:
            given = keys[1], target, hypers, mixture, latent
            if target.basis is None:
                landed, share = jumps.in_turn(*given)
            else:
                moves = partial(jumps.all_at_once, *given), partial(jumps.in_turn, *given)
                landed, share = jax.lax.cond(turn == 0, *moves)
            jumped = jnp.where(turn == 0, share, jumped)
            position = position._replace(latent=landed)
        labels = gibbs.assign(keys[2], mixture, *mixture_points(target, position))
        state, accepted = split_merge.transition(keys[3], target, hypers, State(position, labels))
        return state, jumped, reshaped + accepted / rounds

    state, *info = jax.lax.fori_loop(0, rounds, one_round, (state, jnp.array(jnp.nan), 0.0))
    return state, PartitionInfo(*info)


@compiled
def move_rows_in_turn(seed: np.ndarray, target: Target, state: State) -> State:
    """Collapsed updates of the assignments."""
    hypers = constrain(target.prior, state.position.standard)
    return collapsed.transition(as_key(seed), target, hypers, state)
