"""Ordered levels, of which yes and no are two: a cell is the level nearest to the hidden value."""

from typing import NamedTuple

import numpy as np

MAX_FOUND_LEVELS = 11  # a scale from 0 to 10
MIN_AT_END = 5  # cells; after fewer, the next whole number is still to be expected


class Levels(NamedTuple):
    """The values that some columns can have."""

    columns: np.ndarray  # (ordinals,): among the fitted ones
    values: np.ndarray  # (ordinals, levels): rising, and then NaN

    @classmethod
    def of(cls, levels: dict[int, np.ndarray]) -> "Levels":
        """From each column's rising values."""
        values = np.full((len(levels), max(map(len, levels.values()))), np.nan)
        for row, own in zip(values, levels.values(), strict=True):
            row[: len(own)] = own
        return cls(np.array(list(levels)), values)

    def nearest(self, values: np.ndarray) -> np.ndarray:
        """The level whose interval holds each of (..., ordinals) values."""
        return self._at(self.values, values)

    def edges(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ends of that interval, which are infinite at the first level and the last."""
        cuts = np.pad(self._cuts(), [(0, 0), (1, 1)], constant_values=(-np.inf, np.inf))
        return self._at(cuts, values), self._at(cuts[:, 1:], values)

    def excess(self, values: np.ndarray) -> np.ndarray:
        """By how many steps each value lies past the half step beyond the end levels."""
        step = np.nanmin(np.diff(self.values), axis=1)
        past = np.fmax(self.values[:, 0] - values, values - np.nanmax(self.values, axis=1))
        return np.fmax(past / step - 0.5, 0)

    def _cuts(self) -> np.ndarray:
        middles = (self.values[:, 1:] + self.values[:, :-1]) / 2
        return np.where(np.isnan(middles), np.inf, middles)

    def _at(self, table: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The entry of the (ordinals, n) `table` for each value's level."""
        ranks = sum(values > cut for cut in self._cuts().T)
        return np.where(np.isnan(values), np.nan, table[np.arange(len(table)), ranks])


def is_scale(values: np.ndarray) -> bool:
    """Whether a column's values are a few whole numbers that plainly stop at both ends."""
    low, high = values.min(), values.max()
    if high - low >= MAX_FOUND_LEVELS or (values != values.round()).any():
        return False
    starts = low in (0, 1) or (values == low).sum() >= MIN_AT_END
    return bool(starts and (values == high).sum() >= MIN_AT_END)


def levels_of(values: np.ndarray) -> np.ndarray:
    """The distinct values, with any whole number that a short scale skips by chance."""
    levels = np.unique(values)
    is_short = np.ptp(levels) < MAX_FOUND_LEVELS and (levels == levels.round()).all()
    if is_short and (np.diff(levels) == 1).any():
        return np.arange(levels[0], levels[-1] + 1)
    return levels
