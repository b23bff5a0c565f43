"""Read one sheet of an .xlsx workbook."""

from collections.abc import Iterator
from itertools import islice
from typing import IO
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile
from zlib import error as ZlibError

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from wmm.io.cells import to_amount
from wmm.io.layout import Record, Source, choose_marks, find_header, first_rows
from wmm.io.totals import statistic_named
from wmm.wording import counted, listed

_MAX_SHORT_ROWS = 20


def open_workbook(handle: IO[bytes], header: bool | None, sheet: str | None) -> Source | None:
    """Find the sheet and how it is laid out, or give None if it is blank."""
    try:
        book = CalamineWorkbook.from_filelike(handle)
        with ZipFile(handle) as archive:
            index = ElementTree.fromstring(archive.read("xl/workbook.xml"))
            name = _active_sheet(book, index) if sheet is None else _named_sheet(book, sheet)
            _refuse_bare_formulas(archive, index, name)
        cells = book.get_sheet_by_name(name, load_merged_cells=False)
    except (BadZipFile, CalamineError, ElementTree.ParseError, KeyError, ZlibError):
        raise ValueError("the file is not a whole .xlsx workbook; save it again as .xlsx") from None

    # Only numbers that were typed as text have a decimal mark to find.
    typed = first_rows(_records(cells, None))
    decimal = choose_marks({"": typed})[1] if typed else "."
    if not (sample := first_rows(_records(cells, decimal))):
        return None
    count = len(book.sheet_names)
    kind = f"sheet {name!r}" + f" (of {count} sheets; --sheet chooses another)" * (count > 1)
    return Source(_records(cells, decimal), find_header(sample, "", decimal, header), kind, "row")


def _records(cells: CalamineSheet, decimal: str | None) -> Iterator[Record]:
    """Yield the rows, with stored numbers spelt with `decimal`, or left blank if that is None."""

    def as_text(value: object) -> str:
        if isinstance(value, bool) or not isinstance(value, int | float):
            return str(value)
        return str(value).removesuffix(".0").replace(".", decimal) if decimal else ""

    # The rows are counted from the top of the sheet, but a margin on the left is dropped.
    for line, row in enumerate(cells.iter_rows() if cells.start else (), 1):
        yield line, [as_text(value) for value in row]


def _named_sheet(book: CalamineWorkbook, wanted: str) -> str:
    for name in book.sheet_names:
        if name.casefold() == wanted.casefold():
            return name
    names = listed(map(repr, book.sheet_names))
    raise ValueError(f"the workbook has no sheet {wanted!r}; it has {names}")


def _active_sheet(book: CalamineWorkbook, index: ElementTree.Element) -> str:
    """The visible sheet that was active, unless it holds only notes or summary statistics."""
    view = index.find("{*}bookViews/{*}workbookView")
    tab = 0 if view is None else int(view.get("activeTab", 0))
    sizes = {
        one.name: _count_data_rows(book.get_sheet_by_name(one.name, load_merged_cells=False))
        for one in book.sheets_metadata
        if one.visible == SheetVisibleEnum.Visible and one.typ == SheetTypeEnum.WorkSheet
    }
    active = dict(enumerate(book.sheet_names)).get(tab, "")
    tables = [name for name, size in sizes.items() if size]
    if len(tables) == 1:
        return tables[0]
    # A short table beside a much longer one may be its summary by group.
    if active in sizes and (
        sizes[active] > _MAX_SHORT_ROWS or 2 * sizes[active] >= max(sizes.values())
    ):
        return active
    names = listed(map(repr, tables or book.sheet_names))
    raise ValueError(f"the table could be on any of the sheets {names}; choose one with --sheet")


def _count_data_rows(cells: CalamineSheet) -> int:
    """Count, among the first rows but one, those with a number and no label such as ``mean``."""
    return sum(
        any(to_amount(cell, mark) is not None for cell in row for mark in ".,")
        and not statistic_named(row[0])
        for row in islice(first_rows(_records(cells, ".")).values(), 1, 3 * _MAX_SHORT_ROWS)
    )


def _refuse_bare_formulas(archive: ZipFile, index: ElementTree.Element, name: str) -> None:
    """Refuse formulas that a program wrote and no spreadsheet has calculated."""
    sheet = next(one for one in index.iterfind("{*}sheets/*") if one.get("name") == name)
    link = next(value for key, value in sheet.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = {one.get("Id"): one.attrib["Target"] for one in links}[link]

    stored = {}
    with archive.open(target[1:] if target.startswith("/") else f"xl/{target}") as part:
        for _, element in ElementTree.iterparse(part):
            if element.tag.endswith("}row"):
                for cell in element.iterfind("*/{*}f/.."):
                    if cell.get("t") != "str" or cell.find("{*}v") is None:
                        stored[cell.get("r", "?")] = cell.findtext("{*}v", "")
                element.clear()
    # XlsxWriter stores 0 for every formula, and asks for the workbook to be calculated on opening.
    is_stale = index.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
    is_stale &= set(stored.values()) == {"0"}
    if bare := [place for place, value in stored.items() if is_stale or not value]:
        raise ValueError(
            f"sheet {name!r} has {counted(len(bare), 'formula')} with no stored value "
            f"({listed(bare)}); open the workbook in a spreadsheet, recalculate it and save it"
        )
