"""Columns that are the sum, difference or mean of others, and so are not fitted.

Such a column adds nothing to a row, but would count its parts twice in every distance, and leave
the density no volume. Other linear relations stay: a table that lies in a tilted plane has many,
and to drop some of its columns would shear it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

MAX_COLUMNS, MAX_ROWS = 100, 2000  # among which relations are sought
MIN_ROWS = 20
MAX_RESIDUAL = 0.1  # of the derived column's standard deviation; coarser rounding leaves it a say
MIN_T = 6.0  # the t statistic of a column that is in a relation
MAX_DECIMALS = 8


class Relation(NamedTuple):
    """weights · row[columns] = constant, within `slack`. The last column has a weight of one."""

    columns: np.ndarray
    weights: np.ndarray
    constant: float
    slack: float


class Totals(NamedTuple):
    """Relations whose last columns are derived. A hidden row has zero in their places."""

    columns: np.ndarray  # (totals,): among the user's
    weights: np.ndarray  # (totals, user's columns)
    constant: np.ndarray
    slack: np.ndarray

    @classmethod
    def of(cls, relations: list[Relation], width: int) -> "Totals":
        """For a table of this `width`. Each relation may use those before it."""
        columns, own, constant, slack = zip(*relations, strict=True)
        weights = np.zeros((len(relations), width))
        for row, places, values in zip(weights, columns, own, strict=True):
            row[places] = values
        return cls(np.array([at[-1] for at in columns]), weights, *map(np.array, (constant, slack)))

    def hide(self, rows: np.ndarray) -> np.ndarray:
        """The (rows, columns) without their derived cells."""
        rows = rows.copy()
        rows[:, self.columns] = 0
        return rows

    def show(self, rows: np.ndarray) -> np.ndarray:
        """The (..., columns) rows with their derived cells worked out."""
        rows = rows.copy()
        for at, column in enumerate(self.columns):
            rows[..., column] = 0
            rows[..., column] = 0.0 - self._misfit(rows, at)
        return rows

    def outside(self, rows: np.ndarray) -> np.ndarray:
        """Which derived cells are not what the others give."""
        found = np.zeros(rows.shape, bool)
        for at, column in enumerate(self.columns):
            found[:, column] = np.abs(self._misfit(rows, at)) > self.slack[at]
        return found

    def reconcile(self, rows: np.ndarray, drawn: np.ndarray) -> np.ndarray:
        """The `drawn` rows, with any cell that the observed `rows` determine worked out."""
        drawn, lacks = np.where(np.isnan(rows), drawn, rows), np.isnan(rows)
        for at, weights in enumerate(self.weights):
            own = np.flatnonzero(weights)
            is_lone = lacks[..., own] & (lacks[..., own].sum(-1, keepdims=True) == 1)
            others = np.where(lacks, 0, drawn)
            exact = 0.0 - self._misfit(others, at)[..., None] / weights[own]
            drawn[..., own] = np.where(is_lone, exact, drawn[..., own])
        return np.where(lacks, self.show(drawn), rows)

    def _misfit(self, rows: np.ndarray, at: int) -> np.ndarray:
        own = np.flatnonzero(self.weights[at])
        return rows[..., own] @ self.weights[at, own] - self.constant[at]


def find_relations(table: np.ndarray, candidates: np.ndarray) -> Iterator[Relation]:
    """Sums, differences and means among three or more of the `candidates`.

    No relation has the last column of an earlier one, nor any part of an earlier plain sum.
    """
    if not 3 <= len(candidates) <= MAX_COLUMNS:
        return
    cells = table[: 10 * MAX_ROWS, candidates]
    cells = cells[~np.isnan(cells).any(1)][:MAX_ROWS]
    if len(cells) < max(MIN_ROWS, 2 * len(candidates)):
        return
    varies = np.ptp(cells, axis=0) > 0
    candidates, cells = candidates[varies], cells[:, varies] / np.abs(cells[:, varies]).max(0)
    correlation = np.atleast_2d(np.corrcoef(cells.T)) + 1e-12 * np.eye(len(candidates))
    basis: list[int] = []
    for at in range(len(candidates)):
        inverse = np.linalg.inv(correlation[np.ix_(basis, basis)])
        slopes = inverse @ correlation[basis, at]
        left = max(1 - slopes @ correlation[basis, at], 1e-12)
        used = np.flatnonzero(slopes**2 > MIN_T**2 * left * np.diag(inverse) / len(cells))
        members, relation = candidates[[*np.array(basis, int)[used], at]], None
        if left < MAX_RESIDUAL**2 and len(used) > 1:
            relation = _simple(table, members, np.append(-np.sign(slopes[used]), 1))
        if relation is not None:
            yield relation
            gone = relation.columns if (relation.weights > 0).all() else relation.columns[-1:]
            basis = [own for own in (*basis, at) if candidates[own] not in gone]
        elif left > 1e-9:
            basis.append(at)


def _simple(table: np.ndarray, columns: np.ndarray, signs: np.ndarray) -> Relation | None:
    """The sum or mean with these signs, if every row keeps to it but for rounding."""
    # A column that is alone on its side is the total, and is in range whenever its parts are.
    lone = np.flatnonzero([(signs == sign).sum() == 1 for sign in signs])
    order = np.argsort(np.isin(np.arange(len(signs)), lone), kind="stable")
    columns, signs = columns[order], signs[order] * signs[order[-1]]
    cells = table[:, columns]
    cells = cells[~np.isnan(cells).any(1)]
    errors = np.array([_step(column) / 2 for column in cells.T]) + 1e-6 * np.abs(cells).max(0)
    for size in (1, 1 / (len(signs) - 1))[: 1 + len(lone)]:
        weights = np.append(size * signs[:-1], 1)
        sums, slack = cells @ weights, float(np.abs(weights) @ errors)
        for constant in 0.0, 1.0, 100.0, float(np.median(sums)):
            is_close = np.abs(sums - constant).max() <= slack
            if (
                is_close
                and np.sqrt(np.mean((sums - constant) ** 2)) < MAX_RESIDUAL * cells[:, -1].std()
            ):
                return Relation(columns, weights, constant, slack)
    return None


def _step(values: np.ndarray) -> float:
    """The last decimal place to which the values are written, or zero if there is none."""
    for decimals in range(MAX_DECIMALS + 1):
        if (values == values.round(decimals)).all():
            return 10.0**-decimals
    return 0.0
