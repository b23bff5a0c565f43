"""Angles, whose circle is cut open where the training cells are sparsest."""

from typing import NamedTuple

import numpy as np

WINDOW = 0.05  # the share of the cells over which their density is judged


class Angles(NamedTuple):
    """The hidden value is the cell, give or take whole turns, in the turn that starts at `cut`."""

    columns: np.ndarray  # (angles,): among the user's
    turn: np.ndarray  # 360 or 2π
    start: np.ndarray  # of the turn in which the user writes them: zero, or minus a half
    cut: np.ndarray

    def hide(self, rows: np.ndarray) -> np.ndarray:
        """The (..., columns) rows, with no cluster across the ends of a turn."""
        return self._from(self.cut, rows)

    def show(self, rows: np.ndarray) -> np.ndarray:
        """The inverse of `hide`."""
        return self._from(self.start, rows)

    def centred(self, drawn: np.ndarray) -> np.ndarray:
        """(rows, draws, columns), each row's angles in the turn around their circular mean."""
        pointers = np.exp(2j * np.pi * drawn[..., self.columns] / self.turn).mean(1, keepdims=True)
        return self._from(self.turn * (np.angle(pointers) / (2 * np.pi) - 0.5), drawn)

    def _from(self, start: np.ndarray, rows: np.ndarray) -> np.ndarray:
        rows = rows.copy()
        rows[..., self.columns] = start + (rows[..., self.columns] - start) % self.turn
        return rows


def find_angles(table: np.ndarray, columns: list[int]) -> Angles | None:
    """For the user's `columns`, which are in radians unless a cell is beyond one such turn."""
    found = []
    for at in columns:
        values = table[~np.isnan(table[:, at]), at]
        # 2π that was rounded up is 6.3.
        turn = 360.0 if np.abs(values).max() > 6.3 else 2 * np.pi
        ring, reach = np.sort(values % turn), 1 + int(WINDOW * len(values))
        ring = np.append(ring, ring + turn)
        first = np.argmax((ring[reach:] - ring[:-reach])[: len(values)])
        gap = first + np.diff(ring[first : first + reach + 1]).argmax()
        start = -turn / 2 if values.min() < 0 else 0.0
        found.append((at, turn, start, ring[gap : gap + 2].mean() % turn))
    return Angles(*map(np.array, zip(*found, strict=True))) if found else None
