"""Hamiltonian Monte Carlo (Neal, 2011, "MCMC using Hamiltonian dynamics") on any log density."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree

from wmm.models.arrays import Array

Tree = TypeVar("Tree")

DIVERGENCE = 1000.0  # nats of energy error, as in NumPyro and Stan


class HMCInfo(NamedTuple):
    """What one transition did."""

    log_joint: Array  # at the position returned
    acceptance: Array
    diverged: Array


def transition(
    key: Array,
    log_density: Callable[[Tree], Array],
    position: Tree,
    displacement: Callable[[Tree], Tree],
    step_size: Array | float,
    steps: Array | int,
) -> tuple[Tree, HMCInfo]:
    """One leapfrog trajectory and its Metropolis test.

    `displacement` multiplies by a square root of the inverse mass matrix, so the trajectory runs in
    whitened coordinates.

    The gradient at the start is taken by the loop's first turn. NumPyro's integrator takes it
    outside the loop, which compiles the whole model twice.
    """
    flat, unflatten = ravel_pytree(position)

    def moved(white: Array) -> Tree:
        return jax.tree.map(jnp.add, position, displacement(unflatten(jnp.asarray(white))))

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
    info = HMCInfo(jnp.where(accepted, last, first), acceptance, error > DIVERGENCE)
    return moved(jnp.where(accepted, white, 0)), info
