"""Shares of one whole, of which one, the remainder, is not fitted.

The others are amounts, and the density is theirs. Their sum has an upper end, which is kept as in
`bounded.py`, by squeezing all of them alike. Log-ratios would keep it too, but they have no place
for a zero, and their long tails near zero blur the clusters.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wmm.estimators.columns.bounded import LOG_ESCAPE, Bounds
from wmm.estimators.columns.totals import Relation


class Compositions(NamedTuple):
    """All the parts of all the wholes. A hidden row has zero in the place of each remainder."""

    columns: np.ndarray  # (parts,): among the user's
    remainder: np.ndarray  # the column of the remainder in each part's whole
    whole: np.ndarray  # 1 or 100
    slack: np.ndarray  # by how much rounding may make the parts miss it
    knee: np.ndarray  # the largest sum of the fitted parts that was seen below the whole

    @classmethod
    def of(cls, table: np.ndarray, relations: list[Relation]) -> "Compositions":
        """From relations in which the parts add up to a whole."""
        found = []
        for columns, _, whole, slack in relations:
            parts = table[:, columns]
            # The part that keeps furthest from zero leaves the least to be squeezed.
            remainder = columns[(np.nanmean(parts, 0) / np.nanstd(parts, 0)).argmax()]
            sums = parts[:, columns != remainder].sum(1)
            knee = sums[sums < whole * (1 - 1e-9)].max(initial=whole / 2)
            found += [(at, remainder, whole, slack, knee) for at in columns]
        return cls(*map(np.array, zip(*found, strict=True)))

    def hide(self, rows: np.ndarray) -> np.ndarray:
        """The hidden values of (rows, columns)."""
        hidden = rows.copy()
        for own, is_fitted in self._wholes():
            parts = self._parts(rows, own)
            sums = parts[:, is_fitted].sum(1, keepdims=True)
            stretch = _ratio(self._bounds(own).hide(sums), sums)
            hidden[:, self.columns[own]] = np.where(is_fitted, parts * stretch, 0)
        return hidden

    def show(self, hidden: np.ndarray) -> np.ndarray:
        """The inverse of `hide`, for (..., columns)."""
        rows = hidden.copy()
        for own, is_fitted in self._wholes():
            parts = hidden[..., self.columns[own]]
            sums = parts.sum(-1, keepdims=True)
            shown = self._bounds(own).show(sums)
            left = self.whole[own] - shown
            rows[..., self.columns[own]] = np.where(is_fitted, parts * _ratio(shown, sums), left)
        return rows

    def log_weight(self, rows: np.ndarray) -> np.ndarray:
        """The log Jacobian of `hide`, and what a row loses if its parts exceed their whole."""
        total = np.zeros(len(rows))
        for own, is_fitted in self._wholes():
            bounds, sums = self._bounds(own), self._parts(rows, own)[:, is_fitted].sum(1)[:, None]
            across = np.log(_ratio(bounds.hide(sums), sums))[:, 0]
            total += bounds.log_slope(sums) + (len(own) - 2) * across
            total += LOG_ESCAPE * (sums[:, 0] > self.whole[own[0]] + self.slack[own[0]])
        return total

    def outside(self, rows: np.ndarray) -> np.ndarray:
        """Which cells are negative, or else among parts that cannot add up to their whole."""
        found = np.zeros(rows.shape, bool)
        for own, _ in self._wholes():
            parts = rows[:, self.columns[own]]
            over = np.nansum(parts, 1, keepdims=True) - self.whole[own]
            over = np.where(np.isnan(parts).any(1, keepdims=True), over, np.abs(over))
            is_negative = parts < 0
            misses = (over > self.slack[own]) & ~is_negative.any(1, keepdims=True)
            found[:, self.columns[own]] = is_negative | (misses & ~np.isnan(parts))
        return found

    def reconcile(self, rows: np.ndarray, drawn: np.ndarray) -> np.ndarray:
        """The `drawn` rows, whose parts share out what those observed in `rows` leave over."""
        drawn = drawn.copy()
        for own, _ in self._wholes():
            seen, parts = rows[..., self.columns[own]], drawn[..., self.columns[own]]
            left = np.maximum(self.whole[own] - np.nansum(seen, -1, keepdims=True), 0)
            total = np.where(np.isnan(seen), parts, 0).sum(-1, keepdims=True)
            shares = parts / np.where(total > 0, total, 1)
            drawn[..., self.columns[own]] = np.where(np.isnan(seen), left * shares, seen)
        return drawn

    def _wholes(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each whole's positions among the parts, and which of those are fitted."""
        for remainder in np.unique(self.remainder):
            own = np.flatnonzero(self.remainder == remainder)
            yield own, self.columns[own] != remainder

    def _bounds(self, own: np.ndarray) -> Bounds:
        return Bounds(np.zeros(1, int), self.whole[own[:1]], self.knee[own[:1]])

    def _parts(self, rows: np.ndarray, own: np.ndarray) -> np.ndarray:
        """One whole's parts, of which a lone missing one is what the others leave."""
        parts = rows[:, self.columns[own]]
        is_lone = np.isnan(parts) & (np.isnan(parts).sum(1, keepdims=True) == 1)
        left = self.whole[own] - np.nansum(parts, 1, keepdims=True)
        return np.where(is_lone, np.maximum(left, 0), parts)


def _ratio(moved: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """By what factor a sum has moved; one where it is unknown."""
    return np.divide(moved, sums, out=np.ones(sums.shape), where=sums > 0)
