"""The table that a model was fitted to, as its results need it, and how to find it again."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wmm.cli.inputs import Choice, choose
from wmm.cli.predicting import measured
from wmm.estimators.base import Estimator
from wmm.io.cells import unescaped
from wmm.io.columns import Measurements, find_column, words_in
from wmm.io.outputs import names_beside
from wmm.io.tables import Table
from wmm.report.inputs import as_fitted, in_cells, is_held


class Sharing(NamedTuple):
    """What the options say of the page, which is the file that people pass on."""

    show: Sequence[str] = ()  # columns that were left out of the fit, but are wanted on the page
    rows: bool = True


class Source(NamedTuple):
    """All the training rows, in order."""

    name: str
    table: Table
    measurements: Measurements  # under the table's names
    truth: pd.Series | None
    shown: list[str]  # the columns that the page holds beside the fitted ones
    page_has_rows: bool
    is_held: np.ndarray | None = None  # by row, if only the model is left and may lack some
    outcomes: Sequence[str] = ()  # the shown columns that are to be compared between clusters

    def describe(self) -> dict[str, Any]:
        """What `recover` needs in ``summary.json``, since ``clusters.csv`` does not say it."""
        lines = self.table.cells.index.to_numpy()
        jumps = np.flatnonzero(np.diff(lines, prepend=lines[0]) != 1)
        return {
            "name": self.name,
            "row_word": self.table.row_word,
            "line_of_row": {str(row): int(lines[row]) for row in jumps},
            "missing": self.table.missing,
            "shown_columns": self.shown,
            "outcomes": list(self.outcomes),
            "page_has_rows": self.page_has_rows,
        }


def from_table(
    name: str, table: Table, choice: Choice, sharing: Sharing
) -> tuple[Source, dict[str, Any], dict[str, Any]]:
    """The source that the options make of a table, the estimator's arguments and the fit's."""
    measurements, truth, arguments, extras = choose(table, choice)
    asked, ignored = (
        {find_column(table, name) for name in names} for names in (sharing.show, choice.ignore)
    )
    if choice.known is not None and find_column(table, choice.known) in ignored:
        raise ValueError(
            f"--known puts the classes of {choice.known!r} in the model, so it cannot be ignored"
        )
    if choice.columns is None:
        allowed = set(measurements.set_aside)
    else:
        allowed = set() if truth is None else {truth.name}
    shown = [column for column in measurements.set_aside if column in (allowed - ignored) | asked]
    # A file's name may hold bytes that are no text.
    name = name.encode(errors="replace").decode()
    source = Source(name, table, measurements, truth, shown, sharing.rows)
    return source._replace(outcomes=[name for name in shown if name in asked]), arguments, extras


def recover(model: Estimator, folder: Path) -> Source | None:
    """The source in a folder of results, if those are whole and for the rows of `model`."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        source = _read_back(model, folder)
        values = model.encode(as_fitted(model, source.measurements.values))
        if len(values) == len(model.map_) and is_held(model, np.arange(len(values)), values).all():
            return source
    return None


def held_by(model: Estimator, name: str) -> Source:
    """The fitted columns as the model itself holds them, with empty rows for those it does not."""
    values = model.training_rows()
    cells, held = in_cells(model, values), is_held(model, np.arange(len(values)), values)
    table = Table(cells, ".", True, "", "row")
    return Source(name, table, Measurements(cells, {}), None, [], True, held)


def _read_back(model: Estimator, folder: Path) -> Source:
    facts = json.loads((folder / "summary.json").read_bytes())
    # A summary of wmm 0.1 does not say which columns may be shared, so its page gets none.
    about = facts.get("table", {})
    with (folder / "clusters.csv").open(encoding="utf-8", newline="") as handle:
        separator, decimal = (";", ",") if ";map_1;" in handle.readline() else (",", ".")
        handle.seek(0)
        written = pd.read_csv(handle, sep=separator, header=None, dtype=object, na_filter=False)
    header, first_answer = written.iloc[0].tolist(), model.annotate().columns[0]
    width = header.index(first_answer)
    # A model that was fitted in Python has no names, and its results have those that we gave them.
    fitted = list(getattr(model, "feature_names_in_", header[:width]))
    given = [*fitted, *facts["set_aside"]]
    own_names = dict(zip(map(unescaped, names_beside(given, header[width:])), given, strict=True))
    names = [own_names.get(unescaped(name), name) for name in header[:width]]
    cells = written.iloc[1:, :width].set_axis(names, axis="columns")

    rows = pd.RangeIndex(len(cells))
    offsets = {int(row): line - int(row) for row, line in about.get("line_of_row", {}).items()}
    lines = rows + pd.Series({0: 0} | offsets).reindex(rows, method="ffill").to_numpy()
    word, missing = about.get("row_word", "row"), tuple(about.get("missing", ()))
    table = Table(cells.set_axis(lines), decimal, True, "", word, missing)
    return Source(
        about.get("name", "clusters.csv"),
        table,
        Measurements(measured(model, table, fitted), facts["set_aside"]),
        words_in(table, facts["truth"]["column"]) if "truth" in facts else None,
        [name for name in about.get("shown_columns", []) if name in table.cells],
        about.get("page_has_rows", True),
        outcomes=[name for name in about.get("outcomes", []) if name in table.cells],
    )
