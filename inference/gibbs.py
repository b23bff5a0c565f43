"""Gibbs updates of all the assignments at once, given freshly drawn weights and components."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.linalg import solve_triangular

from wmm.models import normal_wishart
from wmm.models.joint import Target
from wmm.models.linalg import inverse_root
from wmm.models.normal_wishart import Ellipsoids, Statistics
from wmm.models.priors import Hypers


class Mixture(NamedTuple):
    """One draw of π, μ and R."""

    log_weights: Array  # (components,)
    components: Ellipsoids

    def log_terms(self, points: Array) -> Array:
        """log π_c N(x_n; μ_c, R_c⁻¹): (rows, components)."""
        return self.log_weights + self.components.normal_log_density(points)

    def scatter(self, chosen: Array, noise: Array) -> Array:
        """Points of the `chosen` components, from (n, latent) standard normal noise."""
        return self.components.mean[chosen] + unwhiten(self.components.root[chosen], noise)


def unwhiten(root: Array, noise: Array) -> Array:
    """U⁻ᵀ ε for upper triangular U, which has precision U Uᵀ."""
    return solve_triangular(root, noise[..., None], lower=False, trans=1)[..., 0]


def choose(log_weights: Array, uniform: Array) -> Array:
    """One index for each row of (n, options) log weights, by inverting its distribution."""
    weights = jnp.exp(log_weights - log_weights.max(-1, keepdims=True))
    options = weights.shape[-1]
    # On a CPU, a product with a triangle of ones is several times quicker than `cumsum`.
    running = weights @ jnp.triu(jnp.ones((options, options)))
    return (running[..., :-1] <= uniform[:, None] * running[..., -1:]).sum(-1)


def draw_mixture(key: Array, target: Target, hypers: Hypers, seen: Statistics) -> Mixture:
    """Draw π, μ and R given the partition.

    Under the Dirichlet process, (π₁ … π_K, rest) ~ Dirichlet(n₁ … n_K, η), and the rest is broken
    into sticks for the empty slots. Unlike the update of labelled sticks, this holds whatever
    labels the clusters carry. Under a limit k, the weights are Dirichlet(n_c + η/k).
    """
    slots, latent = seen.total.shape
    after = normal_wishart.posterior(hypers.component, seen)
    unlimited, empty = jnp.isinf(target.limit), seen.count == 0
    # A Gamma(1) draw is exponential, which is what an empty slot's stick needs.
    of_weights = jnp.where(unlimited & empty, 1, seen.count + hypers.concentration / target.limit)
    of_diagonals = 0.5 * (after.dof[:, None] - jnp.arange(latent)[::-1])
    shapes = jnp.concatenate([of_weights, hypers.concentration[None], of_diagonals.ravel()])
    gamma_key, normal_key = jax.random.split(key)
    gammas = jax.random.loggamma(gamma_key, shapes)
    normals = jax.random.normal(normal_key, (slots, latent + 1, latent))

    log_kept = jnp.where(empty, -jnp.exp(gammas[:slots]) / hypers.concentration, 0)
    is_last = jnp.cumsum(empty) == empty.sum()
    log_taken = jnp.where(is_last, 0, jnp.log(-jnp.expm1(log_kept)))
    sticks = gammas[slots] + jnp.cumsum(log_kept) - log_kept + log_taken
    log_weights = jnp.where(unlimited & empty, sticks, gammas[:slots])
    log_weights = jnp.where(target.slots < target.limit, log_weights, -jnp.inf)

    # Bartlett's decomposition, in its upper triangular form.
    diagonals = jnp.sqrt(2) * jnp.exp(0.5 * gammas[slots + 1 :].reshape(slots, latent))
    bartlett = jnp.triu(normals[:, 1:], 1) + jnp.maximum(diagonals, 1e-8)[:, None] * jnp.eye(latent)
    root = inverse_root(after.scatter) @ bartlett
    mean = after.mean + unwhiten(root, normals[:, 0]) / jnp.sqrt(after.mean_precision)[:, None]
    return Mixture(jax.nn.log_softmax(log_weights), Ellipsoids(mean, root))


def assign(key: Array, mixture: Mixture, points: Array, blur: Array) -> Array:
    """Draw each row's label given its point, blurred as in `normal_wishart.statistics`."""
    blurring = 0.5 * (mixture.components.root**2).sum(2) @ blur
    return choose(mixture.log_terms(points) - blurring, jax.random.uniform(key, (len(points),)))
