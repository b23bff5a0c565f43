"""p-values of log densities against a reference sample, and beyond its end by extreme values."""

from typing import NamedTuple, Self

import numpy as np
from scipy.stats import genpareto

TAIL_SHARE, MIN_IN_TAIL = 0.1, 15  # the rows to which the tail is fitted
RANKED = 5  # ranks give the p-value as long as this many reference rows are lower
MAX_SHAPE = 0.5  # or a few gross outliers in the reference would excuse any other


class Tail(NamedTuple):
    """P(a fresh row's log density is lower): by rank, and past the lowest by a generalised Pareto.

    Pickands's theorem makes that the law of excesses over any high threshold.
    """

    scores: np.ndarray  # rising
    levels: np.ndarray  # the p-value of each
    shape: float
    scale: float

    @classmethod
    def of(cls, reference: np.ndarray) -> Self:
        """From log densities of rows that the model did not see."""
        ordered, count = np.sort(reference), len(reference)
        last = min(count - 1, max(MIN_IN_TAIL, round(TAIL_SHARE * count)))
        excesses = ordered[last] - ordered[:last] + 1e-9
        shape, _, scale = genpareto.fit(excesses, 0.1, floc=0, scale=np.median(excesses))
        if shape < 0:  # which would call some rows impossible
            shape, scale = 0.0, excesses.mean()
        shape, first = min(shape, MAX_SHAPE), min(RANKED, last) - 1
        scale += shape * (ordered[last] - ordered[first])
        # Rows that tie share the highest of their ranks.
        scores, ties = np.unique(ordered[first:], return_counts=True)
        return cls(scores, (first + ties.cumsum()) / (count + 1), shape, scale)

    def p_values(self, scores: np.ndarray) -> np.ndarray:
        """The share of fresh rows that would score lower."""
        beyond = genpareto.sf(self.scores[0] - scores, self.shape, scale=self.scale)
        return beyond * np.interp(scores, self.scores, self.levels)

    def score_at(self, level: float) -> float:
        """The log density whose p-value is `level`."""
        excess = genpareto.isf(min(level / self.levels[0], 1), self.shape, scale=self.scale)
        return float(np.interp(level, self.levels, self.scores) - excess)
