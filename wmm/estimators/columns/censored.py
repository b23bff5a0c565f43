"""Columns in which many cells tie at one end, as at a detection limit, or amounts that are often 0.

A Gaussian that held only such cells would be as narrow as their rounding, and so every cluster
would be cut in two by whether a cell is at the limit. Instead, such a cell only says that its
hidden value lies beyond the limit (Tobin's model), and the fit sees a draw from there.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wmm.estimators.columns.bounded import LOG_ESCAPE

MIN_SHARE, MIN_CELLS = 0.1, 5  # at the limit; as many cells must be off it
MIN_EXCESS = 3.0  # times as many cells as at any of the next values, which rounding ties too
MAX_DEPTH = 3.0  # times the other values' reach; at this, parting them from the tie gains nothing
NEAR, GAP = 0.6, 5.0  # their first decile, over the reach and over the way on to their third


class Limits(NamedTuple):
    """A tie's probability is spread over its rounding interval, so that it too has a density."""

    columns: np.ndarray  # (limits,): among the fitted ones, and twice if they tie at both ends
    limit: np.ndarray
    step: np.ndarray  # the width of that interval, negative at an upper limit
    point: np.ndarray  # the mean hidden value beyond the limit

    def hide(self, cells: np.ndarray) -> np.ndarray:
        """The (..., fitted columns) cells, with the `point` for each that is at its limit."""
        return self._with(cells, self.point)

    def show(self, hidden: np.ndarray) -> np.ndarray:
        """The cells that hidden values give."""
        return self._with(hidden, self.limit)

    def widen(self, cells: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> None:
        """Give the cells that are at their limits their intervals, in place."""
        for side, columns, steps in self._sides(cells):
            edge, step = (self.limit + self.step / 2)[side], self.step[side]
            ends = np.where(step > 0, -np.inf, edge), np.where(step > 0, edge, np.inf)
            for table, end in zip((lower, upper), ends, strict=True):
                table[:, columns] = np.where(steps < 0.5, end, table[:, columns])

    def outside(self, cells: np.ndarray) -> np.ndarray:
        """Which cells lie past their limits."""
        found = np.zeros(cells.shape, bool)
        for _, columns, steps in self._sides(cells):
            found[:, columns] |= steps < -1e-6
        return found

    def log_weight(self, cells: np.ndarray) -> np.ndarray:
        """What turns each row's probabilities into densities, and what it loses past a limit."""
        total = np.zeros(len(cells))
        for side, _, steps in self._sides(cells):
            past = np.fmax(-0.5 - steps, 0) * (self.step / (self.limit - self.point))[side]
            total += (LOG_ESCAPE * (past > 0) - past).sum(1)
            total -= (steps < 0.5) @ np.log(np.abs(self.step[side]))
        return total

    def log_height(self, cells: np.ndarray) -> np.ndarray:
        """By how much a row's ties are denser than their hidden values, on logs: (rows,)."""
        heights = np.log(np.maximum(2 * (self.limit - self.point) / self.step, 1))
        return np.sum([(steps < 0.5) @ heights[side] for side, _, steps in self._sides(cells)], 0)

    def _with(self, cells: np.ndarray, values: np.ndarray) -> np.ndarray:
        changed = cells.copy()
        for side, columns, steps in self._sides(cells):
            changed[..., columns] = np.where(steps < 0.5, values[side], changed[..., columns])
        return changed

    def _sides(self, cells: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """The lower limits and then the upper, their columns, and the cells' steps inside them."""
        for side in self.step > 0, self.step < 0:
            columns = self.columns[side]
            yield side, columns, (cells[..., columns] - self.limit[side]) / self.step[side]


def is_tied(distances: np.ndarray) -> bool:
    """Whether more cells' `distances` from a column's end are zero than rounding explains."""
    counts = np.unique(distances, return_counts=True)[1]
    least = max(MIN_CELLS, MIN_SHARE * len(distances), MIN_EXCESS * counts[1:4].max(initial=0))
    return bool(len(counts) > MIN_CELLS and counts[0] >= least)


def draw_depths(distances: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """How far beyond the limit some tied cells lie, given all the cells' `distances` from it.

    They are half-normal, and at the limit as dense as the cells just inside it.
    """
    others, white = distances[distances > 0], rng.standard_normal(count)
    first, quartile, third = np.quantile(others, [0.1, 0.25, 0.3])
    # A far group must not set the depth, or the ties would swamp the near ones.
    reach = min(others.mean(), 4 * quartile)
    if first > min(GAP * (third - first), NEAR * reach):
        # Ties that stand apart from the other values are a group of their own.
        return first / 40 * np.abs(4 + white)
    odds = len(distances) / len(others) - 1
    return min(np.sqrt(2 / np.pi) * odds * 4 * quartile, MAX_DEPTH * reach) * np.abs(white)
