"""The latent grid and the warp over it: f(x) = φ(x) W, with W ~ N(0, I)."""

from typing import NamedTuple

import numpy as np

from wmm.models.arrays import Array
from wmm.models.kernels import raw_features
from wmm.models.kernels.rbf import RBF


class Basis(NamedTuple):
    """φ(x) = amplitudes ∘ ψ(x / width), where ψ is the bumps, the point itself and one."""

    centres: np.ndarray  # (bumps, 2)
    width: float
    amplitudes: np.ndarray  # (basis,): the prior deviation of each feature's weight

    def features(self, points: Array) -> Array:
        """φ at (n, 2) points: (n, basis)."""
        return raw_features(RBF(), points / self.width, self.centres / self.width) * self.amplitudes


class Sheet(NamedTuple):
    """A square grid of nodes on [−1, 1]², and the basis at each."""

    nodes: np.ndarray  # (nodes, 2)
    basis: Basis
    features: np.ndarray  # Φ: (nodes, basis)

    def regress(self, counts: np.ndarray, sums: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """The likeliest (basis, outputs) weights: (Φᵀ diag(counts) Φ + σ² I) w = Φᵀ sums.

        Parameters
        ----------
        counts
            How many rows each node saw: (nodes, outputs), or (nodes, 1) if alike for all outputs.
        sums
            The (nodes, outputs) totals of those rows.
        variance
            σ² for each of the (outputs,).
        """
        targets, identity = self.features.T @ sums, np.eye(self.features.shape[1])
        if counts.shape[1] > 1:
            columns = zip(counts.T, variance, targets.T, strict=True)
            solved = [np.linalg.solve(self._gram(c) + v * identity, t) for c, v, t in columns]
            return np.column_stack(solved)
        gram = self._gram(counts[:, 0])
        if not np.ptp(variance):
            return np.linalg.solve(gram + variance[0] * identity, targets)
        values, axes = np.linalg.eigh(gram)
        return axes @ (axes.T @ targets / (np.maximum(values, 0)[:, None] + variance))

    def _gram(self, counts: np.ndarray) -> np.ndarray:
        weighted = self.features * np.sqrt(counts)[:, None]
        return weighted.T @ weighted


def lattice(side: int) -> np.ndarray:
    """The (side², 2) points of a square grid on [−1, 1]², in which the first coordinate is slow."""
    ticks = np.linspace(-1, 1, side)
    return np.stack(np.meshgrid(ticks, ticks, indexing="ij"), axis=-1).reshape(-1, 2)
