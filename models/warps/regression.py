"""What every warp is conditioned on."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from wmm.models.arrays import Array
from wmm.models.kernels import Kernel


class Regression(NamedTuple):
    """y_n = f(x_n) + ε_n, with f ~ GP(0, k) in each column and ε_n ~ N(0, σ²/λ_n I)."""

    kernel: Kernel
    noise: Array  # σ²
    points: Array  # (rows, latent)
    outputs: Array  # (rows, columns), zero in padding
    mask: Array  # (rows,): one for a row that counts, and zero for padding
    precisions: Array | None = None  # (rows,): λ, or None if all are one

    @property
    def variances(self) -> Array:
        """σ²/λ: (rows,)."""
        return self.noise / (
            jnp.ones(len(self.mask)) if self.precisions is None else self.precisions
        )

    def gradient(
        self, kernel: Kernel, variances: Array, points: Array, outputs: Array
    ) -> "Regression":
        """Derivatives by these four, in the regression's own form."""
        by_logs = variances * self.variances
        precisions = jax.tree.map(lambda own: -by_logs / own, self.precisions)
        by_noise = by_logs.sum() / self.noise
        return Regression(kernel, by_noise, points, outputs, jnp.zeros_like(self.mask), precisions)


def scale_gradient(gradient: Regression, cotangent: Array) -> tuple[None, Regression]:
    """The backward rule of a warp's log likelihood, whose forward rule has kept its gradient."""
    return None, jax.tree.map(lambda part: cotangent * part, gradient)
