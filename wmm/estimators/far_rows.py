"""New rows that lie far from every training row, and that a map would show among them.

Far from the rows a warp reverts to its prior, a grid has nowhere else to put a row, and any map of
many columns can cast a distant one into the middle.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.metrics.pairwise import nan_euclidean_distances

from wmm.estimators.preparation import row_hashes

SURVEYED = 256  # training rows that show how far apart ordinary neighbours are
CHUNK = 4096  # new rows that are compared at once


def unmapped(model: Any, X: ArrayLike | None, answers: pd.DataFrame) -> pd.DataFrame:
    """The `answers` for `X`, with NaN for the map's coordinates of each such row."""
    if X is None:
        return answers
    points, drawn = answers[["map_1", "map_2"]].to_numpy(), model.map_[model.training_.shown_rows]
    margin = 0.1 * np.ptp(drawn, axis=0)
    is_inside = ((points >= drawn.min(0) - margin) & (points <= drawn.max(0) + margin)).all(1)
    if hasattr(model, "grid_"):
        is_inside[:] = True
    rows = np.flatnonzero(is_inside)
    table = model.encode(X)[rows]
    far = _far_rows(model, table)
    # A training row keeps the place that it has in ``map_``.
    hidden = rows[far[~np.isin(row_hashes(table[far]), model.training_.hashes)]]
    answers.iloc[hidden, answers.columns.get_indexer(["map_1", "map_2"])] = np.nan
    return answers


def _far_rows(model: Any, table: np.ndarray) -> np.ndarray:
    """Those further from each kept row than the table's radius, and twice its wider gaps."""
    units, names = model.training_.scaling._replace(spikes=None), model.column_names()
    is_measured = [names[at] not in getattr(model, "categories_", ()) for at in units.kept]
    rows, kept = units.apply(table)[:, is_measured], model.training_.shown_table
    far = np.flatnonzero(~np.isnan(rows).all(1))
    if not len(far):
        return far
    # Rows in time order are not shuffled, so the survey strides over them.
    some = units.apply(kept[:: -(-len(kept) // SURVEYED)])[:, is_measured]
    gaps = np.fmin.reduce(nan_euclidean_distances(some) + np.diag(np.full(len(some), np.nan)))
    limit = np.fmax(np.sqrt(pd.DataFrame(some).var().sum()), 2 * pd.Series(gaps).quantile(0.99))
    # Nearly every row is cleared by the first few that it is compared with.
    for batch in np.split(kept, range(SURVEYED // 8, len(kept), SURVEYED)):
        if not len(far):
            break
        others = units.apply(batch)[:, is_measured]
        chunks = np.split(far, range(CHUNK, len(far), CHUNK))
        is_near = [(nan_euclidean_distances(rows[at], others) <= limit).any(1) for at in chunks]
        far = far[~np.concatenate(is_near)]
    return far
