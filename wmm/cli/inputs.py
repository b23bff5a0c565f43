"""Columns of classes, and options of the form NAME=VALUE."""

from collections.abc import Sequence

import pandas as pd

from wmm.io.cells import is_empty
from wmm.io.tables import Table


def classes_in(table: Table, name: str, option: str) -> pd.Series:
    """A column of classes, missing where a cell is empty."""
    classes = table.cells[name].map(lambda cell: None if is_empty(cell) else cell.strip())
    if classes.count() < 2:
        raise ValueError(f"column {name!r} must give a class for at least two rows to be {option}")
    return classes


def given_values(pairs: Sequence[str]) -> dict[str | int, float]:
    """What ``--given COLUMN=NUMBER`` says."""
    values: dict[str | int, float] = {}
    for pair in pairs:
        name, _, value = pair.rpartition("=")
        try:
            values[name] = float(value)
        except ValueError:
            raise ValueError(f"--given takes COLUMN=NUMBER, such as x=1.5, not {pair!r}") from None
    return values
