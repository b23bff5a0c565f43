"""Hamiltonian Monte Carlo on the latent points and hyperparameters, given the partition."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree

from wmm.inference.mcmc.mass_matrix import Metric
from wmm.models.arrays import Array
from wmm.models.joint import Position, State, Target, conditional_log_density

DIVERGENCE = 1000.0  # nats of energy error, as in NumPyro and Stan


class HamiltonianInfo(NamedTuple):
    """What one transition did."""

    log_joint: Array  # at the state returned
    acceptance: Array
    diverged: Array


def transition(
    key: Array, target: Target, state: State, metric: Metric, step_size: Array, steps: Array
) -> tuple[State, HamiltonianInfo]:
    """One leapfrog trajectory and its Metropolis test, in the coordinates that `metric` whitens.

    The gradient at the start is taken by the loop's first turn. NumPyro's integrator takes it
    outside the loop, which compiles the whole model twice.
    """
    log_density = conditional_log_density(target, state)
    if metric.latent is not None:
        metric = metric._replace(latent=metric.latent.following(state.labels, target.slots))
    flat, unflatten = ravel_pytree(state.position)

    def moved(white: Array) -> Position:
        return jax.tree.map(
            jnp.add, state.position, metric.displacement(unflatten(jnp.asarray(white)))
        )

    def leap(turn: Array, carry: tuple[Array, ...]) -> tuple[Array, ...]:
        white, momentum, first, _ = carry
        white += jnp.where(turn > 0, step_size, 0) * momentum
        value, gradient = jax.value_and_grad(lambda at: log_density(moved(at)))(white)
        momentum += jnp.where((turn == 0) | (turn == steps), 0.5, 1) * step_size * gradient
        return white, momentum, jnp.where(turn == 0, value, first), value

    noise = jax.random.normal(key, (len(flat) + 1,))
    initial, uniform = noise[1:], jax.scipy.special.ndtr(noise[0])
    start = (jnp.zeros_like(flat), initial, jnp.zeros(()), jnp.zeros(()))
    white, momentum, first, last = jax.lax.fori_loop(0, steps + 1, leap, start)
    error = first - last + 0.5 * (momentum @ momentum - initial @ initial)
    error = jnp.where(jnp.isfinite(error), error, jnp.inf)
    acceptance = jnp.minimum(1, jnp.exp(-error))
    accepted = uniform < acceptance
    info = HamiltonianInfo(jnp.where(accepted, last, first), acceptance, error > DIVERGENCE)
    return state._replace(position=moved(jnp.where(accepted, white, 0))), info
