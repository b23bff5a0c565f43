"""From the user's table to the one that is fitted: which rows, in what order and in what units."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.cluster import DBSCAN
from sklearn.neighbors import NearestNeighbors

from wmm.estimators.checks import FEWEST_ROWS
from wmm.estimators.columns.supports import Coordinates
from wmm.estimators.scaling import SURVEY_ROWS, Scaling, fit_scaling, rounding_variance
from wmm.inference.modes.search import SEARCH_ROWS
from wmm.inference.summaries.partitions import least_size
from wmm.io.columns import is_calendar

SAMPLE = SEARCH_ROWS * 7 // 8  # of the searched rows, those that are left to chance
FENCE = 3.0  # how many times the other rows' range a wild one lies beyond them
_WILD_NOTE = "{} row(s) lie very far from all others and were not fitted."


class Prepared(NamedTuple):
    """A table that is ready to fit. Its first rows are a random sample, but for remote groups."""

    table: np.ndarray  # (fitted rows, fitted columns), standardised, with NaN for missing cells
    rounding: np.ndarray  # (fitted columns,): the variance of each column's rounding error
    original: np.ndarray  # (rows, columns), as the user gave it
    order: np.ndarray  # (fitted rows,): where each is in the original
    places: np.ndarray  # (rows,): where each, or its twin, is in `table`; −1 if it is not fitted
    scaling: Scaling
    notes: list[str]

    def led_by(self, rows: np.ndarray) -> "Prepared":
        """The same table with these fitted rows first, where the search sees them."""
        front = np.concatenate([rows, np.setdiff1d(np.arange(len(self.table)), rows)])
        places = np.where(self.places >= 0, np.argsort(front)[self.places], -1)
        return self._replace(table=self.table[front], order=self.order[front], places=places)


def prepare(
    original: np.ndarray,
    names: list[str],
    standardise: bool,
    rng: np.random.Generator,
    coordinates: Coordinates | None = None,
) -> Prepared:
    """Prepare a table whose order means nothing, so that the fit cannot depend on that order."""
    coordinates = coordinates or Coordinates()
    table = coordinates.hide(original)
    hashes = row_hashes(table)
    order = np.argsort(hashes, kind="stable")[rng.permutation(len(table))]
    empty, wild = np.isnan(original).all(1), wild_rows(table)
    order = order[~(empty | wild)[order]]
    if len(order) < FEWEST_ROWS:
        raise ValueError(f"A fit needs at least {FEWEST_ROWS} rows with values, not {len(order)}.")
    units, notes = fit_scaling(table[order], names, standardise, coordinates.blanked())
    notes += _calendar_notes(table, names, units)
    if wild.any():
        notes.append(_WILD_NOTE.format(wild.sum()))
    if empty.any():
        notes.append(f"{empty.sum()} row(s) have no values, so their answers are only guesses.")
    standard = units.apply(table[order])
    rounding, repeats = rounding_variance(standard), pd.Series(hashes[order]).duplicated().values
    are_copies = _are_copies(np.nan_to_num(standard), repeats, rounding) if repeats.any() else False
    if are_copies:
        notes.append(f"{repeats.sum()} row(s) repeat others exactly and were fitted once.")
        order, standard = order[~repeats], standard[~repeats]
    places = np.full(len(table), -1)
    places[order] = np.arange(len(order))
    if are_copies:
        places = pd.Index(hashes[order]).get_indexer(hashes)
    units = units._replace(coordinates=coordinates)
    prepared = Prepared(standard, rounding, original, order, places, units, notes)
    remote = _missed_groups(standard)
    return prepared.led_by(np.append(np.arange(SAMPLE), remote)) if len(remote) else prepared


def prepare_in_order(table: np.ndarray, names: list[str], standardise: bool) -> Prepared:
    """Prepare a table whose order matters. A wild row keeps its place, as one with no values."""
    wild = wild_rows(table)
    calm = np.where(wild[:, None], np.nan, table)
    units, notes = fit_scaling(calm, names, standardise)
    notes += _calendar_notes(table, names, units)
    if wild.any():
        notes.append(_WILD_NOTE.format(wild.sum()))
    standard, order = units.apply(calm), np.arange(len(table))
    places = np.where(wild, -1, order)
    return Prepared(standard, rounding_variance(standard), table, order, places, units, notes)


def _calendar_notes(table: np.ndarray, names: list[str], units: Scaling) -> list[str]:
    """Only the user knows whether a season is part of the question, so such columns stay in."""
    return [
        f"Column {names[at]} looks like part of a date: leave it out, unless rows should count as "
        "alike for being close in time."
        for at in units.kept
        if is_calendar(names[at], table[:, at])
    ]


def row_hashes(table: np.ndarray) -> np.ndarray:
    """A number for each row, which only equal rows share."""
    # Zero and NaN each have several bit patterns.
    cells = np.nan_to_num(table + 0.0, copy=False, nan=np.inf)
    return pd.util.hash_pandas_object(pd.DataFrame(cells), index=False).to_numpy()


def _are_copies(table: np.ndarray, repeats: np.ndarray, rounding: np.ndarray) -> bool:
    """Whether the repeated rows are too exact to be separate measurements that rounded alike."""
    if len(distinct := table[~repeats]) < 5:
        return False
    neighbours = NearestNeighbors(n_neighbors=2, algorithm="brute").fit(distinct)
    gaps = neighbours.kneighbors(distinct[:500])[0][:, 1]
    return bool(np.quantile(gaps, 0.1) > 1.5 * np.sqrt(12 * rounding.sum()))


def wild_rows(table: np.ndarray) -> np.ndarray:
    """Which rows are too few to be a cluster, and so far out that they would set the scale."""
    few = least_size(len(table)) - 1
    if len(table) < 10 * few:
        return np.zeros(len(table), bool)
    # NaN sorts last, so the high end is found as the low end of the negatives.
    low, high = (sign * np.partition(sign * table, few, axis=0)[few] for sign in (1, -1))
    has_range = (high > low) & ((~np.isnan(table)).sum(0) >= 10 * few)
    margin = np.where(has_range, FENCE * (high - low), np.inf)
    wild = ((table < low - margin) | (table > high + margin)).any(1)
    # Where many rows are wild in one column or another, heavy tails are the table's nature.
    return wild & (wild.sum() <= 2 * few)


def _missed_groups(table: np.ndarray) -> np.ndarray:
    """Rows of small, remote groups, to be put among the first, which alone are searched.

    Their share is exaggerated there, and set right when the other rows join.
    """
    if len(table) <= 2 * SEARCH_ROWS:
        return np.zeros(0, int)
    table = np.nan_to_num(table[:SURVEY_ROWS])
    neighbours = NearestNeighbors(n_neighbors=8, algorithm="brute").fit(table[:SAMPLE])
    gaps = neighbours.kneighbors(table[SAMPLE:])[0][:, -1]
    limit = 2 * np.quantile(gaps, 0.9) + 1e-9
    remote = np.flatnonzero(gaps > limit)[:5000]
    if not len(remote):
        return remote
    groups = DBSCAN(eps=limit, min_samples=6).fit_predict(table[SAMPLE + remote])
    # The long tail of a sampled cluster is remote too, but reaches all the way back to the limit.
    apart = pd.Series(gaps[remote]).groupby(groups).transform("min").to_numpy() > 1.5 * limit
    turns = pd.Series(groups).groupby(groups).cumcount().to_numpy()
    wanted = np.flatnonzero(apart & (groups >= 0) & (turns < 24))
    return SAMPLE + remote[wanted[np.argsort(turns[wanted])][: SEARCH_ROWS - SAMPLE]]
