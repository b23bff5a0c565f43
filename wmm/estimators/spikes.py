"""The change of variable by which the mixtures of formats 1 and 2 widened ties at a column's end.

Only their saved models need it. A fit now takes such cells as censored: see `columns/censored.py`.
"""

from typing import NamedTuple

import numpy as np


class Spikes(NamedTuple):
    """u = (y + (gain − 1) clip(y − place, ±step/2) − centre) / spread, in some of the columns."""

    columns: np.ndarray  # (spikes,): among the fitted ones
    place: np.ndarray
    step: np.ndarray
    gain: np.ndarray
    centre: np.ndarray
    spread: np.ndarray

    def widen(self, rows: np.ndarray) -> np.ndarray:
        """u for standardised (..., fitted columns) rows."""
        rows, own = rows.copy(), rows[..., self.columns]
        own += (self.gain - 1) * np.clip(own - self.place, -self.step / 2, self.step / 2)
        rows[..., self.columns] = (own - self.centre) / self.spread
        return rows

    def narrow(self, rows: np.ndarray) -> np.ndarray:
        """The inverse of `widen`."""
        rows, offsets, half = rows.copy(), self._offsets(rows), self.gain * self.step / 2
        offsets -= (1 - 1 / self.gain) * np.clip(offsets, -half, half)
        rows[..., self.columns] = self.place + offsets
        return rows

    def log_slope(self, rows: np.ndarray) -> np.ndarray:
        """Σ log du/dy over the cells of each widened row that are not NaN."""
        return self.log_gain(rows) - ~np.isnan(rows[:, self.columns]) @ np.log(self.spread)

    def log_gain(self, rows: np.ndarray) -> np.ndarray:
        """The part of that which a row has only for its cells that are in a spike."""
        return (np.abs(self._offsets(rows)) < self.gain * self.step / 2) @ np.log(self.gain)

    def _offsets(self, rows: np.ndarray) -> np.ndarray:
        return rows[..., self.columns] * self.spread + self.centre - self.place
