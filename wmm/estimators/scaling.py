"""Between the user's columns and those that are fitted: units, constants, copies and rounding."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from wmm.estimators.columns.supports import Coordinates, Supports
from wmm.estimators.skews import Skews
from wmm.estimators.spikes import Spikes

FARTHEST = 1e6
MAX_RANGE = 1e150  # of a column, and the inverse of the least; beyond them, squares are lost
SURVEY_ROWS = 50_000  # how many rows are examined for grids and missed groups
MOST_PAIRED_COLUMNS = 2000  # among which copies are sought when nearly every row has a gap
FEWEST_SHARED = 3  # rows in which two columns must both have values to be called copies


class Scaling(NamedTuple):
    """y = (row[kept] − shift) / scale, and each of the user's columns as a function of one y."""

    kept: np.ndarray  # (fitted columns,)
    shift: np.ndarray  # (columns,)
    scale: np.ndarray  # (columns,): zero for a constant, and negative for a mirrored copy
    source: np.ndarray  # (columns,): the fitted column that gives each of the user's
    bound: float  # on |y|, beyond which squares would swamp the arithmetic
    spikes: Spikes | None = None  # only in formats 1 and 2, whose models see these widened
    missing_codes: np.ndarray | None = None  # (codes, columns): already NaN in rows that come here
    skews: Skews | None = None  # these columns of y go on a log scale, before any spike widens
    coordinates: Coordinates = Coordinates()  # these come before all else
    supports: Supports = Supports()  # and these just before the shift

    def apply(self, rows: np.ndarray) -> np.ndarray:
        """The user's rows as the model sees them."""
        return self.standardise(self.supports.hide(self.fitted_cells(rows)))

    def fitted_cells(self, rows: np.ndarray) -> np.ndarray:
        """The fitted columns, not yet standardised. A copy fills a gap in its original."""
        rows = self.coordinates.hide(rows)
        cells = rows[:, self.kept]
        for copy in np.setdiff1d(np.flatnonzero(self.scale), self.kept):
            at = self.source[copy]
            gaps, original = np.isnan(cells[:, at]), self.kept[at]
            known = (rows[gaps, copy] - self.shift[copy]) / self.scale[copy]
            cells[gaps, at] = known * self.scale[original] + self.shift[original]
        return cells

    def standardise(self, hidden: np.ndarray) -> np.ndarray:
        """Hidden values of the fitted columns, on the model's scales."""
        standard = (hidden - self.shift[self.kept]) / self.scale[self.kept]
        standard.clip(-self.bound, self.bound, out=standard)
        standard = standard if self.skews is None else self.skews.forward(standard)
        return standard if self.spikes is None else self.spikes.widen(standard)

    def unstandardise(self, rows: np.ndarray) -> np.ndarray:
        """The inverse of `standardise`."""
        rows = rows if self.spikes is None else self.spikes.narrow(rows)
        rows = rows if self.skews is None else self.skews.inverse(rows)
        return rows * self.scale[self.kept] + self.shift[self.kept]

    def undo(self, rows: np.ndarray) -> np.ndarray:
        """The model's rows in the user's units, with the redundant columns put back."""
        cells = self.supports.show(self.unstandardise(rows))
        return self.coordinates.show(self.with_copies(cells))

    def with_copies(self, cells: np.ndarray) -> np.ndarray:
        """All the columns that the (..., fitted columns) cells give, constants included."""
        standard = (cells - self.shift[self.kept]) / self.scale[self.kept]
        rows = standard[..., self.source] * self.scale + self.shift
        rows[..., self.kept] = cells
        return rows

    def breaches(self, rows: np.ndarray) -> np.ndarray:
        """Which cells are no value of their type, or break a constant, a copy or a sum."""
        cells, hidden = self.fitted_cells(rows), self.coordinates.hide(rows)
        slack = 1e-3 * np.abs(self.scale) + 1e-6 * np.abs(hidden)
        expected = np.where(self.scale == 0, self.shift, self.with_copies(cells))
        found = np.abs(hidden - expected) > slack
        found[:, self.kept] = self.supports.outside(cells)
        return found | self.coordinates.outside(rows)

    def log_weight(self, rows: np.ndarray) -> np.ndarray:
        """What their types add to the log density of the user's rows, beside `log_jacobian`."""
        return self.coordinates.log_weight(rows) + self.supports.log_weight(self.fitted_cells(rows))

    def log_height(self, rows: np.ndarray) -> np.ndarray | float:
        """The part of the log density of the user's rows that they have only for tying."""
        if self.spikes is not None:
            return self.spikes.log_gain(self.apply(rows))
        limits = self.supports.limits
        return 0.0 if limits is None else limits.log_height(self.fitted_cells(rows))

    def log_jacobian(self, standard: np.ndarray) -> np.ndarray:
        """What to add to the model's log density of each row to get one in the user's units."""
        total = -(~np.isnan(standard) @ np.log(np.abs(self.scale[self.kept])))
        if self.spikes is not None:
            total, standard = total + self.spikes.log_slope(standard), self.spikes.narrow(standard)
        return (
            total if self.skews is None else total + np.nansum(self.skews.log_slopes(standard), 1)
        )


def fit_scaling(
    table: np.ndarray, names: list[str], standardise: bool, explained: Collection[int] = ()
) -> tuple[Scaling, list[str]]:
    """The scaling of `table`, and a note on each column that it leaves out, if not `explained`.

    A constant column, or one that is another in other units, would make the density infinite.
    """
    highest, lowest = np.fmax.reduce(table), np.fmin.reduce(table)
    if np.isnan(highest).any():
        raise ValueError(f"Column {names[np.isnan(highest).argmax()]} is empty: leave it out.")
    varies = highest > lowest
    if not varies.any():
        raise ValueError(f"All {len(table)} rows are equal, so there is nothing to fit.")
    ranges = highest / 2 - lowest / 2
    if (extreme := varies & ((ranges > MAX_RANGE) | (ranges < 1 / MAX_RANGE))).any():
        at = extreme.argmax()
        raise ValueError(
            f"Column {names[at]} runs from {lowest[at]:.3g} to {highest[at]:.3g}, which is too "
            "extreme a scale to compute with: change its units."
        )
    notes = [
        f"Column {names[at]} is constant and was not fitted."
        for at in np.flatnonzero(~varies)
        if at not in explained
    ]
    shift, scale = np.where(varies, 0.0, highest), varies.astype(float)
    source, prints = np.zeros(len(names), int), _fingerprints(table)
    kept: list[int] = []
    for column in np.flatnonzero(varies):
        for at in np.flatnonzero(np.abs(prints[kept] - prints[column]) < 1e-4):
            if line := _exact_line(table[:, kept[at]], table[:, column]):
                source[column], scale[column] = at, line[0] * scale[kept[at]]
                shift[column] = line[0] * shift[kept[at]] + line[1]
                notes.append(f"Column {names[column]} copies {names[kept[at]]} and was not fitted.")
                break
        else:
            source[column] = len(kept)
            kept.append(int(column))
            if standardise:
                values = np.ascontiguousarray(table[:, column])
                shift[column], scale[column] = np.nanmean(values), np.nanstd(values)
    bound = FARTHEST * (1.0 if standardise else max(highest.max(), -lowest.min()))
    return Scaling(np.array(kept), shift, scale, source, float(bound)), notes


def _fingerprints(table: np.ndarray) -> np.ndarray:
    """A number for each column that its copies share, so that few pairs need be compared."""
    rows = table[:SURVEY_ROWS]
    rows = rows[~np.isnan(rows).any(1)]
    if len(rows) < 2 * FEWEST_SHARED and np.isnan(table).any():
        if table.shape[1] > MOST_PAIRED_COLUMNS:
            return np.arange(table.shape[1], dtype=float)
        alike = pd.DataFrame(table[:200]).corr(min_periods=FEWEST_SHARED).abs() > 1 - 1e-9
        return connected_components(alike.to_numpy())[1].astype(float)
    # About the median, so that a column of one value gives exactly zero.
    rows = rows - np.median(rows, axis=0)
    weights = np.random.default_rng(0).standard_normal(len(rows))
    return np.abs(weights @ rows) / (np.linalg.norm(rows, axis=0) + 1e-300)


def _exact_line(first: np.ndarray, second: np.ndarray) -> tuple[float, float] | None:
    """The slope and intercept that take one column to the other, if any do."""
    pair = np.stack([first, second])[:, ~np.isnan(first + second)]
    if pair.shape[1] < FEWEST_SHARED or not np.ptp(pair, axis=1).all():
        return None
    (own, shared), (_, other) = np.cov(pair)
    if abs(shared) < (1 - 1e-11) * np.sqrt(own * other):
        return None
    return shared / own, pair[1].mean() - shared / own * pair[0].mean()


def rounding_variance(table: np.ndarray) -> np.ndarray:
    """step²/12 for each column, where the step is the usual gap between tied values."""
    variances = np.zeros(table.shape[1])
    # Rows that repeat whole may be copies, and say nothing of rounding, unless they are one number.
    rows = table[:SURVEY_ROWS] if table.shape[1] == 1 else np.unique(table[:SURVEY_ROWS], axis=0)
    for at, column in enumerate(rows.T):
        column = column[~np.isnan(column)]
        values = np.unique(column)
        # Evenly spaced values without ties are a design, and not the mark of rounding.
        if 1 < len(values) < len(column):
            # A rare flag's step is many standard deviations; none is blurred more than an even one.
            variances[at] = min(np.quantile(np.diff(values), 0.1) ** 2 / 12, column.var() / 3)
    return variances
