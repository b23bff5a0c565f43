"""Columns in which many rows sit at a floor or a ceiling, such as amounts that are often zero.

A Gaussian that holds only such rows is as narrow as their rounding, and gains so much density that
every cluster would be cut in two by whether the column is zero. So the spike's rounding interval is
widened until it is about as dense as the values beside it. That is a change of variable, and the
density in the user's units keeps its spike.
"""

from typing import NamedTuple

import numpy as np

LEAST_SHARE, FEWEST_OTHERS = 1 / 3, 5  # of the cells at one value, and at any other
WIDEST = 2.0  # times the other values' reach; at this, parting them from the spike gains nothing
NEAR, GAP = 0.6, 5.0  # their first decile, over the reach and over the way on to their third
LEAST_STEP = 1e-3  # standard deviations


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

    def rounding(self, variances: np.ndarray) -> np.ndarray:
        """All the columns' rounding variances, now that a spike's rows may lie anywhere in it."""
        variances = variances.copy()
        # No column is blurred by more than its own variance.
        variances[self.columns] = np.minimum((self.gain * self.step / self.spread) ** 2 / 12, 1)
        return variances

    def _offsets(self, rows: np.ndarray) -> np.ndarray:
        return rows[..., self.columns] * self.spread + self.centre - self.place


def find_spikes(table: np.ndarray, rounding: np.ndarray) -> Spikes | None:
    """The spikes of a standardised table, whose columns have these rounding variances."""
    found = []
    for at, column in enumerate(table.T):
        if not len(column := column[~np.isnan(column)]):
            continue
        place = max(column.min(), column.max(), key=lambda end: (column == end).sum())
        others = np.abs(column[column != place] - place)
        if not FEWEST_OTHERS <= len(others) <= (1 - LEAST_SHARE) * len(column):
            continue
        first, quartile, third = np.quantile(others, [0.1, 0.25, 0.3])
        # A far group must not set the width, or the blur would swallow the near ones.
        reach, step = min(others.mean(), 4 * quartile), max(np.sqrt(12 * rounding[at]), LEAST_STEP)
        width = reach * min(len(column) / len(others) - 1, WIDEST)
        # A spike that stands apart is a real group, and a coarse column is blurred enough already.
        if first < min(GAP * (third - first), NEAR * reach) and width > 2 * step:
            wide = column + (width / step - 1) * np.clip(column - place, -step / 2, step / 2)
            found.append((at, place, step, width / step, wide.mean(), wide.std()))
    return Spikes(*map(np.array, zip(*found, strict=True))) if found else None
