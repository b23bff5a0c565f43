"""Checks on a table that must name the line of its file, which the estimator does not know."""

import numpy as np
import pandas as pd

from wmm.io.cells import is_empty
from wmm.io.tables import Table


def refuse_empty_cells(table: Table, values: pd.DataFrame) -> None:
    """Refuse measurements with an empty cell."""
    rows, columns = np.nonzero(values.isna().to_numpy())
    if len(rows):
        raise ValueError(
            f"{table.row_word} {values.index[rows[0]]}, column {values.columns[columns[0]]!r} is "
            "empty, and empty cells cannot be used; fill it in or delete the row"
        )


def true_classes(table: Table, name: str) -> pd.Series:
    """A column of classes, missing where a cell is empty."""
    classes = table.cells[name].map(lambda cell: None if is_empty(cell) else cell.strip())
    if classes.count() < 2:
        raise ValueError(f"column {name!r} must give a class for at least two rows to be --truth")
    return classes
