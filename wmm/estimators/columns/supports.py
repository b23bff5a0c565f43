"""Between a table's cells and the hidden values that the mixture fits, for all types together."""

from typing import NamedTuple

import numpy as np

from wmm.estimators.columns.angles import Angles
from wmm.estimators.columns.bounded import LOG_ESCAPE, Bounds
from wmm.estimators.columns.censored import Limits
from wmm.estimators.columns.compositions import Compositions
from wmm.estimators.columns.counts import Counts
from wmm.estimators.columns.ordinal import Levels
from wmm.estimators.columns.totals import Totals


class Coordinates(NamedTuple):
    """What is done to the user's columns first, before constants and copies are set aside."""

    totals: Totals | None = None
    compositions: Compositions | None = None
    angles: Angles | None = None

    def blanked(self) -> list[int]:
        """The columns that `hide` fills with zeros."""
        totals = [] if self.totals is None else self.totals.columns.tolist()
        return totals + ([] if self.compositions is None else self.compositions.remainder.tolist())

    def hide(self, rows: np.ndarray) -> np.ndarray:
        """For the user's (rows, columns)."""
        for part in self._parts():
            rows = part.hide(rows)
        return rows

    def show(self, rows: np.ndarray) -> np.ndarray:
        """The inverse of `hide`, for (..., columns)."""
        for part in self._parts()[::-1]:
            rows = part.show(rows)
        return rows

    def outside(self, rows: np.ndarray) -> np.ndarray:
        """Which cells break a sum."""
        found = np.zeros(rows.shape, bool)
        for part in self._sums():
            found |= part.outside(rows)
        return found

    def log_weight(self, rows: np.ndarray) -> np.ndarray | float:
        """What `hide` adds to each row's log density."""
        return 0.0 if self.compositions is None else self.compositions.log_weight(rows)

    def reconcile(self, rows: np.ndarray, drawn: np.ndarray) -> np.ndarray:
        """`rows` with their missing cells from `drawn`, in such a way that they keep their sums."""
        for part in self._sums()[::-1]:
            drawn = part.reconcile(rows, drawn)
        return np.where(np.isnan(rows), drawn, rows)

    def _sums(self) -> list[Totals | Compositions]:
        return [part for part in (self.totals, self.compositions) if part is not None]

    def _parts(self) -> list[Totals | Compositions | Angles]:
        return [part for part in self if part is not None]


class Supports(NamedTuple):
    """The values that each fitted column can have. All arrays are in the user's units."""

    bounds: Bounds | None = None
    counts: Counts | None = None
    levels: Levels | None = None
    # The columns with such large steps that only their probabilities, and no density, will do.
    coarse: np.ndarray | None = None
    limits: Limits | None = None

    @property
    def discrete(self) -> list[Counts | Levels]:
        """The parts whose every cell stands for an interval."""
        return [part for part in (self.counts, self.levels) if part is not None]

    def with_limits(self, limits: Limits) -> "Supports":
        """The same supports, in which these limits take the place of any ends on their sides."""
        bounds = self.bounds
        if bounds is not None:
            sides = (bounds.columns + 1) * np.sign(bounds.knee - bounds.end)
            stays = ~np.isin(sides, (limits.columns + 1) * np.sign(limits.step))
            bounds = Bounds._make(part[stays] for part in bounds) if stays.any() else None
        return self._replace(bounds=bounds, limits=limits)

    def hide(self, cells: np.ndarray) -> np.ndarray:
        """A hidden value for each of (rows, fitted columns) cells."""
        hidden = cells if self.bounds is None else self.bounds.hide(cells)
        return hidden if self.limits is None else self.limits.hide(hidden)

    def show(self, hidden: np.ndarray) -> np.ndarray:
        """The cells that (..., fitted columns) hidden values give."""
        hidden = hidden if self.limits is None else self.limits.show(hidden)
        return self.nearest(hidden if self.bounds is None else self.bounds.show(hidden))

    def nearest(self, cells: np.ndarray) -> np.ndarray:
        """The cells, with each count and level made a proper one."""
        cells = cells.copy()
        for part in self.discrete:
            cells[..., part.columns] = part.nearest(cells[..., part.columns])
        return cells

    def intervals(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ends between which each cell's hidden value lies, or NaN where it is known."""
        lower, upper = np.full((2, *cells.shape), np.nan)
        for part in self.discrete:
            lower[:, part.columns], upper[:, part.columns] = part.edges(cells[:, part.columns])
        if self.limits is not None:
            self.limits.widen(cells, lower, upper)
        return lower, upper

    def outside(self, cells: np.ndarray) -> np.ndarray:
        """Which cells are no value of their type."""
        # A cell that was worked out from a copy is a little off.
        found = np.abs(cells - self.nearest(cells)) > 1e-6
        for part in self.bounds, self.limits:
            found |= part is not None and part.outside(cells)
        return found

    def log_weight(self, cells: np.ndarray) -> np.ndarray:
        """The log Jacobian of `hide`, and what each row loses for cells past their ends."""
        total = np.zeros(len(cells))
        if self.bounds is not None:
            total += self.bounds.log_slope(cells) + LOG_ESCAPE * self.bounds.outside(cells).sum(1)
        for part in self.discrete:
            excess = part.excess(cells[:, part.columns])
            total += (LOG_ESCAPE * (excess > 0) - excess).sum(1)
        return total if self.limits is None else total + self.limits.log_weight(cells)
