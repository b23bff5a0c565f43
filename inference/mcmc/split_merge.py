"""A Metropolis move that splits one cluster in two or merges two, leaving the points in place.

It follows Jain and Neal (2004), but launches its proposal by EM and not by restricted Gibbs scans.
"""

from typing import Protocol

import jax
import jax.numpy as jnp

from wmm.models.arrays import Array

LAUNCH_STEPS = 4


class PartitionDensity(Protocol):
    """A log density on partitions: a prior on the clusters' sizes, and a term for each cluster."""

    @property
    def points(self) -> Array:
        """Where the rows lie, which guides the proposal: (rows, latent)."""

    def log_prior(self, sizes: Array) -> Array:
        """Of clusters of these sizes, among which zeros are ignored."""

    def log_marginal(self, membership: Array) -> Array:
        """The term of each cluster of (rows, clusters) memberships."""

    def log_fits(self, membership: Array) -> Array:
        """How well each row suits each of the same, which guides the proposal too."""


def transition(
    key: Array, density: PartitionDensity, labels: Array, mask: Array, slots: Array
) -> tuple[Array, Array]:
    """Pick two real rows; propose to part them if they share a cluster, and to join them if not.

    Returns the new labels, which are among the `slots`, and whether the proposal was accepted.
    """
    uniform = jax.random.uniform(key, (len(labels) + 3,))
    rows = mask.sum().astype(int)
    first = (uniform[0] * rows).astype(int)
    second = (first + 1 + (uniform[1] * (rows - 1)).astype(int)) % rows
    splitting = labels[first] == labels[second]
    members = mask * ((labels == labels[first]) | (labels == labels[second]))

    odds = _launch(density, members, first, second)
    leaves = jnp.where(splitting, uniform[3:] < jax.nn.sigmoid(odds), labels == labels[second])
    log_proposal = members @ jax.nn.log_sigmoid(jnp.where(leaves, odds, -odds))

    counts = jnp.asarray(mask) @ (labels[:, None] == slots)
    destination = jnp.where(splitting, jnp.argmin(counts), labels[second])
    parts = members[:, None] * jnp.column_stack([~leaves, leaves, jnp.ones_like(leaves)])
    sizes = parts.sum(0)
    apart = counts.at[labels[first]].set(sizes[0]).at[destination].set(sizes[1])
    together = apart.at[labels[first]].set(sizes[2]).at[destination].set(0)
    priors = jax.vmap(density.log_prior)(jnp.stack([apart, together]))
    marginals = density.log_marginal(parts)
    for_split = marginals @ jnp.array([1.0, 1.0, -1.0]) + priors[0] - priors[1] - log_proposal

    has_room = counts.min() == 0
    log_ratio = jnp.where(splitting, jnp.where(has_room, for_split, -jnp.inf), -for_split)
    accepted = jnp.log(uniform[2]) < log_ratio
    new_label = jnp.where(splitting, destination, labels[first])
    return jnp.where(accepted & leaves & (members > 0), new_label, labels), accepted


def _launch(density: PartitionDensity, members: Array, first: Array, second: Array) -> Array:
    """Each row's log odds of going with the second anchor, from a few steps of two-part EM.

    It must not look at how the members are now divided: a merge is judged by how likely this same
    proposal would be to undo it.
    """
    points, row = density.points, jnp.arange(len(members))

    def anchored(odds: Array) -> Array:
        return jnp.where(row == first, -1e3, jnp.where(row == second, 1e3, odds))

    def refine(_: Array, odds: Array) -> Array:
        shares = members[:, None] * jax.nn.sigmoid(jnp.column_stack([-odds, odds]))
        scores = jnp.log(shares.sum(0)) + density.log_fits(shares)
        return anchored(jnp.clip(scores[:, 1] - scores[:, 0], -12, 12))

    nearer = ((points - points[first]) ** 2 - (points - points[second]) ** 2).sum(1)
    return jax.lax.fori_loop(0, LAUNCH_STEPS, refine, anchored(12 * jnp.sign(nearer)))
