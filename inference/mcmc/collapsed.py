"""Collapsed Gibbs updates of the assignments, one row at a time (Neal, 2000, algorithm 3).

In many dimensions a drawn component fits its own rows too well for any to leave, and one drawn
from the prior fits none. With the components integrated out, rows move and open clusters freely.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from wmm.inference.mcmc.gibbs import choose
from wmm.models.arrays import Array
from wmm.models.joint import State, Target, class_counts, cluster_statistics, mixture_points
from wmm.models.latent import classes, normal_wishart, partition
from wmm.models.latent.normal_wishart import Ellipsoids, Statistics
from wmm.models.priors import Hypers

MAX_ROWS = 192  # in one transition, so that its cost does not grow with the table


class _Slots(NamedTuple):
    """Each slot's statistics, and what follows from them."""

    seen: Statistics
    shapes: Ellipsoids
    dof: Array
    log_normaliser: Array


def transition(key: Array, target: Target, hypers: Hypers, state: State) -> State:
    """Update a run of rows that starts at random.

    The proposal is the Student-t predictive. That is the exact conditional but for the blur, for
    which a Metropolis test corrects.
    """
    points, blur = mixture_points(target, state.position)
    rows = target.mask.sum().astype(int)
    uniform = jax.random.uniform(key, (MAX_ROWS + 1, 2))

    def slots_of(seen: Statistics) -> _Slots:
        after = normal_wishart.posterior(hypers.component, seen)
        return _Slots(seen, *normal_wishart.predictive(after), normal_wishart.log_normaliser(after))

    def changed(slots: _Slots, label: Array, point: Array, sign: float) -> _Slots:
        own = normal_wishart.statistics(point, jnp.full((1, 1), sign), blur)
        new = slots_of(jax.tree.map(lambda whole, part: whole[label] + part, slots.seen, own))
        return jax.tree.map(lambda part: part[0], new)

    def put(slots: _Slots, label: Array, one: _Slots) -> _Slots:
        return jax.tree.map(lambda whole, part: whole.at[label].set(part), slots, one)

    def update(turn: Array, carry: tuple[jax.Array, _Slots]) -> tuple[Array, _Slots]:
        labels, slots = carry
        row = ((uniform[-1, 0] * rows).astype(int) + turn) % rows
        point, old = points[row][None], labels[row]
        stayed = jax.tree.map(lambda whole: whole[old], slots)
        slots = put(slots, old, changed(slots, old, point, -1.0))
        fits = slots.shapes.student_log_density(point, slots.dof)[0]
        weights = partition.next_weights(slots.seen.size, hypers.concentration, target.limit)
        prior = jnp.log(weights)
        if target.known is not None:
            others = class_counts(target, labels.at[row].set(-1))
            prior += classes.log_marginal(others + jnp.asarray(target.known)[row])
            prior -= classes.log_marginal(others)
        new = choose(fits + prior, uniform[turn, :1])[0]
        moved = changed(slots, new, point, 1.0)
        errors = slots.log_normaliser + fits
        log_ratio = (moved.log_normaliser - errors[new]) - (stayed.log_normaliser - errors[old])
        accepted = jnp.log(uniform[turn, 1]) < log_ratio
        label, one = jax.tree.map(
            lambda a, b: jnp.where(accepted, a, b), (new, moved), (old, stayed)
        )
        return labels.at[row].set(label), put(slots, label, one)

    start = (jnp.asarray(state.labels), slots_of(cluster_statistics(target, state)))
    labels, _ = jax.lax.fori_loop(0, jnp.minimum(rows, MAX_ROWS), update, start)
    return state._replace(labels=labels)
