"""Counts: the hidden value is within a half of the cell, or anywhere below a half for a zero."""

from typing import NamedTuple

import numpy as np


class Counts(NamedTuple):
    """The columns that hold whole numbers from zero."""

    columns: np.ndarray  # (counts,): among the fitted ones

    def nearest(self, values: np.ndarray) -> np.ndarray:
        """The count whose interval holds each of (..., counts) values."""
        return np.maximum(values.round(), 0) + 0.0

    def edges(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ends of that interval."""
        cells = self.nearest(values)
        return np.where(cells == 0, -np.inf, cells - 0.5), cells + 0.5

    def excess(self, values: np.ndarray) -> np.ndarray:
        """By how many steps each value lies past the half step below zero."""
        return np.fmax(-0.5 - values, 0)


def are_counts(values: np.ndarray) -> np.ndarray:
    """Which values are whole, not negative, and small enough for a float to hold their halves."""
    return (values >= 0) & (values < 2**52) & (values == values.round())
