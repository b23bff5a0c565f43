"""Smooth functions from rows to latent points: back constraints, and NeuroScale's networks.

Each is x = (h(y), y, 1) A. The hidden units h are tanh(y V + b), or Gaussian RBFs around chosen
rows. The linear term sends a row that is far from the data far from the map's points.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from wmm.models.arrays import Array

SLACK = 1.25  # how many times the usual stretch costs nothing


class Hidden(NamedTuple):
    """A layer of hidden units. RBFs have centres `weights` and a `width`, and no `offsets`."""

    weights: Array  # (units, columns)
    offsets: Array | None = None  # (units,)
    width: Array | None = None

    def features(self, rows: Array) -> Array:
        """(h(y), y, 1) for (n, columns) rows: (n, units + columns + 1)."""
        if self.width is None:
            assert self.offsets is not None
            units = jnp.tanh(rows @ self.weights.T + self.offsets)
        else:
            units = jnp.exp(-0.5 * squared_distances(rows, self.weights) / self.width**2)
        return jnp.column_stack([units, rows, jnp.ones(len(rows))])


class Network(NamedTuple):
    """The hidden layer and A."""

    hidden: Hidden
    outer: Array  # (units + columns + 1, latent)

    def at(self, rows: Array) -> Array:
        """The latent points of (n, columns) rows with no missing cell."""
        return self.hidden.features(rows) @ self.outer

    def then(self, matrix: Array, shift: Array | float = 0.0) -> "Network":
        """The network whose points are (x − shift) · matrix."""
        is_constant = np.arange(len(self.outer))[:, None] == len(self.outer) - 1
        return self._replace(outer=(self.outer - is_constant * shift) @ matrix)


def squared_distances(left: Array, right: Array) -> Array:
    """|y − y'|² between (m, columns) and (n, columns) rows, by a matrix product: (m, n)."""
    return jnp.maximum((left**2).sum(1)[:, None] + (right**2).sum(1) - 2 * left @ right.T, 0)


class Neighbours(NamedTuple):
    """Each row's nearest rows in the table."""

    indices: Array  # (rows, neighbours); a padding row's are itself
    distances: Array  # (rows, neighbours)


def tearing(points: Array, neighbours: Neighbours) -> Array:
    """Σ (δ − `SLACK` d)₊² over neighbours that are d apart in the table and δ apart on the map.

    The map is first scaled so that Σ δ = Σ d, so the result is in the table's squared units.
    """
    lengths = jnp.sqrt(((points[:, None] - points[neighbours.indices]) ** 2).sum(2) + 1e-30)
    lengths *= neighbours.distances.sum() / lengths.sum()
    return (jnp.maximum(lengths - SLACK * neighbours.distances, 0) ** 2).sum()


def stress(points: Array, distances: Array, weights: Array) -> Array:
    """Σ w (d − δ)² over the pairs of (rows, latent) points, given (rows, rows) d and w."""
    lengths = jnp.sqrt(squared_distances(points, points) + 1e-12)
    return (weights * (distances - lengths) ** 2).sum()
