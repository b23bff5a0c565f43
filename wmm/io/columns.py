"""Decide which columns of a table are measurements, and read them as numbers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from wmm.io.cells import is_empty, is_price, split_unit, to_number, unescaped
from wmm.io.roles import Column, is_calendar, reason_to_set_aside, result_columns
from wmm.io.tables import Table
from wmm.io.totals import summary_rows
from wmm.wording import listed

__all__ = [
    "Measurements",
    "choose_measurements",
    "find_column",
    "is_calendar",
    "match_columns",
    "match_measurements",
    "numbers_and_words",
    "words_in",
]

_FAR = 3  # times the size of all its column's other numbers, at which a cell's reading is doubted


class Measurements(NamedTuple):
    """The columns to fit, and why the others are left out.

    Attributes
    ----------
    values
        Float64 numbers, unless words were asked for, with NaN for empty cells, indexed
        like the table's cells.
    set_aside
        The reason for each other column, in the table's order.
    """

    values: pd.DataFrame
    set_aside: dict[str, str]


def choose_measurements(
    table: Table,
    columns: Sequence[str] | None = None,
    ignore: Iterable[str] = (),
    reserved: Iterable[str] = (),
    wordy: Collection[str] = (),
) -> Measurements:
    """Take the numeric columns, leaving out text, dates, IDs, row counters and class codes.

    Parameters
    ----------
    table
        A whole table.
    columns
        Take exactly these, in this order, whatever they look like.
    ignore
        Columns to leave out.
    reserved
        Columns with another use, such as the true classes.
    wordy
        Columns to take as categories, whatever they look like.

    Raises
    ------
    ValueError
        If a name is unknown, no column is left, or a measurement is not a finite number.
    """
    excluded = {find_column(table, name): "ignored as asked" for name in ignore}
    excluded |= {find_column(table, name): "reserved for another use" for name in reserved}
    asked = list(dict.fromkeys(find_column(table, name) for name in columns or ()))
    for name in asked:
        if name in excluded:
            raise ValueError(f"column {name!r} is both chosen and {excluded[name]}; name it once")

    remedy = (
        "correct or empty the cell, name it with --missing, or leave the column out with --ignore"
    )
    results = result_columns(table.cells)
    set_aside, chosen = {}, {}
    for name in table.cells.columns:
        if name in excluded:
            set_aside[name] = excluded[name]
        elif columns is not None and name not in asked:
            set_aside[name] = "not chosen"
        elif name in wordy:
            chosen[name] = words_in(table, name)
        elif columns is None and name in results:
            set_aside[name] = "results of an earlier run"
        else:
            column = _read(table, name)
            if columns is None and (reason := reason_to_set_aside(table, name, column)):
                set_aside[name] = reason
            else:
                chosen[name] = _finite(table, name, column, remedy)
    if not chosen:
        reasons = listed(f"{name!r}: {reason}" for name, reason in set_aside.items())
        raise ValueError(f"no numeric column to fit ({reasons}); choose some with --columns")

    values = pd.DataFrame({name: chosen[name] for name in asked or chosen}, copy=False)
    for name in asked:
        if values[name].isna().all():
            raise ValueError(f"column {name!r} has no values; leave it out of --columns")
    if lines := summary_rows(table.cells[list(set_aside)], values.select_dtypes(float)):
        where = f"{table.row_word}{'s' * (len(lines) > 1)} {listed(map(str, lines))}"
        verb, them = ("hold", "them") if len(lines) > 1 else ("holds", "it")
        raise ValueError(
            f"{where} {verb} the totals, means or other statistics of the other rows; delete "
            f"{them}, or move {them} to the middle of the table to be fitted as data"
        )
    return Measurements(values, set_aside)


def match_measurements(
    table: Table, names: Sequence[str], wordy: Collection[str] = ()
) -> Measurements:
    """Take a fitted model's columns from a new table, or from a chunk of one.

    The values come back under `names`, in that order, and as text for those that are `wordy`.
    """
    found = match_columns(table, names)
    remedy = "correct or empty the cell, or name it with --missing"
    values = {
        name: words_in(table, column)
        if name in wordy
        else _finite(table, column, _read(table, column, bare=True), remedy)
        for name, column in zip(names, found, strict=True)
    }
    set_aside = {name: "not in the model" for name in table.cells.columns if name not in found}
    return Measurements(pd.DataFrame(values), set_aside)


def match_columns(table: Table, names: Sequence[str]) -> list[str]:
    """The table's own names for a fitted model's columns.

    They are found by name, or by position if the table has no header and as many columns as there
    are `names`.
    """
    present = list(table.cells.columns)
    if table.has_header or (len(present) != len(names) and set(names) <= set(present)):
        found = [find_column(table, name) for name in names]
    elif len(present) == len(names):
        found = present
    else:
        raise ValueError(
            f"the table has no header and {len(present)} columns, but the model needs "
            f"{len(names)}; add a header that names {listed(map(repr, names))}"
        )
    if len(set(found)) < len(found):
        raise ValueError(f"the model needs {listed(map(repr, names))}; spell the header just so")
    return found


def numbers_and_words(table: Table) -> tuple[list[str], list[str]]:
    """The columns whose first rows are measurements, and those that repeat a few words."""
    first, results = replace(table, cells=table.cells.head(2000)), result_columns(table.cells)
    numbers, words = [], []
    for name in (name for name in table.cells.columns if name not in results):
        column = _read(first, name)
        cells = [cell for cell in column.cells if cell]
        reason = reason_to_set_aside(first, name, column)
        is_wordy = reason != "dates" and 2 * np.isfinite(column.numbers).sum() < len(cells)
        if not reason:
            numbers.append(name)
        elif is_wordy and 1 < len(set(cells)) <= min(100, len(cells) / 2):
            words.append(name)
    return numbers, words


def words_in(table: Table, name: str) -> pd.Series:
    """A column's text, missing where a cell is empty."""
    cells = [cell or None for cell in _cells(table, name)]
    return pd.Series(cells, index=table.cells.index, name=name)


def find_column(table: Table, name: str) -> str:
    """Give the table's own spelling of a name, which may differ in case if only one matches."""
    present: pd.Index[str] = table.cells.columns
    if name in present:
        return name
    matches = [column for column in present if _fold(column) == _fold(name)]
    if len(matches) > 1:
        raise ValueError(f"{name!r} could be {listed(map(repr, matches))}; use the exact spelling")
    if not matches:
        raise ValueError(f"the table has no column {name!r}; it has {listed(map(repr, present))}")
    return matches[0]


def _fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", unescaped(name)).casefold().split())


def _cells(table: Table, name: str) -> list[str]:
    """A column's cells, unescaped, and blank wherever they count as empty."""
    cells = ["" if is_empty(cell) else unescaped(cell) for cell in table.cells[name].tolist()]
    if not table.missing:
        return cells
    words = {code.strip().casefold() for code in table.missing}
    numbers = {to_number(code.replace(table.decimal, "."), ".") for code in words} - {None}
    return [
        ""
        if cell.casefold() in words or to_number(split_unit(cell)[0], table.decimal) in numbers
        else cell
        for cell in cells
    ]


def _read(table: Table, name: str, bare: bool = False) -> Column:
    """Read a column's numbers, in the unit that most of its cells have.

    With `bare`, a number without that unit counts too, as those that ``impute`` fills in must.
    """
    cells = _cells(table, name)
    numbers = np.array([to_number(cell, table.decimal) for cell in cells], dtype=float)
    parts = {at: split_unit(cells[at]) for at in np.flatnonzero(np.isnan(numbers)) if cells[at]}
    units = Counter(
        unit for text, unit in parts.values() if unit and to_number(text, table.decimal) is not None
    )
    unit, count = units.most_common(1)[0] if units else ("", 0)
    if 2 * count <= sum(map(bool, cells)):
        return Column(cells, numbers, "")
    if not bare:
        numbers[numbers != 0] = np.nan  # Among percentages, 0.5 could mean two things.
    for at, (text, own) in parts.items():
        if own == unit:
            numbers[at] = to_number(text, table.decimal)
    return Column(cells, numbers, unit)


def _finite(table: Table, name: str, column: Column, remedy: str) -> "pd.Series[float]":
    for at in np.flatnonzero(~np.isfinite(column.numbers)):
        if cell := column.cells[at]:
            mark = "comma" if table.decimal == "," else "point"
            detail = f" with a decimal {mark}" if re.fullmatch(r"-?\d*[.,]\d+", cell) else ""
            if column.unit:
                detail = f" in {column.unit}, like the others"
            raise ValueError(
                f"{table.row_word} {table.cells.index[at]}, column {name!r}: {cell[:40]!r} is not "
                f"a finite number{detail}; {remedy}"
            )
    if (doubtful := _doubtful_thousands(column, table.decimal)) is not None:
        value = column.numbers[doubtful]
        raise ValueError(
            f"{table.row_word} {table.cells.index[doubtful]}, column {name!r}: "
            f"{column.cells[doubtful]!r} could be {value:g} or {value / 1000:g}; write it with the "
            "table's own decimal mark, and no thousands separator"
        )
    return pd.Series(column.numbers, index=table.cells.index, copy=False)


def _doubtful_thousands(column: Column, decimal: str) -> int | None:
    """The position of a cell like ``1.011`` among ``0,98`` and ``1,2``, if there is one.

    By the table's marks it is in thousands, but its neighbours suggest the other decimal mark.
    """
    sizes, other = np.abs(np.nan_to_num(column.numbers)), "," if decimal == "." else "."
    either = [
        at
        for at in np.flatnonzero(sizes >= 1000).tolist()
        if other in (cell := column.cells[at]) and to_number(split_unit(cell)[0], other) is not None
    ]
    rest = np.delete(sizes, either)
    if either and (rest % 1).any() and sizes[either].min() > _FAR * rest.max():
        return None if is_price(column.cells[either[0]]) and decimal == "." else either[0]
    return None
