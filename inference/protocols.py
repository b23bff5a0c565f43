"""What a fitted model must be able to say of standardised rows, in which NaN is a missing cell.

A row's result never depends on the rows beside it. Models are plain records, so that they can be
saved, and sent to other machines.
"""

from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import logsumexp


class Answer(NamedTuple):
    """What a model says of each row."""

    log_densities: np.ndarray  # (rows, draws); a model that is not sampled has one draw
    probabilities: np.ndarray  # (rows, clusters); a model without clusters has one
    latent: np.ndarray  # (rows, latent)
    stray: np.ndarray | None = None  # (rows,): the probability of being in no cluster

    def log_density(self) -> np.ndarray:
        """The log of each row's mean density over the draws."""
        return logsumexp(self.log_densities, axis=1) - np.log(self.log_densities.shape[1])


class Locator(Protocol):
    """A model that places rows in a latent space."""

    def locate(self, rows: np.ndarray) -> np.ndarray:
        """The latent point of each of the (rows, columns)."""


class Generative(Locator, Protocol):
    """A model that has a normalised density too."""

    def answer(self, rows: np.ndarray) -> Answer:
        """The density of each row's observed cells, its memberships and its latent point."""

    def unlocate(self, latent: np.ndarray) -> np.ndarray:
        """The expected rows at (n, latent) points."""

    def sample(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """New rows and their clusters."""

    def complete(self, rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draws of each row given its observed cells: (rows, count, columns).

        All rows share one set of random numbers.
        """
