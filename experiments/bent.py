"""Curved clusters whose density is known exactly.

Flat Gaussians lie side by side, one unit apart. Each thin coordinate is then shifted by a wave in
the long ones, and the whole is rotated. Neither step changes volume, so undoing both gives the
density.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import logsumexp
from scipy.stats import multivariate_normal, ortho_group


class Case(NamedTuple):
    """The sizes of a mixture."""

    columns: int
    clusters: int
    own: int  # each cluster's dimension

    @property
    def name(self) -> str:
        """Such as ``6x3x2``."""
        return "x".join(map(str, self))


class BentMixture(NamedTuple):
    """Equally likely Gaussians, bent and rotated together."""

    means: np.ndarray  # (clusters, columns)
    widths: np.ndarray  # (columns,)
    frequencies: np.ndarray  # (own, columns − own)
    phases: np.ndarray  # (columns − own,)
    rotation: np.ndarray  # (columns, columns)

    @classmethod
    def random(cls, case: Case, rng: np.random.Generator, thickness: float = 0.08) -> Self:
        """A mixture whose thin coordinates have the standard deviation `thickness`."""
        columns, clusters, own = case
        thin = columns - own
        along = 0.4 * rng.standard_normal((clusters, own))
        means = np.hstack([along, np.outer(range(clusters), np.eye(thin)[0])])
        signs = np.sign(rng.standard_normal((own, thin)))
        return cls(
            means,
            np.repeat([1.0, thickness], [own, thin]),
            rng.normal(1.2 * signs / np.sqrt(own), 0.2),
            2 * np.pi * rng.random(thin),
            ortho_group.rvs(columns, random_state=rng),
        )

    def sample(self, rows: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A (rows, columns) table and its labels."""
        labels = rng.choice(len(self.means), rows)
        flat = rng.normal(self.means[labels], self.widths)
        return (flat + self._shift(flat)) @ self.rotation, labels

    def log_density(self, table: np.ndarray) -> np.ndarray:
        """The true log density of each row."""
        bent = table @ self.rotation.T
        flat = bent - self._shift(bent)
        terms = [multivariate_normal(mean, self.widths**2).logpdf(flat) for mean in self.means]
        return logsumexp(terms, axis=0, b=1 / len(terms))

    def _shift(self, points: np.ndarray) -> np.ndarray:
        own = len(self.frequencies)
        return np.pad(np.sin(points[:, :own] @ self.frequencies + self.phases), [(0, 0), (own, 0)])
