"""Read CSV, Excel and Parquet files as tables of text."""

import bz2
import gzip
import lzma
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import IO, Any
from zipfile import BadZipFile, ZipFile, is_zipfile

import pandas as pd

from wmm.io.cells import TEXT, unique_names
from wmm.io.layout import Source
from wmm.io.parquet import read_parquet
from wmm.io.text import open_text
from wmm.io.workbooks import open_workbook
from wmm.memory import check_room
from wmm.wording import counted

__all__ = ["Table", "read_chunks", "read_table", "unique_names"]

_CHUNK_CELLS = 200_000

# The first bytes tell the format even for a pipe or a misnamed file.
_ZIP = b"PK\x03\x04"
_PARQUET = rb"PAR1[\x00-\x08\x0e-\x1f]"  # Text may start with PAR1 too, but goes on as text.
_COMPRESSIONS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}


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
    kinds
        What a typed file says of each column that is not plain numbers, such as ``"categories"``.
    """

    cells: pd.DataFrame
    decimal: str
    has_header: bool
    understood: str
    row_word: str = "line"
    missing: tuple[str, ...] = ()
    kinds: Mapping[str, str] = field(default_factory=dict)


def read_table(
    source: str | os.PathLike[str],
    *,
    header: bool | None = None,
    sheet: str | None = None,
    missing: Sequence[str] = (),
) -> Table:
    """Read a whole CSV, TSV, .xlsx or Parquet file, or standard input if `source` is ``"-"``.

    Parameters
    ----------
    source
        The file, which may be compressed.
    header
        Whether the table has a row of names. By default its cells decide.
    sheet
        The name of a workbook's sheet. By default it is the one that was active.
    missing
        Further words or numbers that count as empty cells.

    Raises
    ------
    ValueError
        If the file has no rows, is damaged, is too large, or can be read in two ways.
    """
    chunks = list(_read(source, _CHUNK_CELLS, header, sheet, missing, check_room))
    return replace(chunks[0], cells=pd.concat([chunk.cells for chunk in chunks]))


def read_chunks(
    source: str | os.PathLike[str],
    rows: int,
    *,
    header: bool | None = None,
    sheet: str | None = None,
    missing: Sequence[str] = (),
) -> Iterator[Table]:
    """Yield what `read_table` reads, in pieces of 1 to `rows` rows, however long the table is.

    Text and Parquet files are streamed. A workbook is held in memory.
    """
    if rows < 1:
        raise ValueError(f"a chunk needs at least 1 row, not {rows}")
    return _read(source, rows, header, sheet, missing, lambda rows, columns: None)


def _read(
    source: str | os.PathLike[str],
    rows: int,
    header: bool | None,
    sheet: str | None,
    missing: Sequence[str],
    check_size: Callable[[int, int], None],
) -> Iterator[Table]:
    def chunk_rows(columns: int) -> int:
        return min(rows, 1 + _CHUNK_CELLS // max(columns, 1))

    with _open(source) as handle:
        start = _first_bytes(handle)
        if sheet is not None and not start.startswith(_ZIP):
            raise ValueError("the file is not a workbook, so it has no sheets; leave out --sheet")
        if re.match(_PARQUET, start):
            if header is False:
                raise ValueError("a Parquet file always names its columns; leave out --no-header")
            tables: Iterator[Table] = (
                Table(cells, ".", True, "Read as Parquet.", "row", kinds=kinds)
                for cells, kinds in read_parquet(handle, chunk_rows, check_size)
            )
        elif start.startswith(_ZIP):
            tables = _tables(open_workbook(handle, header, sheet), chunk_rows)
        else:
            tables = _tables(open_text(handle, header), chunk_rows)

        total = 0
        for table in tables:
            total += len(table.cells)
            check_size(total, table.cells.shape[1])
            yield replace(table, missing=tuple(missing))
    if not total:
        raise ValueError("the table has no rows of data; check that the export finished")


def _first_bytes(handle: IO[bytes]) -> bytes:
    handle.seek(0)
    start = handle.read(16)
    handle.seek(0)
    return start


@contextmanager
def _open(source: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Open the source for reading twice, which for a pipe or an archive takes a copy on disk."""
    with ExitStack() as stack:

        def copied(stream: IO[bytes]) -> IO[bytes]:
            copy = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(stream, copy)
            return copy

        handle = sys.stdin.buffer if source == "-" else stack.enter_context(open(source, "rb"))
        if source == "-" or not handle.seekable():
            handle = copied(handle)
        start = _first_bytes(handle)
        try:
            for signature, decompress in _COMPRESSIONS.items():
                if re.match(signature, start):
                    handle = copied(decompress(handle))
            if start.startswith(_ZIP) and is_zipfile(handle):
                archive = ZipFile(handle)
                names = [name for name in archive.namelist() if not re.match("__MACOSX|.*/$", name)]
                if len(names) == 1:
                    handle = copied(archive.open(names[0]))
        except (BadZipFile, EOFError, gzip.BadGzipFile, lzma.LZMAError, RuntimeError, zlib.error):
            raise ValueError("the archive is cut off, damaged or locked; unpack it first") from None
        yield handle


def _tables(source: Source | None, chunk_rows: Callable[[int], int]) -> Iterator[Table]:
    """Drop blank rows, check the length of the others, and name the columns."""
    if source is None:
        return
    layout, word = source.layout, source.row_word
    names, understood = unique_names(layout.header), _describe(source)
    width = len(names)
    records = (
        (line, row)
        for line, row in source.records
        if line >= layout.first_line and "".join(row).strip()
    )
    while chunk := dict(islice(records, chunk_rows(width))):
        for line, row in chunk.items():
            if len(row) < width or "".join(row[width:]).strip():
                raise ValueError(
                    f"{word} {line} has {counted(len(row), 'cell')} but the table has {width} "
                    "columns; delete it if it is a note, or give it one cell for each column"
                )
        columns = zip(names, zip(*chunk.values(), strict=False), strict=False)
        cells = pd.DataFrame(
            {name: pd.array(column, dtype=TEXT) for name, column in columns}, index=list(chunk)
        )
        yield Table(cells, layout.decimal, layout.header_line is not None, understood, word)


def _describe(source: Source) -> str:
    layout, word = source.layout, source.row_word
    facts = [source.kind, "decimal commas" if layout.decimal == "," else "decimal points"]
    facts.append(f"header on {word} {layout.header_line}" if layout.header_line else "no header")
    if layout.title_lines:
        first, last = layout.title_lines[0], layout.title_lines[-1]
        span = f"{word} {first}" if first == last else f"{word}s {first} to {last}"
        facts.append(f"{span} skipped as a title")
    return f"Read as {', '.join(facts)}."
