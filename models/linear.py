"""Probabilistic PCA: x ~ N(0, I) and y ~ N(μ + x W, σ² I), with NaN for a missing cell.

All of it is in closed form, so it is plain NumPy and nothing waits for a compiler.
"""

from typing import NamedTuple

import numpy as np

from wmm.models.arrays import Array


class Beliefs(NamedTuple):
    """What each row's seen cells say."""

    log_density: np.ndarray  # (rows,), of those cells
    mean: np.ndarray  # (rows, latent), of x
    covariance: np.ndarray  # (rows, latent, latent)


class Factors(NamedTuple):
    """μ, W and σ²."""

    mean: np.ndarray  # (columns,)
    loadings: np.ndarray  # (latent, columns)
    noise: float

    def given(self, rows: np.ndarray) -> Beliefs:
        """x | y has precision I + W_o W_oᵀ/σ², where o is the row's seen columns."""
        seen, latent = ~np.isnan(rows), len(self.loadings)
        offsets = np.where(seen, rows - self.mean, 0)
        patterns = seen[:1] if seen.all() else seen
        outer = (self.loadings[:, None] * self.loadings).reshape(latent**2, -1)
        precision = np.eye(latent) + (patterns @ outer.T).reshape(-1, latent, latent) / self.noise
        covariance = np.broadcast_to(np.linalg.inv(precision), (len(rows), latent, latent))
        mean = np.einsum("nqr,nr->nq", covariance, offsets @ self.loadings.T) / self.noise
        errors = ((offsets - seen * (mean @ self.loadings)) ** 2).sum(1)
        volume = seen.sum(1) * np.log(2 * np.pi * self.noise) + np.linalg.slogdet(precision)[1]
        return Beliefs(-0.5 * (volume + errors / self.noise + (mean**2).sum(1)), mean, covariance)

    def at(self, points: Array) -> np.ndarray:
        """The expected rows at (..., latent) points."""
        return self.mean + np.asarray(points) @ self.loadings

    def fill(self, rows: np.ndarray) -> np.ndarray:
        """The rows with each missing cell at its expected value."""
        missing = np.isnan(rows)
        return np.where(missing, self.at(self.given(rows).mean), rows) if missing.any() else rows
