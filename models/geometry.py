"""How a warp stretches the latent space (Tosi, Hauberg, Vellido and Lawrence).

A step dx in the latent space has squared length dxᵀ JᵀJ dx among the columns. Under a Gaussian
process J is Gaussian, and the expected metric is G = E[J]ᵀ E[J] + D Cov(J).
"""

from typing import NamedTuple

import numpy as np

from wmm.models.arrays import Array
from wmm.models.warps.posterior import WarpPosterior


class Metric(NamedTuple):
    """The two parts of G, each (n, latent, latent)."""

    mean: Array  # E[J]ᵀ E[J]
    covariance: Array  # Cov(J), summed over the columns


def expected_metric(warp: WarpPosterior, column_scale: Array, points: Array) -> Metric:
    """G at (n, latent) points, where column d is ``column_scale[d]`` times the warp's output."""
    slopes = warp.jacobian(points) * column_scale
    return Metric(slopes @ slopes.mT, (column_scale**2).sum() * warp.jacobian_covariance(points))


def volume(metric: np.ndarray) -> np.ndarray:
    """√det G for (..., latent, latent) metrics. Not for compiled code: it calls LAPACK."""
    return np.sqrt(np.linalg.eigvalsh(metric).clip(0)).prod(-1)


def magnification(slopes: np.ndarray) -> np.ndarray:
    """√det JᵀJ for a known warp, given Jᵀ as (..., latent, columns)."""
    return volume(slopes @ slopes.mT)
