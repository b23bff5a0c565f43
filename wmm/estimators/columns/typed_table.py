"""Preparing a table whose columns have types."""

import numpy as np

from wmm.estimators.columns.angles import find_angles
from wmm.estimators.columns.bounded import find_bounds
from wmm.estimators.columns.compositions import Compositions
from wmm.estimators.columns.counts import Counts
from wmm.estimators.columns.ordinal import Levels, levels_of
from wmm.estimators.columns.supports import Coordinates, Supports
from wmm.estimators.columns.totals import Relation, Totals, find_relations
from wmm.estimators.preparation import Prepared
from wmm.estimators.scaling import SURVEY_ROWS, Scaling
from wmm.wording import listed

MEASURED = ("continuous", "positive", "share", "count")
COARSE = 0.1  # the share of a column's cells at one value, above which its steps are large


def find_coordinates(
    table: np.ndarray, types: list[str], asked: list[str | None], names: list[str]
) -> tuple[Coordinates, list[str]]:
    """The coordinates in which to fit the user's table, and notes on them."""
    is_free = [
        kind in MEASURED and own in (None, "share") for kind, own in zip(types, asked, strict=True)
    ]
    wholes, sums, notes = [], [], []
    for relation in find_relations(table, np.flatnonzero(is_free)):
        *parts, last = (names[at] for at in relation.columns)
        if _is_whole(table, relation):
            wholes.append(relation)
            notes.append(
                f"Columns {listed([*parts, last])} add up to {relation.constant:g}, and were "
                "fitted together."
            )
        elif asked[relation.columns[-1]] is None:
            sums.append(relation)
            notes.append(f"Column {last} follows from {listed(parts)} and was not fitted.")
    angles = [at for at, kind in enumerate(types) if kind == "angle"]
    return Coordinates(
        Totals.of(sums[::-1], len(names)) if sums else None,
        Compositions.of(table, wholes) if wholes else None,
        find_angles(table, [at for at in angles if not np.isnan(table[:, at]).all()]),
    ), notes


def with_supports(prepared: Prepared, types: list[str], n_labels: np.ndarray) -> Prepared:
    """The same table, with a scaling that keeps each column to the values of its type.

    `n_labels` is the number of words in each of the user's columns.
    """
    units = prepared.scaling
    angles, compositions = units.coordinates.angles, units.coordinates.compositions
    cells = units.fitted_cells(prepared.original[prepared.order])
    ends, counts, levels = {}, [], {}
    for at, column in enumerate(units.kept):
        kind, values = types[column], cells[~np.isnan(cells[:, at]), at]
        if compositions is not None and column in compositions.columns:
            ends[at] = 0.0, np.inf
        elif kind == "angle" and angles is not None:
            own = np.argmax(angles.columns == column)
            ends[at] = angles.cut[own], angles.cut[own] + angles.turn[own]
        elif kind in ("positive", "share"):
            ends[at] = 0.0, np.inf if kind == "positive" else 1.0 if values.max() <= 1 else 100.0
        elif kind == "count":
            counts.append(at)
        elif kind == "ordinal" and n_labels[column]:
            levels[at] = np.arange(float(n_labels[column]))
        elif kind in ("ordinal", "binary") and not n_labels[column]:
            levels[at] = levels_of(values)
    sample = cells[:SURVEY_ROWS]
    coarse = [*levels, *(at for at in counts if _commonest_share(sample[:, at]) > COARSE)]
    supports = Supports(
        find_bounds(cells, ends),
        Counts(np.array(counts)) if counts else None,
        Levels.of(levels) if levels else None,
        np.array(sorted(coarse)) if coarse else None,
    )
    return prepared._replace(scaling=units._replace(supports=supports))


def final_types(
    types: list[str] | None, labels: list[list[str] | None], units: Scaling
) -> list[str]:
    """The `types`, once it is known which columns are parts of a whole, or were left out."""
    found = np.array(types or ["category" if own else "continuous" for own in labels], object)
    totals, compositions, _ = units.coordinates
    left_out = np.setdiff1d(np.arange(len(found)), units.kept)
    found[left_out] = np.where(units.scale[left_out] == 0, "constant", "derived")
    if totals is not None:
        found[totals.columns] = "derived"
    if compositions is not None:
        found[compositions.columns] = "share"
    return list(map(str, found))


def _is_whole(table: np.ndarray, relation: Relation) -> bool:
    is_sum = (relation.weights == 1).all() and relation.constant in (1, 100)
    return bool(is_sum and not (table[:, relation.columns] < 0).any())


def _commonest_share(column: np.ndarray) -> float:
    counts = np.unique(column[~np.isnan(column)], return_counts=True)[1]
    return counts.max(initial=0) / max(counts.sum(), 1)
