"""Priority sampling: from rounds of weighted proposals to draws that seldom repeat.

Duffield, Lund and Thorup (2007) keep the proposals with the highest weight / uniform. With τ the
highest priority that was dropped, max(weight, τ) is an unbiased weight for each that is kept. Once
τ passes every weight, this is rejection sampling.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

MIN_EFFECTIVE_SHARE = 0.95  # of the kept proposals, at which their weights count as even


class Sieve(NamedTuple):
    """The proposals of highest priority so far."""

    kept: np.ndarray  # (size, columns)
    log_weights: np.ndarray  # (size,)
    log_priorities: np.ndarray  # (size,)
    log_threshold: float  # log τ

    @classmethod
    def empty(cls, size: int, columns: int) -> "Sieve":
        """Before any proposal."""
        nothing = np.full(size, -np.inf)
        return cls(np.full((size, columns), np.nan), nothing, nothing, -np.inf)

    def offered(self, proposals: np.ndarray, log_weights: np.ndarray, luck: np.ndarray) -> "Sieve":
        """After (n, columns) more proposals, each with a standard exponential draw of `luck`."""
        priorities = np.append(self.log_priorities, log_weights + luck)
        best, dropped = np.split(np.argsort(-priorities), [len(self.kept)])
        return Sieve(
            np.vstack([self.kept, proposals])[best],
            np.append(self.log_weights, log_weights)[best],
            priorities[best],
            max(self.log_threshold, priorities[dropped[0]]),
        )

    def is_even(self) -> bool:
        """Whether it is full, and few of its draws would repeat."""
        if np.isneginf(self.log_weights).any():
            return False
        return bool(1 / (self._shares() ** 2).sum() >= MIN_EFFECTIVE_SHARE * len(self.kept))

    def draws(self, rng: np.random.Generator) -> np.ndarray:
        """Equally weighted draws in random order, by systematic resampling: (size, columns)."""
        chances = (rng.permutation(len(self.kept)) + rng.random()) / len(self.kept)
        return self.kept[np.searchsorted(self._shares().cumsum()[:-1], chances)]

    def _shares(self) -> np.ndarray:
        return softmax(np.maximum(self.log_weights, self.log_threshold))
