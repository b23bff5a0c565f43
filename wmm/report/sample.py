"""Which rows and columns the page holds, so that its size is bounded whatever the table's."""

import html
import io
import json
import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from wmm.estimators.base import Estimator
from wmm.estimators.clustering import Clustering
from wmm.estimators.density import Density
from wmm.io.cells import is_empty, to_number
from wmm.io.outputs import append_results, write_csv
from wmm.plot.style import shorten
from wmm.report.importance import Importance, importance_of
from wmm.report.inputs import Known, is_held
from wmm.wording import counted

MOST_FITTED, MOST_CARRIED = 40, 12  # columns
MOST_CELLS = 200_000
MOST_CSV_BYTES = 2_000_000  # as the page spells them; the cells are in it once more, for display
MOST_SURVEYED_ROWS = 1000
LONGEST_NAME, LONGEST_CELL = 80, 120
DIGITS = 6
LEADING_ANSWERS = ("cluster", "probability", "predicted_class", "position")
# The page has one word for each of these, wherever it shows them. Files keep the library's names.
TERMS = {"probability": "certainty", "p_value": "novelty"}

_RECORD = re.compile(r'(?:[^"\n]+|"[^"]*")*+\n')


class Column(NamedTuple):
    """One column of the shown rows."""

    name: str
    cells: np.ndarray  # to be read: floats, or text in an array of objects
    numbers: np.ndarray | None  # to be measured, if the cells are numbers


class Sample(NamedTuple):
    """The rows on the page, in the table's order."""

    positions: np.ndarray  # among the training rows
    is_framed: np.ndarray  # whether each was fitted; a wild one must not set the scale of an axis
    names: Column  # a line of the file, or a label of the DataFrame's index
    carried: list[Column]  # the table's other columns, identifiers first
    fitted: dict[int, Column]  # by place among the model's columns, the most telling first
    importance: Importance
    values: np.ndarray  # (rows, the model's columns)
    answers: dict[str, Column]
    decimal: str  # the mark of a CSV file
    header: str  # of that file
    records: list[str]  # each row's part of that file
    notices: list[str]  # on what is left out

    def columns(self) -> list[Column]:
        """All of them, in the order of the page's table."""
        leading = [one for name, one in self.answers.items() if name in LEADING_ANSWERS]
        others = [one for name, one in self.answers.items() if name not in LEADING_ANSWERS]
        fitted = [self.fitted[at] for at in sorted(self.fitted)]
        return [self.names, *leading, *self.carried, *fitted, *others]


def choose(model: Estimator, known: Known) -> Sample:
    """As much of what is `known` as the page has room for."""
    rows, cells = np.arange(len(known.positions)), known.table.cells
    surveyed, importance = rows[:MOST_SURVEYED_ROWS], importance_of(model)
    places = np.argsort(-importance.shares, kind="stable")[:MOST_FITTED].tolist()
    fitted = [known.fitted[at] for at in places]
    others = cells.iloc[surveyed].drop(columns=known.fitted)
    carried = sorted(others, key=lambda name: not _is_identifier(others[name]))[:MOST_CARRIED]
    kept = cells.columns[cells.columns.isin([*fitted, *carried])]
    rows = rows[: MOST_CELLS // (len(kept) + known.answers.shape[1])]

    word, decimal = known.table.row_word, known.table.decimal
    results = known.answers.iloc[rows].assign(**{word: cells.index[rows]})
    frame = append_results(replace(known.table, cells=cells.iloc[rows][kept]), results)
    header, *records = _records(frame, decimal)
    # Bokeh embeds text as HTML-escaped JSON, inside a JavaScript string.
    sizes = np.cumsum([len(json.dumps(json.dumps(html.escape(record)))) for record in records])
    count = max(1, int(np.searchsorted(sizes, MOST_CSV_BYTES)))
    rows = np.argsort(known.positions[:count])
    frame = frame.iloc[rows]

    renamed = {name: frame.iloc[:, at] for at, name in enumerate(kept)}
    words = getattr(model, "categories_", {})
    return Sample(
        known.positions[rows],
        np.isin(known.positions[rows], model.training_.shown_rows),
        _as_given(frame[word], decimal),
        [_as_given(renamed[name], decimal) for name in carried],
        {
            at: _text(renamed[name])
            if model.column_names()[at] in words
            else _measured(renamed[name].name, known.values[rows, at])
            for at, name in zip(places, fitted, strict=True)
        },
        importance,
        known.values[rows],
        {name: _answer(frame[name].rename(TERMS.get(name, name))) for name in known.answers},
        decimal,
        header,
        [records[at] for at in rows],
        _notices(model, count, len(fitted), len(carried), others.shape[1])
        + _unheld(model, known, rows),
    )


def _is_identifier(cells: pd.Series) -> bool:
    return cells.dtype.kind != "f" and cells.astype(str).is_unique


def _records(frame: pd.DataFrame, decimal: str) -> list[str]:
    """The frame as `write_csv` has it, cut at the line ends that are not inside a cell."""
    handle = io.StringIO()
    write_csv(frame, handle, decimal=decimal)
    return _RECORD.findall(handle.getvalue())


def _as_given(cells: pd.Series, decimal: str) -> Column:
    """Text stays as it is spelt, so that ``007`` does, but is measured too if it is all numbers."""
    # A browser's numbers would change the last digits of a longer identifier.
    if cells.dtype.kind in "iuf" and not (cells.abs() > 2**53).any():
        return _measured(cells.name, cells.to_numpy(float, na_value=np.nan))
    column, numbers = _text(cells), []
    for cell in column.cells:
        number = np.nan if is_empty(cell) else to_number(cell, decimal)
        if number is None:
            return column
        numbers.append(number)
    return column._replace(numbers=np.array(numbers))


def _answer(cells: pd.Series) -> Column:
    """Four digits of each of the model's numbers are enough to read. The download has all."""
    if cells.dtype.kind not in "if":
        return _text(cells)
    rounded = cells.map("{:.4g}".format) if cells.dtype.kind == "f" else cells
    return Column(cells.name, rounded.to_numpy(float), cells.to_numpy(float))


def _text(cells: pd.Series) -> Column:
    spelt = cells.astype(object).where(cells.notna(), "")
    texts = [shorten(cell, LONGEST_CELL) for cell in spelt]
    return Column(shorten(cells.name, LONGEST_NAME), np.array(texts, object), None)


def _measured(name: object, numbers: np.ndarray) -> Column:
    """Each number is rounded to `DIGITS` of its size, or of the column's range if less."""
    finite = np.where(np.isfinite(numbers), numbers, np.nan)
    with np.errstate(all="ignore"):
        sizes = np.fmin(np.abs(finite), np.fmax.reduce(finite) - np.fmin.reduce(finite))
        decimals = np.nan_to_num(DIGITS - 1 - np.floor(np.log10(sizes)), posinf=15).clip(0)
    cells = list(map(round, numbers.tolist(), decimals.astype(int).tolist()))
    return Column(shorten(name, LONGEST_NAME), np.array(cells, float), finite)


def _unheld(model: Estimator, known: Known, rows: np.ndarray) -> list[str]:
    count = int((~is_held(model, known.positions[rows], known.values[rows])).sum())
    notice = f"The cells of {counted(count, 'row')} are blank, since the model did not keep them."
    return [notice] * bool(count)


def _notices(model: Estimator, rows: int, fitted: int, carried: int, others: int) -> list[str]:
    notices, total = [], len(model.map_)
    if rows < total:
        which, kept = "a sample of", ""
        if model.in_order:
            which = "the first"
        elif isinstance(model, Density):
            more = ", the least certain and every small cluster" * isinstance(model, Clustering)
            kept = f" It always keeps the strangest rows{more}."
        notices.append(
            f"This page and its download hold {which} {rows:,} of the {total:,} rows.{kept} "
            "The answer above is for all of them."
        )
    if fitted < model.n_features_in_:
        notices.append(
            f"Of {model.n_features_in_:,} fitted columns, the page and its download hold the "
            f"{fitted} that matter most."
        )
    if carried < others:
        notices.append(f"Of {others:,} other columns, the page and its download hold {carried}.")
    return notices
