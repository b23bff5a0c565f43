"""Decide which columns of a table are measurements, and read them as numbers."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from wmm.io.cells import is_empty, to_number
from wmm.io.tables import Table
from wmm.wording import listed

# These match a name as lower-case words, so that `SampleID` is "sample id".
_ID_NAME = re.compile(
    r"(.* )?(id|uuid|zip|zip ?code|post ?code|phone)|id .*|index level \d+|unnamed \d+"
    r"|index|idx|key|no|nr|(row|sample|subject|patient|case|record|serial)( ?(id|no|nr|number))?"
)
_CLASS_NAME = re.compile(
    r"(.* )?(labels?|class|classes|cluster|category|species|truth)( (code|no|number))?"
    r"|target|group|type|variety|cultivar"
)
_DATE_NAME = re.compile(r"(.* )?(date|datetime|timestamp)|date .*")
_DATE = re.compile(r"(\d{1,4}([-/.])\d{1,2}\2\d{1,4}|\d{1,2}[- ][^\W\d]{3,9}[- ]\d{2,4})([ T].*)?")
_CALENDAR = {  # names, and the least and greatest value that go with them
    r"(.* )?(year|yr)": (1000, 2200),
    r"(.* )?month|month of .*": (0, 12),
    r"quarter": (1, 4),
    r"week|week of .*": (0, 53),
    r"day|weekday|day of .*": (0, 366),
    r"hour|hour of .*": (0, 24),
}
_PADDED = re.compile(r"0\d+")
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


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

    set_aside = {}
    for name in table.cells.columns:
        if name in excluded:
            set_aside[name] = excluded[name]
        elif columns is not None:
            if name not in asked:
                set_aside[name] = "not chosen"
        elif name not in wordy and (reason := _reason_to_set_aside(table, name)):
            set_aside[name] = reason
    chosen = asked or [name for name in table.cells.columns if name not in set_aside]
    if not chosen:
        reasons = listed(f"{name!r}: {reason}" for name, reason in set_aside.items())
        raise ValueError(f"no numeric column to fit ({reasons}); choose some with --columns")

    remedy = "correct or empty the cell, delete the row, or leave the column out with --ignore"
    values = pd.DataFrame(
        {
            name: words_in(table, name) if name in wordy else _numbers(table, name, remedy)
            for name in chosen
        }
    )
    for name in asked:
        if values[name].isna().all():
            raise ValueError(f"column {name!r} has no values; leave it out of --columns")
    _refuse_totals(table, values.select_dtypes(float))
    return Measurements(values, set_aside)


def match_measurements(
    table: Table, names: Sequence[str], wordy: Collection[str] = ()
) -> Measurements:
    """Take a fitted model's columns from a new table, or from a chunk of one.

    The values come back under `names`, in that order, and as text for those that are `wordy`.
    """
    found = match_columns(table, names)
    values = {
        name: words_in(table, column)
        if name in wordy
        else _numbers(table, column, "correct or empty the cell")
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


def words_in(table: Table, name: str) -> pd.Series:
    """A column's text, missing where a cell is empty."""
    return table.cells[name].map(lambda cell: None if is_empty(cell) else cell.strip())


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


def is_calendar(name: str, values: np.ndarray) -> bool:
    """Whether a column's name and numbers are those of a part of a date, such as the month."""
    for pattern, (least, most) in _CALENDAR.items():
        if re.fullmatch(pattern, _title(name)):
            return bool(np.isin(values[~np.isnan(values)], np.arange(least, most + 1)).all())
    return False


def _title(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()


def _reason_to_set_aside(table: Table, name: str) -> str | None:
    cells = [cell.strip() for cell in table.cells[name].tolist() if not is_empty(cell)]
    if not cells:
        return "empty"
    parsed = [to_number(cell, table.decimal) for cell in cells]
    numbers = [number for number in parsed if number is not None]
    words = [cell for cell, number in zip(cells, parsed, strict=True) if number is None]
    title = _title(name)

    if _DATE_NAME.fullmatch(title) or 2 * sum(map(bool, map(_DATE.fullmatch, words))) > len(cells):
        return "dates"
    # Fractions are measurements whatever their name: `index` may be a refractive index.
    if all(number.is_integer() for number in numbers):
        if _CLASS_NAME.fullmatch(title):
            return "class labels"
        if _ID_NAME.fullmatch(title) or any(map(_PADDED.fullmatch, cells)):
            return "identifiers"
        if numbers and len(set(numbers)) == len(table.cells):
            unnamed_index = table.has_header and name == "column_1"
            if unnamed_index or _counts_rows(numbers):
                return "row counter"
    # A measurement with stray words in it must be reported, however often they repeat.
    other_words = {word for word in words if not _is_spoilt_number(word)}
    if len(other_words) > len(numbers):
        return f"text such as {words[0][:30]!r}"
    return None


def _counts_rows(numbers: list[float]) -> bool:
    """Whether distinct whole numbers leave no gap, and are too many for that to be chance."""
    in_order_from_the_top = numbers[0] in (0, 1) and numbers == sorted(numbers)
    fewest = 3 if in_order_from_the_top else 10
    return len(numbers) >= fewest and max(numbers) - min(numbers) == len(numbers) - 1


def _is_spoilt_number(word: str) -> bool:
    """Whether a cell is like ``<0.5``, ``(3)`` or ``inf``, or has the other decimal mark."""
    core = word.strip("<>≤≥=~*()+- ")
    return core.lower() in ("inf", "infinity") or any(
        to_number(core, mark) is not None for mark in ".,"
    )


def _numbers(table: Table, name: str, remedy: str) -> "pd.Series[float]":
    values = []
    for line, cell in zip(table.cells.index, table.cells[name].tolist(), strict=True):
        number = to_number(cell, table.decimal)
        if cell.strip() in table.missing or (number is None and is_empty(cell)):
            number = math.nan
        elif number is None or math.isinf(number):
            mark = "comma" if table.decimal == "," else "point"
            detail = f" with a decimal {mark}" if re.fullmatch(r"-?\d*[.,]\d+", cell) else ""
            raise ValueError(
                f"{table.row_word} {line}, column {name!r}: {cell[:40]!r} is not a finite "
                f"number{detail}; {remedy}"
            )
        values.append(number)
    return pd.Series(values, index=table.cells.index, dtype=np.float64)


def _refuse_totals(table: Table, values: pd.DataFrame) -> None:
    """Refuse a last row of totals, which would be fitted as one far outlier."""
    labelled = any(_TOTAL.fullmatch(cell.strip()) for cell in table.cells.iloc[-1])
    if labelled and np.isclose(values.iloc[:-1].sum(), values.iloc[-1], rtol=0.01).any():
        raise ValueError(
            f"{table.row_word} {values.index[-1]} holds the totals of the rows above; delete it"
        )
