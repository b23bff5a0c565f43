"""Find a table's separator, decimal mark and header from its first rows."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from wmm.io.cells import is_empty, is_price, to_amount, to_number
from wmm.io.headers import numbers_are_names, stacked

# In order of preference, where they read a file equally well.
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}

_SAMPLE_LINES = 1000
_SAMPLE_CELLS = 50_000

Record = tuple[int, list[str]]
"""A row's line in the file, and its cells."""

Rows = dict[int, list[str]]
"""The cells of each row that is not blank, by its line in the file."""


class Layout(NamedTuple):
    """How to read a table. Lines count from 1."""

    separator: str
    decimal: str
    header_line: int | None
    header: list[str]
    """One entry for each column, blank where the file gives no name."""
    first_line: int
    """The line at which the data may begin."""
    title_lines: list[int]


class Source(NamedTuple):
    """An open text file or worksheet."""

    records: Iterable[Record]
    layout: Layout
    kind: str
    """What to call it in the sentence that says how it was read."""
    row_word: str


def first_rows(records: Iterable[Record]) -> Rows:
    """Enough of the rows that are not blank to decide the layout."""
    sample, n_cells = {}, 0
    for line, row in islice((one for one in records if "".join(one[1]).strip()), _SAMPLE_LINES):
        sample[line] = row
        n_cells += len(row)
        if n_cells > _SAMPLE_CELLS and len(sample) >= 50:
            break
    return sample


def choose_marks(readings: Mapping[str, Rows]) -> tuple[str, str]:
    """Choose the separator and decimal mark under which the most cells are numbers.

    Parameters
    ----------
    readings
        The first rows as split by each possible separator. A worksheet has the one key ``""``.
    """
    if _is_one_column_of_decimal_commas(readings.get("\t", {})):
        readings = {"\t": readings["\t"]}

    def score(separator: str, decimal: str) -> tuple[bool, int, int, int]:
        rows = list(readings[separator].values())
        numbers = [cell for cell in chain(*rows) if to_amount(cell, decimal) is not None]
        # Splitting "31 Jan 2024 10:00" or "1;2;3" finds numbers too, but no names to go over them.
        width = _usual_width(rows)
        names = [len(row) == width > 1 and all(map(_is_name, row)) for row in rows]
        # Words that are in most rows are no header.
        named = any(names) and np.mean(names[len(rows) // 2 :]) <= 0.5
        # "0,63;0,66" holds two numbers when split at commas too, but shorter ones.
        length = sum(len(cell.strip()) for cell in numbers)
        return bool(named and numbers), len(numbers), length, 0 if separator == " " else width

    scores = {(key, mark): score(key, mark) for key in readings for mark in _marks(key)}
    separator, decimal = max(scores, key=scores.__getitem__)
    rows = readings[separator]
    usual, other = _marks(separator)
    if scores[separator, usual] == scores[separator, other]:
        _refuse_ambiguous_numbers(rows, other)
    return separator, decimal


def _is_name(cell: str) -> bool:
    return not cell.lstrip(" +-.,")[:1].isdigit()


def _usual_width(rows: list[list[str]]) -> int:
    return Counter(map(len, rows[len(rows) // 2 :])).most_common(1)[0][0]


def _marks(separator: str) -> tuple[str, str]:
    """Both decimal marks, the one that usually goes with the separator first."""
    return (",", ".") if separator == ";" else (".", ",")


def _is_one_column_of_decimal_commas(rows: Rows) -> bool:
    """Tell ``x`` above ``0,63`` from two columns, which would score more numbers."""
    name, *cells = ["\t".join(row) for row in rows.values()] or [""]
    return (
        "," not in name
        and any("," in cell for cell in cells)
        and all(is_empty(cell) or to_number(cell, ",") is not None for cell in cells)
    )


def _refuse_ambiguous_numbers(rows: Rows, mark: str) -> None:
    for line, row in rows.items():
        for cell in row:
            point, comma = to_amount(cell, "."), to_amount(cell, ",")
            is_settled = mark == "," and is_price(cell)
            if mark in cell and point is not None and comma is not None and not is_settled:
                raise ValueError(
                    f"line {line}: {cell!r} could be {point:g} or {comma:g}; save the table with "
                    "commas between cells, decimal points and no thousands separators"
                )


def find_header(
    rows: Rows, separator: str, decimal: str, wanted: bool | None, quoted: bool = False
) -> Layout:
    """Find the row that has words where the rows below it have numbers, or is unlike them.

    Parameters
    ----------
    rows, separator, decimal
        The first rows, and how they are written.
    wanted
        Whether the table has a header, if the user has said.
    quoted
        Whether every line starts with a quotation mark.
    """
    lines = list(rows)
    # The later rows show what data look like, whatever stands above them.
    body = lines[len(lines) // 2 :]
    width = _usual_width(list(rows.values()))
    if not any("".join(rows[line][width - 1 :]).strip() for line in body):
        # Only the data lines may end in a separator, so the header need not match that cell.
        rows = {line: row + [""] * (len(row) == width - 1) for line, row in rows.items()}
    text = [(row + [""] * width)[:width] for row in rows.values()]
    values = np.array([[to_amount(cell, decimal) for cell in row] for row in text], dtype=float)
    filled = np.array([[not is_empty(cell) for cell in row] for row in text])
    numbers = ~np.isnan(values)
    words = filled & ~numbers
    numeric = numbers[-len(body) :].sum(axis=0) > words[-len(body) :].sum(axis=0)
    n_used = filled[-len(body) :].any(axis=0).sum()
    n_words = words[:, numeric].sum(axis=1) if numeric.any() else words.sum(axis=1)
    like_data = numbers[:, numeric].sum(axis=1) > n_words
    like_data &= [len(row) >= width for row in rows.values()]
    full_rows = np.flatnonzero(like_data & (2 * filled.sum(axis=1) > n_used))
    start = int(full_rows[0]) if full_rows.size else len(lines)

    # R gives its column of row names no name. Between commas a short header is more often a
    # sign of unquoted commas below, so there the names must be quoted or counted, as R's are.
    counted = np.array_equal(values[start:, 0], np.arange(len(lines) - start) + 1)
    row_names = separator in (" ", "\t") or quoted or (counted and len(lines) - start > 2)
    headers = [_as_header(row, width, separator, row_names) for row in rows.values()]
    named = [row for row in range(start) if headers[row] and 2 * filled[row].sum() >= n_used]
    named = [row for row in named if n_words[row] and not like_data[row]]
    # Of equals, take the first after the last blank line: above it are notes, below it units.
    found = max(named, key=lambda row: (n_words[row], lines[row] - row), default=None)

    last = found
    if wanted is not False and start < len(lines) and found in (None, start - 1):
        upper = None if found is None else headers[found]
        if numbers_are_names(lines[start], text[start:], values[start:], upper, wanted):
            found, last = start if found is None else found, start
            headers[found] = stacked(upper, text[start]) if upper else text[start]

    if found is not None and last is not None and wanted is not False:
        # A name may be wrapped over several lines of a text file.
        height = 1 + "".join(rows[lines[last]]).count("\n") * bool(separator)
        header_line, header, first_line = lines[found], headers[found], lines[last] + height
    else:
        if found is None:
            # Nothing that holds a number in the table's shape may pass for a title.
            shaped = [len(row) >= width for row in rows.values()]
            found = int(np.argmax(shaped & numbers.any(axis=1)))
        header_line, header, first_line = None, [""] * width, lines[found]
        above = rows.get(first_line - 1, [])
        if separator != " " and len(above) > 1 and all(above):
            raise ValueError(
                f"line {first_line - 1} has {len(above)} names but the rows below have {width} "
                "cells; give each column one name, and quote cells that hold the separator"
            )

    # A separator at the end of each line makes no column.
    data = [row for line, row in rows.items() if line >= first_line]
    while len(header) > 1 and not any(
        "".join(row[len(header) - 1 :]).strip() for row in [header, *data]
    ):
        header = header[:-1]
    return Layout(separator, decimal, header_line, header, first_line, lines[:found])


def _as_header(row: list[str], width: int, separator: str, row_names: bool) -> list[str]:
    """Give the row as one name for each column, or nothing if it has another length."""
    if separator == " " and row[0] == "#":
        row = row[1:]  # as NumPy and gnuplot write it
    if row_names and len(row) == width - 1 > 1:
        row = ["", *row]
    while len(row) > width and not row[-1].strip():
        row = row[:-1]
    return row if len(row) == width else []
