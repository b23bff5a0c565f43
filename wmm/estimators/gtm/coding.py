"""Which noise each of the user's columns has, and how its cells become numbers."""

from collections.abc import Mapping
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api import types

from wmm.estimators import checks
from wmm.io.cells import is_empty, to_number
from wmm.wording import listed

KINDS = ("gaussian", "bernoulli", "categorical", "poisson")
NOISE_OF_TYPE = {"b": "bernoulli", "u": "poisson"}  # by NumPy's letter for a kind of type
MOST_LEVELS = 100

Noise = str | Mapping[str | int, str]


class Coding(NamedTuple):
    """For each of the user's columns."""

    kinds: list[str]
    labels: list[list[str] | None]  # the words for which 0, 1, … stand, in a column of words
    levels: list[list[float] | None]  # the values that a Bernoulli or categorical column can have


def check_noise(noise: object) -> None:
    """Refuse a `noise` argument that makes no sense for any table."""
    if isinstance(noise, Mapping):
        for kind in noise.values():
            checks.check_choice("noise", kind, KINDS)
    else:
        checks.check_choice("noise", noise, ("auto", *KINDS))


def read_types(X: object, noise: Noise) -> Coding | None:
    """The coding of a DataFrame, as far as its types and words tell."""
    if not isinstance(X, pd.DataFrame):
        return None
    asked = _asked(noise, list(map(str, X.columns)))
    found = [_read_type(cells, kind) for (_, cells), kind in zip(X.items(), asked, strict=True)]
    return Coding._make(list(field) for field in zip(*found, strict=True)) if found else None


def as_numbers(X: ArrayLike, coding: Coding | None) -> ArrayLike:
    """A DataFrame with numbers for its words. Anything else is left for scikit-learn to judge."""
    if not isinstance(X, pd.DataFrame) or coding is None or X.shape[1] != len(coding.kinds):
        return X
    frame = X.copy(deep=False)
    for at, ((_, cells), labels) in enumerate(zip(X.items(), coding.labels, strict=True)):
        # pandas reads words such as "1" and "2" as numbers, which must not pass for codes.
        if _is_wordy(cells) or any(to_number(label, ".") is not None for label in labels or ()):
            frame.isetitem(at, _numbers(cells, labels))
    return frame


def settle(table: np.ndarray, names: list[str], noise: Noise, typed: Coding | None) -> Coding:
    """The whole coding, once the table is numbers."""
    if typed is None:
        kinds = [kind or "gaussian" for kind in _asked(noise, names)]
        typed = Coding(kinds, [None] * len(names), [None] * len(names))
    kinds, labels, declared = typed
    levels: list[list[float] | None] = []
    for name, kind, column, known in zip(names, kinds, table.T, declared, strict=True):
        if kind == "categorical":
            known = known or np.unique(column[~np.isnan(column)]).tolist()
            if len(known) > MOST_LEVELS:
                raise ValueError(
                    f"Column {name} has {len(known):,} categories and the limit is {MOST_LEVELS}: "
                    "leave it out if it is an identifier, or merge its rare categories."
                )
        levels.append({"bernoulli": [0.0, 1.0], "categorical": known}.get(kind))
    return Coding(kinds, labels, levels)


def check_cells(table: np.ndarray, names: list[str], coding: Coding) -> None:
    """Refuse a cell to which its column's noise gives no probability."""
    for name, column, kind, levels in zip(names, table.T, coding.kinds, coding.levels, strict=True):
        if kind == "gaussian":
            continue
        if levels is None:
            is_right, wanted = (column >= 0) & (column == column.round()), "a count"
        else:
            is_right, wanted = (
                np.isin(column, levels),
                "one of " + listed(map("{:g}".format, levels)),
            )
        if (wrong := np.flatnonzero(~is_right & ~np.isnan(column))).size:
            raise ValueError(
                f"Row {wrong[0]} of column {name} is {column[wrong[0]]:g}, but {kind} noise "
                f"needs {wanted}."
            )


def _asked(noise: Noise, names: list[str]) -> list[str | None]:
    if isinstance(noise, str):
        return [None if noise == "auto" else noise] * len(names)
    by_position = {checks.position("noise", column, names): kind for column, kind in noise.items()}
    return [by_position.get(at) for at in range(len(names))]


def _is_wordy(cells: pd.Series) -> bool:
    return types.is_string_dtype(cells.dtype) or isinstance(cells.dtype, pd.CategoricalDtype)


def _read_type(
    cells: pd.Series, asked: str | None
) -> tuple[str, list[str] | None, list[float] | None]:
    if cells.dtype.kind in "mM":
        raise ValueError(f"Column {cells.name} holds dates or times: leave it out.")
    if not _is_wordy(cells):
        return asked or NOISE_OF_TYPE.get(cells.dtype.kind, "gaussian"), None, None
    if isinstance(cells.dtype, pd.CategoricalDtype):
        categories = cells.cat.categories
        if categories.dtype.kind in "iuf":
            return asked or "categorical", None, sorted(categories.astype(float))
        labels = list(map(str, categories))
    else:
        counts = cells.dropna().astype(str).value_counts()
        counts = counts[[not is_empty(word) for word in counts.index]]
        numeric = counts[[to_number(word, ".") is not None for word in counts.index]].sum()
        # Measurements with a stray word among them must be reported, and not taken for categories.
        if 2 * numeric >= counts.sum() and asked != "categorical":
            return asked or "gaussian", None, None
        if asked is None and len(counts) > 10 and counts.max() == 1:
            raise ValueError(
                f"Column {cells.name} never repeats, like an identifier: leave it out."
            )
        labels = sorted(counts.index)
    if asked in ("gaussian", "poisson") or (asked == "bernoulli" and len(labels) > 2):
        raise ValueError(
            f"Column {cells.name} holds {len(labels)} words, such as {labels[0]!r}, which {asked} "
            "noise cannot describe."
        )
    return asked or "categorical", labels, list(map(float, range(len(labels))))


def _numbers(cells: pd.Series, labels: list[str] | None) -> np.ndarray:
    codes, distinct = pd.factorize(cells)
    values = []
    for code, cell in enumerate(distinct):
        word = f"{cell:.15g}" if isinstance(cell, float) else str(cell)
        if labels is None:
            # One gap is enough to turn a column of booleans into one of objects.
            value = float(cell) if isinstance(cell, Real | np.bool_) else to_number(word, ".")
        else:
            value = labels.index(word) if word in labels else None
        if value is None and not is_empty(word):
            wanted = "a number" if labels is None else f"one of {listed(labels)}"
            raise ValueError(
                f"Row {(codes == code).argmax()} of column {cells.name} is {word[:40]!r}, which is "
                f"not {wanted}."
            )
        values.append(np.nan if value is None else value)
    # A missing cell has the code −1.
    return np.array([*values, np.nan], float)[codes]


def read_words(X: object) -> Coding | None:
    """The coding of a DataFrame in which only words and unordered codes are categories, if any."""
    if not isinstance(X, pd.DataFrame) or (typed := read_types(X, "auto")) is None:
        return None
    labels = [
        [f"{code:.15g}" for code in codes] if codes and not words and not dtype.ordered else words
        for words, codes, dtype in zip(typed.labels, typed.levels, X.dtypes, strict=True)
    ]
    kinds = ["categorical" if words else "gaussian" for words in labels]
    levels = [list(map(float, range(len(words)))) if words else None for words in labels]
    return Coding(kinds, labels, levels) if any(labels) else None
