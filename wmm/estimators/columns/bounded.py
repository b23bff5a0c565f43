"""Amounts, which have a lower end, and shares and angles, which have two.

The hidden value is the cell itself as far as the training cells reach. The rest of the line is
squeezed between the last of them and the end. So the fit sees the cells as they are, and all of its
density still lies within the ends.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

NEAREST = 1e-9  # of the way from an end to its knee; nearer cells would overflow
# Most supports are guessed from the training cells. A cell outside keeps this share of its density,
# so that one such row does not make a whole table's score infinite.
LOG_ESCAPE = np.log(1e-9)


class Bounds(NamedTuple):
    """A cell at the share t < 1 of the way from an end to its knee hides the share 2 − 1/t."""

    columns: np.ndarray  # (ends,): among the fitted ones, and twice if they have two ends
    end: np.ndarray
    knee: np.ndarray

    def hide(self, cells: np.ndarray) -> np.ndarray:
        """The hidden values of (..., fitted columns) cells. One on or past an end is its own."""
        hidden = cells.copy()
        for columns, end, span, share in self._sides(cells):
            squeezed = end + span * (2 - 1 / share.clip(NEAREST))
            is_near = (share > 0) & (share < 1)
            hidden[..., columns] = np.where(is_near, squeezed, hidden[..., columns])
        return hidden

    def show(self, hidden: np.ndarray) -> np.ndarray:
        """The inverse of `hide`."""
        cells = hidden.copy()
        for columns, end, span, share in self._sides(hidden):
            squeezed = end + span / (2 - share.clip(max=1))
            cells[..., columns] = np.where(share < 1, squeezed, cells[..., columns])
        return cells

    def log_slope(self, cells: np.ndarray) -> np.ndarray:
        """Σ log d(hidden)/d(cell) for each row: (rows,)."""
        total = np.zeros(len(cells))
        for *_, share in self._sides(cells):
            total -= 2 * np.log(np.where(share > 0, share.clip(NEAREST, 1), 1)).sum(1)
        return total

    def outside(self, cells: np.ndarray) -> np.ndarray:
        """Which cells lie past an end."""
        found = np.zeros(cells.shape, bool)
        for columns, *_, share in self._sides(cells):
            found[:, columns] |= share < 0
        return found

    def _sides(self, cells: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """For the lower ends and then the upper: the columns, ends, spans and the cells' t."""
        for side in self.knee > self.end, self.knee < self.end:
            columns, end, span = self.columns[side], self.end[side], (self.knee - self.end)[side]
            yield columns, end, span, (cells[..., columns] - end) / span


def find_bounds(cells: np.ndarray, ends: dict[int, tuple[float, float]]) -> Bounds | None:
    """For the training cells, and the low and high end of some columns, either of them infinite."""
    found = []
    for at, (low, high) in ends.items():
        inside = cells[(cells[:, at] > low) & (cells[:, at] < high), at]
        knees = (inside.min(), inside.max()) if len(inside) else (low / 2 + high / 2,) * 2
        found += [
            (at, *side) for side in zip((low, high), knees, strict=True) if np.isfinite(side).all()
        ]
    return Bounds(*map(np.array, zip(*found, strict=True))) if found else None
