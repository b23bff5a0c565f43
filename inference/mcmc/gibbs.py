"""Blocked Gibbs updates of the assignments (Ishwaran and James, 2001).

The weights and components are drawn afresh, and given those all rows are assigned at once.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from wmm.models.arrays import Array
from wmm.models.joint import Target, class_counts
from wmm.models.latent import classes, normal_wishart
from wmm.models.latent.normal_wishart import Ellipsoids, Statistics
from wmm.models.linalg import inverse_root
from wmm.models.priors import Hypers

ATTEMPTS = 12  # at a gamma draw; each succeeds 95 times in 100, so all fail twice in 10¹⁶


class Mixture(NamedTuple):
    """One draw of π, μ and R, and of each component's class if any labels are known."""

    log_weights: Array  # (components,)
    components: Ellipsoids
    affinity: Array | None = None  # (rows, components): log p(a row's known label | component)

    def log_terms(self, points: Array) -> Array:
        """log π_c N(x_n; μ_c, R_c⁻¹): (rows, components)."""
        return self.log_weights + self.components.normal_log_density(points)


def choose(log_weights: Array, uniform: Array) -> Array:
    """One index for each row of (n, options) log weights, by inverting its distribution."""
    weights = jnp.exp(log_weights - log_weights.max(-1, keepdims=True))
    options = weights.shape[-1]
    # On a CPU, a product with a triangle of ones is several times quicker than `cumsum`.
    running = weights @ jnp.triu(jnp.ones((options, options)))
    return (running[..., :-1] <= uniform[:, None] * running[..., -1:]).sum(-1)


def log_gamma_draws(key: Array, shapes: Array) -> Array:
    """The logs of Gamma(shape) draws, by Marsaglia and Tsang's rejection, with no loop.

    `jax.random.loggamma` loops over the shapes, and takes twice as long to compile.
    """
    # A draw for shape + 1, times U^(1/shape), is one for the shape itself, however small.
    scale = shapes + 2 / 3
    uniform = 1 - jax.random.uniform(key, (2 * ATTEMPTS + 1, len(shapes)))
    normal = jnp.sqrt(2) * jax.lax.erf_inv(2 * uniform[:ATTEMPTS] - 1)
    log_cube = 3 * jnp.log(1 + normal / jnp.sqrt(9 * scale))
    level = 0.5 * normal**2 + scale * (1 - jnp.exp(log_cube) + log_cube)
    first = (jnp.log(uniform[ATTEMPTS:-1]) < level).argmax(0)
    accepted = jnp.take_along_axis(log_cube, first[None], 0)[0]
    return jnp.log(scale) + accepted + jnp.log(uniform[-1]) / shapes


def draw_mixture(key: Array, target: Target, hypers: Hypers, seen: Statistics) -> Mixture:
    """Draw π, μ and R given the partition.

    Under the Dirichlet process, (π₁ … π_K, rest) ~ Dirichlet(n₁ … n_K, η), and the rest is broken
    into sticks for the empty slots. Unlike the update of labelled sticks, this holds whatever
    labels the clusters carry. Under a limit k, each n_c gains η/k at the expense of the rest, whose
    sticks are those of the k − K unused components, whether or not there are slots for them all.
    """
    slots, latent = seen.total.shape
    after = normal_wishart.posterior(hypers.component, seen)
    empty = seen.size == 0
    of_weights = jnp.maximum(seen.size, 1) + hypers.concentration / target.limit
    # The prior weight of the unused components, before any stick is broken and after each.
    used = (~empty).sum() + jnp.append(0, jnp.cumsum(empty))
    of_rests = jnp.maximum(hypers.concentration * (1 - used / target.limit), 1e-30)
    of_diagonals = 0.5 * (after.dof[:, None] - jnp.arange(latent)[::-1])
    shapes = jnp.concatenate([of_weights, of_rests, of_diagonals.ravel()])
    gamma_key, normal_key = jax.random.split(key)
    own, rests, gammas = jnp.split(log_gamma_draws(gamma_key, shapes), [slots, 2 * slots + 1])
    normals = jax.random.normal(normal_key, (slots, latent + 1, latent))

    log_kept = jnp.where(empty, jax.nn.log_sigmoid(rests[1:] - own), 0)
    is_last = jnp.cumsum(empty) == empty.sum()
    log_taken = jnp.where(is_last, 0, jax.nn.log_sigmoid(own - rests[1:]))
    sticks = rests[0] + jnp.append(0, jnp.cumsum(log_kept[:-1])) + log_taken
    log_weights = jnp.where(empty, sticks, own)
    log_weights = jnp.where(target.slots < target.limit, log_weights, -jnp.inf)

    # Bartlett's decomposition, in its upper triangular form.
    diagonals = jnp.sqrt(2) * jnp.exp(0.5 * gammas.reshape(slots, latent))
    bartlett = jnp.triu(normals[:, 1:], 1) + jnp.maximum(diagonals, 1e-8)[:, None] * jnp.eye(latent)
    root = inverse_root(after.scatter) @ bartlett
    offsets = normals[:, 0] / jnp.sqrt(after.mean_precision)[:, None]
    mean = Ellipsoids(after.mean, root).scatter(jnp.arange(slots), offsets)
    return Mixture(jax.nn.log_softmax(log_weights), Ellipsoids(mean, root))


def draw_classes(key: Array, target: Target, labels: Array, mixture: Mixture) -> Mixture:
    """`mixture` with a class drawn for each component, given the labelled rows in it."""
    if target.known is None:
        return mixture
    evidence = classes.log_likelihoods(class_counts(target, labels))
    drawn = choose(evidence, jax.random.uniform(key, target.slots.shape))
    return mixture._replace(affinity=classes.log_likelihoods(jnp.asarray(target.known))[:, drawn])


def assign(key: Array, mixture: Mixture, points: Array, blur: Array) -> Array:
    """Draw each row's label given its point, blurred as in `normal_wishart.statistics`."""
    terms = mixture.log_terms(points) - 0.5 * (mixture.components.root**2).sum(2) @ blur
    if mixture.affinity is not None:
        terms += mixture.affinity
    return choose(terms, jax.random.uniform(key, (len(points),)))
