"""Between the user's table and the one that is fitted: units, redundant columns and row order."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.cluster import DBSCAN
from sklearn.neighbors import NearestNeighbors

from wmm.inference.partitions import least_size
from wmm.inference.search import SEARCH_ROWS

FARTHEST = 1e6
FENCE = 3.0  # how many times the other rows' range a wild one lies beyond them
SURVEY_ROWS = 50_000  # how many rows are examined for copies, grids and missed groups


class Scaling(NamedTuple):
    """y = (row[kept] − shift) / scale, and each of the user's columns as a function of one y."""

    kept: np.ndarray  # (fitted columns,)
    shift: np.ndarray  # (columns,)
    scale: np.ndarray  # (columns,): zero for a constant, and negative for a mirrored copy
    source: np.ndarray  # (columns,): the fitted column that gives each of the user's
    bound: float  # on |y|, beyond which squares would swamp the arithmetic

    def apply(self, rows: np.ndarray) -> np.ndarray:
        """The user's rows as the model sees them."""
        standard = (rows[:, self.kept] - self.shift[self.kept]) / self.scale[self.kept]
        return standard.clip(-self.bound, self.bound, out=standard)

    def undo(self, rows: np.ndarray) -> np.ndarray:
        """The model's rows in the user's units, with the redundant columns put back."""
        return rows[:, self.source] * self.scale + self.shift

    def log_jacobian(self) -> float:
        """What to add to the model's log density to get one in the user's units."""
        return -float(np.log(self.scale[self.kept]).sum())


def fit_scaling(
    table: np.ndarray, names: list[str], standardise: bool
) -> tuple[Scaling, list[str]]:
    """The scaling of `table`, and a note on each column that it leaves out.

    A constant column, or one that is another in other units, would make the density infinite.
    """
    shift, spread = table.mean(0), table.std(0)
    varies = np.ptp(table, axis=0) > 0
    if not varies.any():
        raise ValueError(f"All {len(table)} rows are equal, so there is nothing to cluster.")
    notes = [
        f"Column {names[at]} is constant and was not fitted." for at in np.flatnonzero(~varies)
    ]
    source, signs = np.zeros(len(names), int), np.zeros(len(names))
    kept: list[int] = []
    # Copies have the same fingerprint up to its sign, so only those few pairs are compared.
    weights = np.random.default_rng(0).standard_normal(len(table))
    prints = (
        (weights @ table - weights.sum() * shift) / np.where(varies, spread, 1) / len(table) ** 0.5
    )
    for column in np.flatnonzero(varies):
        source[column], signs[column] = len(kept), 1
        for at in np.flatnonzero(np.abs(np.abs(prints[kept]) - abs(prints[column])) < 1e-4):
            correlation = np.corrcoef(table[:, column], table[:, kept[at]])[0, 1]
            if abs(correlation) > 1 - 1e-11:
                source[column], signs[column] = at, np.sign(correlation)
                notes.append(f"Column {names[column]} copies {names[kept[at]]} and was not fitted.")
                break
        else:
            kept.append(int(column))
    scale = signs * spread
    if not standardise:
        scale = scale / spread[kept][source]
        shift = shift - scale * shift[kept][source]
    bound = FARTHEST * (1.0 if standardise else max(table.max(), -table.min()))
    return Scaling(np.array(kept), shift, scale, source, float(bound)), notes


def rounding_variance(table: np.ndarray) -> np.ndarray:
    """step²/12 for each column, where the step is the usual gap between tied values."""
    variances = np.zeros(table.shape[1])
    # Rows that repeat whole may be copies, and say nothing of rounding, unless they are one number.
    rows = table[:SURVEY_ROWS] if table.shape[1] == 1 else np.unique(table[:SURVEY_ROWS], axis=0)
    for at, column in enumerate(rows.T):
        values = np.unique(column)
        # Evenly spaced values without ties are a design, and not the mark of rounding.
        if 1 < len(values) < len(column):
            variances[at] = np.quantile(np.diff(values), 0.1) ** 2 / 12
    # A rare flag's step is many standard deviations; no column is blurred more than an even one.
    return np.minimum(variances, table[:SURVEY_ROWS].var(0) / 3)


def canonical_order(table: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A random order that ignores the one in which rows came, and which rows in it are repeats."""
    hashes = pd.util.hash_pandas_object(pd.DataFrame(table + 0.0), index=False).to_numpy()
    order = np.argsort(hashes, kind="stable")[rng.permutation(len(table))]
    return order, pd.Series(hashes[order]).duplicated().to_numpy()


def are_copies(table: np.ndarray, repeats: np.ndarray, rounding: np.ndarray) -> bool:
    """Whether the repeated rows are too exact to be separate measurements that rounded alike."""
    if not repeats.any() or len(distinct := table[~repeats]) < 5:
        return False
    neighbours = NearestNeighbors(n_neighbors=2, algorithm="brute").fit(distinct)
    gaps = neighbours.kneighbors(distinct[:500])[0][:, 1]
    return bool(np.quantile(gaps, 0.1) > 1.5 * np.sqrt(12 * rounding.sum()))


def wild_rows(table: np.ndarray) -> np.ndarray:
    """Which rows are too few to be a cluster, and so far out that they would set the scale."""
    few = least_size(len(table)) - 1
    if len(table) < 10 * few:
        return np.zeros(len(table), bool)
    low, high = np.partition(table, [few, -1 - few], axis=0)[[few, -1 - few]]
    margin = np.where(high > low, FENCE * (high - low), np.inf)
    wild = ((table < low - margin) | (table > high + margin)).any(1)
    # Where many rows are wild in one column or another, heavy tails are the table's nature.
    return wild & (wild.sum() <= 2 * few)


def missed_groups_first(table: np.ndarray) -> np.ndarray:
    """An order in which small, remote groups are among the first rows, which alone are searched.

    Their share is exaggerated there, and set right when the other rows join.
    """
    order, sample = np.arange(len(table)), SEARCH_ROWS * 7 // 8
    if len(table) <= 2 * SEARCH_ROWS:
        return order
    neighbours = NearestNeighbors(n_neighbors=8, algorithm="brute").fit(table[:sample])
    gaps = neighbours.kneighbors(table[sample:SURVEY_ROWS])[0][:, -1]
    limit = 2 * np.quantile(gaps, 0.9) + 1e-9
    remote = np.flatnonzero(gaps > limit)[:5000]
    if not len(remote):
        return order
    groups = DBSCAN(eps=limit, min_samples=6).fit_predict(table[sample + remote])
    # The long tail of a sampled cluster is remote too, but reaches all the way back to the limit.
    apart = pd.Series(gaps[remote]).groupby(groups).transform("min").to_numpy() > 1.5 * limit
    turns = pd.Series(groups).groupby(groups).cumcount().to_numpy()
    wanted = np.flatnonzero(apart & (groups >= 0) & (turns < 24))
    chosen = sample + remote[wanted[np.argsort(turns[wanted])][: SEARCH_ROWS - sample]]
    return np.concatenate([order[:sample], chosen, np.setdiff1d(order[sample:], chosen)])
