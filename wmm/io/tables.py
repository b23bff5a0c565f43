"""Read CSV, Excel and Parquet files as tables of text."""

import csv
import io
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import IO
from zipfile import BadZipFile

import chardet
import numpy as np
import pandas as pd

from wmm.io.cells import to_number
from wmm.io.layout import SEPARATORS, Layout, Rows, choose_layout
from wmm.wording import counted

# A table of numbers has too few letters to tell code pages apart: offered more of them, detectors
# read a Western header as Thai or Cyrillic.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_ENCODING_BYTES = 4_000_000
_SAMPLE_LINES = 1000
_SAMPLE_CELLS = 50_000
_CHUNK_ROWS = 50_000


@dataclass(frozen=True, eq=False)
class Table:
    """A table as its file spells it.

    Attributes
    ----------
    cells
        Every cell's text, under unique column names, indexed by line of the file.
    decimal
        The decimal mark, ``"."`` or ``","``.
    has_header
        False if the names ``column_1``, ``column_2``, ... are ours.
    understood
        A sentence that says how the file was read.
    row_word
        What messages call an entry of the index: ``"line"``, or ``"row"`` if the file is not text.
    missing
        Words or numbers that count as empty cells, besides the usual ones.
    """

    cells: pd.DataFrame
    decimal: str
    has_header: bool
    understood: str
    row_word: str = "line"
    missing: tuple[str, ...] = ()


def read_table(
    source: str | os.PathLike[str],
    *,
    header: bool | None = None,
    sheet: str | None = None,
    missing: Sequence[str] = (),
) -> Table:
    """Read a whole CSV, TSV, .xlsx or Parquet file, or standard input if `source` is ``"-"``.

    Raises
    ------
    ValueError
        If the file has no rows, is damaged, or can be read in two ways.
    """
    chunks = list(read_chunks(source, _CHUNK_ROWS, header=header, sheet=sheet, missing=missing))
    return replace(chunks[0], cells=pd.concat([chunk.cells for chunk in chunks]))


def read_chunks(
    source: str | os.PathLike[str],
    rows: int,
    *,
    header: bool | None = None,
    sheet: str | None = None,
    missing: Sequence[str] = (),
) -> Iterator[Table]:
    """Yield what `read_table` reads, in pieces of 1 to `rows` rows.

    Text and Parquet files are streamed. A workbook is held in memory.
    """
    if rows < 1:
        raise ValueError(f"a chunk needs at least 1 row, not {rows}")
    any_rows = False
    with _open(source) as handle:
        # The first bytes tell the format even for a pipe or a misnamed file.
        signature = handle.read(4)
        handle.seek(0)
        if signature == b"PK\x03\x04":
            tables = _read_workbook(handle, rows, header, sheet)
        elif signature == b"PAR1":
            tables = _read_parquet(handle, rows)
        else:
            tables = _read_text(handle, rows, header)
        for table in tables:
            if len(table.cells):
                any_rows = True
                yield replace(table, missing=tuple(missing))
    if not any_rows:
        raise ValueError("the table has no rows of data; check that the export finished")


def unique_names(names: Iterable[str]) -> list[str]:
    """Name blank columns by position, and number repeats: ``x``, ``x_2``."""
    given = [name.strip() or f"column_{place}" for place, name in enumerate(names, 1)]
    reserved = set(given)
    chosen: dict[str, None] = {}
    for name in given:
        candidate, number = name, 1
        while candidate in chosen or (number > 1 and candidate in reserved):
            number += 1
            candidate = f"{name}_{number}"
        chosen[candidate] = None
    return list(chosen)


@contextmanager
def _open(source: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Open the source for reading twice, which for a pipe takes a copy on disk."""
    with nullcontext(sys.stdin.buffer) if source == "-" else open(source, "rb") as opened:
        if source != "-" and opened.seekable():
            yield opened
            return
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(opened, copy)
            copy.seek(0)
            yield copy


def _read_text(handle: IO[bytes], rows: int, header: bool | None) -> Iterator[Table]:
    encoding = chardet.detect(
        handle.read(_ENCODING_BYTES), max_bytes=_ENCODING_BYTES, include_encodings=_ENCODINGS
    )["encoding"]
    if encoding is None:
        raise ValueError("the file is not text, .xlsx or Parquet; save it as CSV or .xlsx")
    # UTF-8 includes ASCII, and allows for accents further down than was looked at.
    encoding = "utf-8" if encoding == "ascii" else encoding
    handle.seek(0)
    with io.TextIOWrapper(handle, encoding) as text:
        try:
            readings = {}
            for separator in SEPARATORS:
                # The parser reports a broken quote later, once the separator is known.
                if sample := _sample(_split(text, separator, strict=False)):
                    readings[separator] = sample
            if len(readings) < len(SEPARATORS):
                return  # nothing but separators
            layout = choose_layout(readings, header)
            kind = f"{encoding.upper().removesuffix('-SIG')} text"
            if len(layout.header) > 1:
                kind += f" separated by {SEPARATORS[layout.separator]}"
            for cells in _parse(text, layout, rows):
                yield _table(cells, layout, kind, "line")
        except UnicodeError:
            raise ValueError(f"the file is not all {encoding} text; save it as UTF-8") from None


def _split(text: IO[str], separator: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's line and cells, from the top, whatever its length."""
    text.seek(0)
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    with suppress(*([] if strict else [csv.Error])):
        for row in reader:
            yield line, row
            line = reader.line_num + 1


def _sample(rows: Iterable[tuple[int, list[str]]]) -> Rows:
    sample, n_cells = {}, 0
    for line, row in islice((item for item in rows if "".join(item[1]).strip()), _SAMPLE_LINES):
        sample[line] = row
        n_cells += len(row)
        if n_cells > _SAMPLE_CELLS and len(sample) >= 50:
            break
    return sample


def _parse(text: IO[str], layout: Layout, rows: int) -> Iterator[pd.DataFrame]:
    """Yield the cells below the header, indexed by line. Cells that a line lacks are missing."""
    first_rows = _sample(_split(text, layout.separator, strict=False))
    widths = [len(row) for line, row in first_rows.items() if line >= layout.first_line]
    # pandas takes a long first row's cells as an index, and refuses later trailing separators,
    # unless there are columns to spare.
    width = max([len(layout.header), *widths]) + 8
    text.seek(0)
    for _ in range(layout.first_line - 1):
        text.readline()
    line = layout.first_line
    try:
        for cells in pd.read_csv(
            text,
            sep=layout.separator,
            header=None,
            names=list(range(width)),
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            chunksize=rows,
            engine="python",  # the C engine cannot tell a short line from empty cells
        ):
            heights = pd.Series([1 + joined.count("\n") for joined in _joined(cells)], dtype=int)
            yield cells.set_axis(pd.Index(line + heights.cumsum() - heights))
            line += int(heights.sum())
    except pd.errors.EmptyDataError:
        return
    except (pd.errors.ParserError, csv.Error):
        raise ValueError(_locate_fault(text, layout, width)) from None


def _locate_fault(text: IO[str], layout: Layout, width: int) -> str:
    """Say where parsing stopped, since pandas counts records and not lines, or says nothing."""
    next_line = 1
    with suppress(csv.Error):
        for line, row in _split(text, layout.separator, strict=True):
            if line >= layout.first_line and len(row) > width:
                return _wrong_length(f"line {line}", len(row), layout)
            next_line = line + 1 + "".join(row).count("\n")
    return f'line {next_line} has a stray or unclosed quotation mark; remove it or write it as ""'


def _wrong_length(where: str, n_cells: int, layout: Layout) -> str:
    return (
        f"{where} has {counted(n_cells, 'cell')} but the table has {len(layout.header)} "
        "columns; delete it if it is a note, or give it one cell for each column"
    )


def _joined(cells: pd.DataFrame) -> list[str]:
    return ["".join(row) for row in cells.to_numpy(dtype=object, na_value="").tolist()]


def _table(cells: pd.DataFrame, layout: Layout, kind: str, row_word: str) -> Table:
    """Drop blank rows, check the length of the others, and name the columns."""
    width = len(layout.header)
    cells = cells.loc[[bool(joined.strip()) for joined in _joined(cells)]]
    too_long = [bool(joined.strip()) for joined in _joined(cells.iloc[:, width:])]
    wrong = cells.loc[cells.iloc[:, width - 1].isna().to_numpy() | np.array(too_long, dtype=bool)]
    if len(wrong):
        n_cells = int(wrong.iloc[0].count())
        raise ValueError(_wrong_length(f"{row_word} {wrong.index[0]}", n_cells, layout))

    facts = [kind, "decimal commas" if layout.decimal == "," else "decimal points"]
    facts.append(
        f"header on {row_word} {layout.header_line}" if layout.header_line else "no header"
    )
    if layout.title_lines:
        first, last = layout.title_lines[0], layout.title_lines[-1]
        span = f"{row_word} {first}" if first == last else f"{row_word}s {first} to {last}"
        facts.append(f"{span} skipped as a title")
    return Table(
        cells.iloc[:, :width].set_axis(unique_names(layout.header), axis="columns"),
        layout.decimal,
        layout.header_line is not None,
        f"Read as {', '.join(facts)}.",
        row_word,
    )


def _read_workbook(
    handle: IO[bytes], rows: int, header: bool | None, sheet: str | None
) -> Iterator[Table]:
    try:
        sheets = pd.read_excel(
            handle, sheet_name=None, header=None, dtype=object, na_filter=False, engine="openpyxl"
        )
    except (BadZipFile, KeyError, OSError, SyntaxError):
        raise ValueError("the file is not a whole .xlsx workbook; save it again as .xlsx") from None
    # Workbooks often open with a sheet of notes.
    name = sheet or max(sheets, key=lambda name: _rows_with_numbers(sheets[name]))
    cells = sheets[name].map(_worksheet_text).astype(object).set_axis(sheets[name].index + 1)
    cells = cells.loc[:, (cells != "").any().cummax()]  # a table need not start in column A
    if sample := _sample(zip(cells.index, cells.to_numpy().tolist(), strict=True)):
        layout = choose_layout({"": sample}, header)
        kind = f"sheet {name!r}" + (f" (of {len(sheets)} sheets)" if len(sheets) > 1 else "")
        for start in range(layout.first_line - 1, len(cells), rows):
            yield _table(cells.iloc[start : start + rows], layout, kind, "row")


def _rows_with_numbers(sheet: pd.DataFrame) -> int:
    """Count rows with a number, up to the three that make a table."""
    rows = sheet.head(_SAMPLE_LINES).to_numpy()
    return min(3, sum(any(to_number(str(cell), ".") is not None for cell in row) for row in rows))


def _worksheet_text(value: object) -> str:
    if isinstance(value, str):
        return value
    # pandas gives NaN for every error value, and a date is stored as its midnight.
    return "#N/A" if value != value else str(value).removesuffix(" 00:00:00")


def _read_parquet(handle: IO[bytes], rows: int) -> Iterator[Table]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def as_text(column: pa.Array) -> list[str]:
        with suppress(pa.ArrowException):  # lists and bytes have no cast to text
            column = column.cast(pa.string())
        return ["" if value is None else str(value) for value in column.to_pylist()]

    row = 1
    try:
        for batch in pq.ParquetFile(handle).iter_batches(batch_size=rows):
            columns = zip(unique_names(batch.schema.names), batch.columns, strict=True)
            cells = pd.DataFrame(
                {name: as_text(column) for name, column in columns},
                index=pd.RangeIndex(row, row + batch.num_rows),
                dtype=object,
            )
            yield Table(cells, ".", True, "Read as Parquet.", "row")
            row += batch.num_rows
    except (pa.ArrowException, OSError):
        raise ValueError("the Parquet file is cut off or damaged; export it again") from None
