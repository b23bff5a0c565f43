"""The prior on partitions: a Dirichlet process, or its finite form under a limit on clusters.

With a limit of k clusters the weights are Dirichlet(η/k, …, η/k). One set of formulas serves both,
because the share η/k is zero when k is infinite.
"""

import jax.numpy as jnp
from jax.scipy.special import gammaln
from jax.typing import ArrayLike

from wmm.models.arrays import Array


def stick_parameters(concentration: Array, limit: ArrayLike, sticks: int) -> tuple[Array, Array]:
    """α and β of v_c ~ Beta(α, β) for c = 1 … sticks; Beta(1, η) without a limit."""
    share = concentration / limit
    return jnp.full(sticks, 1 + share), concentration - share * jnp.arange(1, sticks + 1)


def break_sticks(fractions: Array) -> Array:
    """π_c = v_c Π_{j<c} (1 − v_j), with what is left as one more weight."""
    left = jnp.concatenate([jnp.ones(1), jnp.cumprod(1 - fractions)])
    return jnp.append(fractions, 1.0) * left


def log_probability(counts: Array, concentration: Array, limit: ArrayLike) -> Array:
    """log p(partition) for clusters of sizes `counts`, among which zeros are ignored."""
    share, occupied = concentration / limit, counts > 0
    order = jnp.arange(len(counts))
    openings = jnp.where(order < occupied.sum(), concentration * (1 - order / limit), 1.0)
    seatings = gammaln(jnp.maximum(counts, 1) + share) - gammaln(1 + share)
    normaliser = gammaln(concentration + counts.sum()) - gammaln(concentration)
    return jnp.log(jnp.maximum(openings, 0)).sum() + seatings.sum() - normaliser


def next_weights(counts: Array, concentration: Array, limit: ArrayLike) -> Array:
    """P(the next row joins each cluster); the first empty one stands for any new cluster."""
    occupied = counts > 0
    fresh = concentration * (1 - occupied.sum() / limit) * (jnp.cumsum(~occupied) == 1)
    weights = jnp.where(occupied, counts + concentration / limit, fresh)
    return weights / weights.sum()
