"""Gaussian noise."""

from typing import NamedTuple

import jax.numpy as jnp

from wmm.models.arrays import Array


class GaussianNoise(NamedTuple):
    """ε_n ~ N(0, σ² I). It meets `model.Likelihood`, and its rows have no precisions."""

    def initial(self, rows: int) -> None:
        return None

    def sample(self, rows: int) -> None:
        return None

    def quantile(self, share: float) -> float:
        return 1.0

    def log_density(self, precisions: None, mask: Array) -> Array:
        return jnp.zeros(())

    def entropy(self, precisions: None, mask: Array, columns: int) -> Array:
        return jnp.zeros(())


def noise_log_density(squared_error: Array, variance: Array, columns: Array | int) -> Array:
    """log N(y; mean, variance · I) given |y − mean|²."""
    return -0.5 * (squared_error / variance + columns * jnp.log(2 * jnp.pi * variance))
