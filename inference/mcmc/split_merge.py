"""A Metropolis move that splits one cluster in two or merges two, leaving the points in place."""

import jax
import jax.numpy as jnp

from wmm.models.arrays import Array
from wmm.models.joint import State, Target, mixture_points
from wmm.models.latent import classes, normal_wishart, partition
from wmm.models.priors import Hypers

LAUNCH_STEPS = 4


def transition(key: Array, target: Target, hypers: Hypers, state: State) -> tuple[State, Array]:
    """Pick two rows; propose to part them if they share a cluster, and to join them if not.

    Returns the new state and whether the proposal was accepted.
    """
    points, blur = mixture_points(target, state.position)
    labels, mask = state.labels, jnp.asarray(target.mask)
    uniform = jax.random.uniform(key, (len(labels) + 3,))
    rows = mask.sum().astype(int)
    first = (uniform[0] * rows).astype(int)
    second = (first + 1 + (uniform[1] * (rows - 1)).astype(int)) % rows
    splitting = labels[first] == labels[second]
    members = mask * ((labels == labels[first]) | (labels == labels[second]))

    odds = _launch(hypers, points, blur, members, first, second)
    leaves = jnp.where(splitting, uniform[3:] < jax.nn.sigmoid(odds), labels == labels[second])
    log_proposal = members @ jax.nn.log_sigmoid(jnp.where(leaves, odds, -odds))

    counts = mask @ (labels[:, None] == target.slots)
    destination = jnp.where(splitting, jnp.argmin(counts), labels[second])
    parts = members[:, None] * jnp.column_stack([~leaves, leaves, jnp.ones_like(leaves)])
    seen = normal_wishart.statistics(points, parts, blur)
    apart = counts.at[labels[first]].set(seen.size[0]).at[destination].set(seen.size[1])
    together = apart.at[labels[first]].set(seen.size[2]).at[destination].set(0)
    priors = jax.vmap(partition.log_probability, (0, None, None))(
        jnp.stack([apart, together]), hypers.concentration, target.limit
    )
    marginals = normal_wishart.log_marginal(hypers.component, seen)
    if target.known is not None:
        marginals += classes.log_marginal(parts.T @ target.known)
    for_split = marginals @ jnp.array([1.0, 1.0, -1.0]) + priors[0] - priors[1] - log_proposal

    has_room = (counts > 0).sum() < jnp.minimum(target.limit, len(counts))
    log_ratio = jnp.where(splitting, jnp.where(has_room, for_split, -jnp.inf), -for_split)
    accepted = jnp.log(uniform[2]) < log_ratio
    new_label = jnp.where(splitting, destination, labels[first])
    labels = jnp.where(accepted & leaves & (members > 0), new_label, labels)
    return state._replace(labels=labels), accepted


def _launch(
    hypers: Hypers, points: Array, blur: Array, members: Array, first: Array, second: Array
) -> Array:
    """Each row's log odds of going with the second anchor, from a few steps of two-part EM.

    It must not look at how the members are now divided: a merge is judged by how likely this same
    proposal would be to undo it.
    """
    row = jnp.arange(len(points))

    def anchored(odds: Array) -> Array:
        return jnp.where(row == first, -1e3, jnp.where(row == second, 1e3, odds))

    def refine(_: Array, odds: Array) -> Array:
        shares = members[:, None] * jax.nn.sigmoid(jnp.column_stack([-odds, odds]))
        seen = normal_wishart.statistics(points, shares, blur)
        shapes, _ = normal_wishart.predictive(normal_wishart.posterior(hypers.component, seen))
        scores = jnp.log(seen.size) + shapes.normal_log_density(points)
        return anchored(jnp.clip(scores[:, 1] - scores[:, 0], -12, 12))

    nearer = ((points - points[first]) ** 2 - (points - points[second]) ** 2).sum(1)
    return jax.lax.fori_loop(0, LAUNCH_STEPS, refine, anchored(12 * jnp.sign(nearer)))
