"""Known labels. Each component has one class, uniform a priori, which its labelled rows share.

`known` is (rows, classes), with a one at each labelled row's class.
"""

import jax.numpy as jnp
from jax.nn import logsumexp

from wmm.models.arrays import Array

# −log of the odds that a label is wrong. It outweighs the price of a component, so two classes
# share one only where the table gives no way to part them.
MISMATCH = 14.0


def log_likelihoods(counts: Array) -> Array:
    """log p(labels | each class), up to a constant, from (..., classes) counts of labels."""
    return -MISMATCH * (counts.sum(-1, keepdims=True) - counts)


def log_marginal(counts: Array) -> Array:
    """log p(a component's labels), with its class summed out. Zero if it has none."""
    return logsumexp(log_likelihoods(counts), axis=-1) - jnp.log(counts.shape[-1])
