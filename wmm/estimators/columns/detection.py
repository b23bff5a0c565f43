"""Which type each column has: as declared, or else as its dtype and values suggest."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from wmm.estimators import checks
from wmm.estimators.columns.counts import are_counts
from wmm.estimators.columns.ordinal import is_scale
from wmm.estimators.gtm.coding import MOST_LEVELS, Coding, read_words

TYPES = ("continuous", "positive", "share", "count", "ordinal", "binary", "category", "angle")
# A fit reports these for columns that it leaves out. Given back to it, they declare nothing.
LEFT_OUT = ("constant", "derived")
MIN_CELLS = 20  # fewer are often all positive, or all whole, by chance

ColumnTypes = str | Mapping[str | int, str]


def check_column_types(asked: object) -> None:
    """Refuse a `column_types` argument that makes no sense for any table."""
    for kind in asked.values() if isinstance(asked, Mapping) else [asked]:
        if not (isinstance(asked, Mapping) and kind in LEFT_OUT):
            checks.check_choice("column_types", kind, ("auto", *TYPES))


def declared(asked: ColumnTypes, names: list[str]) -> list[str | None]:
    """The type that `asked` gives to each column, if any."""
    if isinstance(asked, str):
        asked = dict.fromkeys(range(len(names)), asked)
    given = {checks.position("column_types", column, names): kind for column, kind in asked.items()}
    return [kind if (kind := given.get(at)) in TYPES else None for at in range(len(names))]


def read_categories(X: object, asked: ColumnTypes) -> Coding | None:
    """The coding of the columns of words, and of those whose numbers are declared to be names."""
    kinds = {asked} if isinstance(asked, str) else set(asked.values())
    if not isinstance(X, pd.DataFrame) and ("category" not in kinds or np.ndim(X) != 2):  # type: ignore[arg-type]
        return None
    frame = pd.DataFrame(X).copy(deep=False)
    for at, kind in enumerate(declared(asked, list(map(str, frame.columns)))):
        cells = frame.iloc[:, at]
        if kind == "category" and cells.dtype.kind in "iufO":
            frame.isetitem(at, cells.astype("category").cat.as_unordered())
        elif kind and cells.dtype == "category" and cells.cat.categories.dtype.kind in "iuf":
            frame.isetitem(at, cells.astype(float))
    coding = read_words(frame)
    if coding is not None and not isinstance(X, pd.DataFrame):
        for at, labels in enumerate(coding.labels):
            if labels and labels != list(map(str, range(len(labels)))):
                raise ValueError(
                    f"In an array, the category in column {at} must have the codes 0, 1, … and no "
                    "others: pass a DataFrame."
                )
    return coding


def stated_types(
    table: np.ndarray, X: object, names: list[str], coding: Coding, asked: ColumnTypes
) -> list[str | None]:
    """The types that are declared, or that `X`'s dtypes tell. It is given as a `table` too."""
    dtypes = list(X.dtypes) if isinstance(X, pd.DataFrame) else [table.dtype] * len(names)
    types: list[str | None] = []
    for at, kind in enumerate(declared(asked, names)):
        is_ordered = getattr(dtypes[at], "ordered", False)
        if labels := coding.labels[at]:
            # One type for the whole table speaks only of its numbers.
            kind = None if isinstance(asked, str) else kind
            types.append(_of_words(names[at], labels, is_ordered, kind))
            continue
        if kind is not None:
            _check_cells(table[:, at], names[at], kind)
        elif dtypes[at].kind == "b":
            kind = "binary"
        elif is_ordered:
            kind = "ordinal"
        types.append(kind)
    return types


def find_types(table: np.ndarray, stated: list[str | None]) -> list[str]:
    """The `stated` types, and for the other columns those that their values suggest."""
    columns = zip(stated, table.T, strict=True)
    return [kind or _of_values(cells[~np.isnan(cells)]) for kind, cells in columns]


def _of_words(name: str, labels: list[str], is_ordered: bool, kind: str | None) -> str:
    found = "binary" if len(labels) == 2 else "ordinal" if is_ordered else "category"
    if kind == "ordinal" and not is_ordered:
        raise ValueError(
            f"Column {name} holds words, such as {labels[0]!r}, whose order is unknown: write them "
            "as numbers, or as an ordered pandas Categorical."
        )
    if kind not in (None, found, "category", "ordinal"):
        raise ValueError(
            f"Column {name} holds {len(labels)} word(s), such as {labels[0]!r}, so its type cannot "
            f"be {kind}."
        )
    return kind or found


def _of_values(values: np.ndarray) -> str:
    if len(values) < MIN_CELLS:
        return "continuous"
    if is_scale(values) or np.isin(values, (0, 1)).all():
        return "binary" if np.ptp(values) == 1 else "ordinal"
    if are_counts(values).all():
        return "count"
    return "continuous" if values.min() < 0 else "share" if values.max() <= 1 else "positive"


def _check_cells(cells: np.ndarray, name: str, kind: str) -> None:
    """Refuse a training column that its declared type cannot describe."""
    is_wrong, wanted = {
        "positive": (cells < 0, "not negative"),
        "share": ((cells < 0) | (cells > 100), "from 0 to 1, or from 0 to 100"),
        "count": (~are_counts(cells) & ~np.isnan(cells), "a whole number from 0"),
    }.get(kind, (np.zeros(1, bool), ""))
    if is_wrong.any():
        row = is_wrong.argmax()
        raise ValueError(
            f"Row {row} of column {name} is {cells[row]:g}, but a cell of type {kind} is {wanted}."
        )
    most = {"binary": 2, "ordinal": MOST_LEVELS}.get(kind)
    if most and (count := len(np.unique(cells[~np.isnan(cells)]))) > most:
        raise ValueError(
            f"Column {name} has {count:,} different values, and type {kind} allows {most}."
        )
