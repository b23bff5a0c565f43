"""Write results as CSV that is safe to open in a spreadsheet."""

from collections.abc import Iterable, Sequence
from typing import TextIO

import numpy as np
import pandas as pd

from wmm.io.cells import TEXT, to_amount
from wmm.io.tables import Table

_BLOCK_CELLS = 200_000


def append_results(table: Table, results: pd.DataFrame) -> pd.DataFrame:
    """Put result columns after the table's own, matching rows by position.

    The results keep their names, so that scripts can rely on them. An input column with the
    same name, in any case, gets the suffix ``_input``.
    """
    if len(results) != len(table.cells):
        raise ValueError(f"{len(results)} rows of results for {len(table.cells)} rows of input")
    original = table.cells.set_axis(names_beside(list(table.cells), results), axis="columns")
    return pd.concat([original, results.set_axis(original.index)], axis="columns")


def names_beside(given: Sequence[str], results: Iterable[object]) -> list[str]:
    """What `append_results` calls the `given` columns, beside results of these names."""
    ours = {str(name).casefold() for name in results}
    taken = ours | {name.casefold() for name in given}
    names = []
    for name in given:
        if name.casefold() in ours:
            while name.casefold() in taken:
                name += "_input"
            taken.add(name.casefold())
        names.append(name)
    return names


def write_csv(
    frame: pd.DataFrame, handle: TextIO, header: bool = True, *, decimal: str = "."
) -> None:
    """Write a frame without its index, with an apostrophe before text that looks like a formula.

    Parameters
    ----------
    frame
        Columns of text, numbers or both.
    handle
        An open text file.
    header
        Whether to write the names; False for each chunk after the first.
    decimal
        The input table's decimal mark. With ``","``, cells are separated by semicolons and our
        numbers get decimal commas, like the user's own that are carried along as text.
    """

    def as_text(cell: object) -> object:
        if isinstance(cell, float) and cell == cell:
            return str(cell).replace(".", decimal)
        if not isinstance(cell, str):
            return cell
        # The writer would not quote a bare carriage return, which then starts a new row.
        text = cell.replace("\r\n", "\n").replace("\r", "\n")
        start = text.strip()
        formula = len(start) > 1 and start[0] in "=+-@" and to_amount(start, decimal) is None
        return "'" + text if formula else text

    names = [str(as_text(name)) for name in frame.columns]
    # As Python strings, a whole table's cells would take several times the memory that they do.
    step = 1 + _BLOCK_CELLS // max(len(names), 1)
    for start in range(0, max(len(frame), 1), step):
        block = frame.iloc[start : start + step]
        safe = block.copy()
        for position, (_, column) in enumerate(block.items()):
            if not pd.api.types.is_numeric_dtype(column):
                cells = column.to_numpy(object, copy=True)
                doubtful = np.arange(len(cells))
                if column.dtype == TEXT:
                    # Most of an input's cells are plain numbers, which need no second look.
                    is_plain = column.str.fullmatch(rf"-?[0-9]+([{decimal}][0-9]+)?")
                    doubtful = doubtful[~is_plain.to_numpy(bool, na_value=False)]
                for at in doubtful.tolist():
                    cells[at] = as_text(cells[at])
                safe.isetitem(position, cells)
        safe.to_csv(
            handle,
            sep=";" if decimal == "," else ",",
            decimal=decimal,
            header=names if header and not start else False,
            index=False,
            lineterminator="\n",
        )
