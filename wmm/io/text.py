"""Read delimited text."""

import csv
import io
from collections.abc import Iterator
from itertools import islice
from typing import IO

import chardet

from wmm.io.layout import SEPARATORS, Record, Source, choose_marks, find_header, first_rows

# A table of numbers has too few letters to tell code pages apart: offered more of them, detectors
# read a Western header as Thai or Cyrillic.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_ENCODING_BYTES = 4_000_000
_MAX_CELL_LENGTH = 2**31 - 1


def open_text(handle: IO[bytes], header: bool | None) -> Source | None:
    """Find how the text is laid out, or give None if it is blank."""
    encoding = chardet.detect(
        handle.read(_ENCODING_BYTES), max_bytes=_ENCODING_BYTES, include_encodings=_ENCODINGS
    )["encoding"]
    if encoding is None:
        raise ValueError("the file is not text, .xlsx or Parquet; save it as CSV or .xlsx")
    # UTF-8 includes ASCII, and allows for accents further down than was looked at.
    encoding = "utf-8" if encoding == "ascii" else encoding
    csv.field_size_limit(_MAX_CELL_LENGTH)

    # A broken quote is reported later, once the separator is known.
    readings = {key: first_rows(_split(handle, encoding, key, strict=False)) for key in SEPARATORS}
    if not all(readings.values()):
        return None
    separator, decimal = choose_marks(readings)
    quoted = all(line.startswith('"') for line in islice(_lines(handle, encoding), 10))
    layout = find_header(readings[separator], separator, decimal, header, quoted)
    kind = f"{encoding.upper().removesuffix('-SIG')} text"
    if len(layout.header) > 1:
        kind += f" separated by {SEPARATORS[separator]}"
    records = _split(handle, encoding, separator, strict=True, first_line=layout.first_line)
    return Source(records, layout, kind, "line")


def _lines(handle: IO[bytes], encoding: str) -> Iterator[str]:
    handle.seek(0)
    text = io.TextIOWrapper(handle, encoding)
    try:
        yield from iter(text.readline, "")
    except UnicodeError:
        raise ValueError(f"the file is not all {encoding} text; save it as UTF-8") from None
    finally:
        if not handle.closed:
            text.detach()  # The wrapper would close the file, which is read several times.


def _split(
    handle: IO[bytes], encoding: str, separator: str, *, strict: bool, first_line: int = 1
) -> Iterator[Record]:
    """Yield each row from `first_line` on, whatever its length."""
    lines = islice(_lines(handle, encoding), first_line - 1, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = first_line
    try:
        for row in reader:
            yield line, row
            line = first_line + reader.line_num
    except csv.Error:
        raise ValueError(
            f'line {line} has a stray or unclosed quotation mark; remove it or write it as ""'
        ) from None
