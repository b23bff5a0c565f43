"""``wmm predict`` and ``wmm impute``: answer for a table of any length, a chunk at a time."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, pairwise
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from rich.console import Console
from rich.progress import BarColumn, Progress, TimeElapsedColumn

from wmm.cli.inputs import sequence_edges
from wmm.cli.reading import Reading
from wmm.cli.streams import file_or_stdout, identify, say
from wmm.estimators.base import Estimator, load
from wmm.estimators.curves import with_positions
from wmm.estimators.density import Density
from wmm.estimators.gtm.mixed import MixedDensity
from wmm.estimators.novelty import NoveltyDetector
from wmm.io.columns import (
    choose_measurements,
    find_column,
    match_columns,
    match_measurements,
    words_in,
)
from wmm.io.outputs import append_results, write_csv
from wmm.io.tables import Table
from wmm.wording import counted

CHUNK_CELLS = 200_000
MOST_CHUNK_ROWS = 20_000
CONTEXT = 256  # earlier rows that a model of sequences sees with each chunk
FLAGS = {"true": "1", "false": "0"}

Values: TypeAlias = pd.DataFrame | np.ndarray


def predict_table(
    path: Path,
    reading: Reading,
    sequence: str | None,
    rate: float,
    out: Path | None,
    overwrite: bool,
    quiet: bool,
) -> None:
    """Write the table with the answers of the model at `path`."""
    model = load(path)
    _heed_codes(model, reading)
    detector, novel = detector_for(model, rate), 0

    def answer(chunk: Table, values: Values, _: list[str]) -> pd.DataFrame:
        nonlocal novel
        answers = with_novelty(model.annotate(values), detector, values)
        answers = with_positions(model, answers, values).tail(len(chunk.cells))
        novel += 0 if detector is None else int(answers.novel.sum())
        return append_results(chunk, answers)

    rows = _stream(model, path, reading, sequence, answer, out, overwrite, quiet)
    if out is not None:
        flagged = f", {novel:,} novel (about {rate * rows:,.1f} would be by chance)"
        say(f"Written to {out}: {counted(rows, 'row')}{flagged * (detector is not None)}.")


def impute_table(
    path: Path,
    reading: Reading,
    sequence: str | None,
    coverage: float,
    out: Path | None,
    overwrite: bool,
    quiet: bool,
) -> None:
    """Write the table with its gaps filled, and an interval for each that was."""
    model = load_density(path)
    _heed_codes(model, reading)

    def fill(chunk: Table, values: Values, names: list[str]) -> pd.DataFrame:
        own, cells, bounds = slice(-len(chunk.cells), None), chunk.cells.astype(object), {}
        filled, lower, upper = (part[own] for part in model.impute(values, coverage=coverage))
        words, gaps = in_words(model, pd.DataFrame(filled)), np.isnan(model.encode(values))[own]
        for at, name in enumerate(names):
            cells[name] = cells[name].mask(gaps[:, at], words[at].to_numpy(object))
            for word, ends in ("lower", lower), ("upper", upper):
                bounds[f"{name}_{word}"] = np.where(gaps[:, at], ends[:, at], np.nan)
        return append_results(replace(chunk, cells=cells), pd.DataFrame(bounds))

    _stream(model, path, reading, sequence, fill, out, overwrite, quiet)


def in_words(model: Estimator, rows: pd.DataFrame) -> pd.DataFrame:
    """The model's rows with any categories spelt out."""
    if not isinstance(model, MixedDensity):
        return rows
    return model.decode(rows).set_axis(rows.columns, axis="columns")


def detector_for(model: Estimator, rate: float = 0.01) -> NoveltyDetector | None:
    """The model's detector, if it has a density."""
    return NoveltyDetector(model, rate).fit() if isinstance(model, Density) else None


def load_density(path: Path) -> Density:
    """The saved model, which must be one that generates rows."""
    if not isinstance(model := load(path), Density):
        raise ValueError(f"{path} holds a {type(model).__name__}, which only maps rows")
    return model


def with_novelty(
    answers: pd.DataFrame, detector: NoveltyDetector | None, values: Values
) -> pd.DataFrame:
    """A model's `answers` for the `values`, and the detector's if the model has a density."""
    if detector is None:
        return answers
    return answers.join(detector.annotate(values, answers.log_density).set_axis(answers.index))


def _heed_codes(model: Estimator, reading: Reading) -> None:
    """Make the model forget the codes for missing cells that it was fitted with, if asked."""
    if reading.clears_codes():
        units = model.training_.scaling._replace(missing_codes=None)
        model.training_ = model.training_._replace(scaling=units)


def _stream(
    model: Estimator,
    path: Path,
    reading: Reading,
    sequence: str | None,
    answer: Callable[[Table, Values, list[str]], pd.DataFrame],
    out: Path | None,
    overwrite: bool,
    quiet: bool,
) -> int:
    """Write what `answer` makes of each chunk, its measurements and their names in the file.

    The measurements may begin with some of the last chunk's. Returns the number of rows.
    """
    if sequence is not None and not model.in_order:
        raise ValueError(f"{type(model).__name__} takes no --sequence: it ignores the rows' order")
    context, rows = None, 0
    is_named, names = hasattr(model, "feature_names_in_"), model.column_names()
    size = min(MOST_CHUNK_ROWS, CHUNK_CELLS // model.n_features_in_)
    # Rows that scroll past on the terminal are their own progress, and would tear the bar.
    hidden = quiet or (out is None and sys.stdout.isatty())
    with (
        file_or_stdout(out, overwrite, identify(path, reading.path)) as handle,
        _progress(hidden) as bar,
    ):
        task, chunks = bar.add_task("", total=None), reading.chunks(size)
        first = next(chunks)
        if not is_named:
            names = _by_position(model, first, sequence)
        for chunk, is_start in _stretches(chain([first], chunks), sequence):
            values = pd.concat([None if is_start else context, measured(model, chunk, names)])
            context, found = (
                values.tail(CONTEXT) if model.in_order else None,
                match_columns(chunk, names),
            )
            results = answer(chunk, values if is_named else values.to_numpy(), found)
            write_csv(results, handle, header=not rows, decimal=chunk.decimal)
            handle.flush()
            rows += len(chunk.cells)
            bar.update(task, completed=rows)
    return rows


def _stretches(chunks: Iterator[Table], sequence: str | None) -> Iterator[tuple[Table, bool]]:
    """The chunks, cut wherever the column `sequence` changes, and whether each starts there."""
    last = None
    for chunk in chunks:
        if sequence is None:
            yield chunk, False
            continue
        # Led by the last chunk's last name, since a sequence may run on from there.
        names = pd.Series([last, *words_in(chunk, find_column(chunk, sequence))]).ffill()
        edges, last = sequence_edges(names) - 1, names.iloc[-1]
        for start, end in pairwise(edges):
            if end:
                yield replace(chunk, cells=chunk.cells.iloc[max(start, 0) : end]), start >= 0


def measured(model: Estimator, chunk: Table, names: list[str]) -> pd.DataFrame:
    """The model's columns. One that was fitted as booleans may be spelt True and False."""
    if not isinstance(model, MixedDensity):
        return match_measurements(chunk, names).values
    cells = chunk.cells.copy()
    for (name, kind), found in zip(model.noise_.items(), match_columns(chunk, names), strict=True):
        if kind == "bernoulli" and name not in model.categories_:
            cells[found] = cells[found].map(lambda cell: FLAGS.get(cell.strip().lower(), cell))
    return match_measurements(replace(chunk, cells=cells), names, model.categories_).values


def _by_position(model: Estimator, chunk: Table, sequence: str | None) -> list[str]:
    """The columns for a model that was fitted to an array, and so knows no names."""
    reserved = [] if sequence is None else [sequence]
    names = list(choose_measurements(chunk, reserved=reserved).values.columns)
    if len(names) != model.n_features_in_:
        raise ValueError(
            f"the model was fitted to {model.n_features_in_} columns without names, but the table "
            f"has {len(names)} numeric ones; keep just those, in the same order"
        )
    return names


def _progress(hidden: bool) -> Progress:
    console = Console(stderr=True)
    return Progress(
        "{task.completed:,} rows done",
        BarColumn(),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=hidden or not console.is_terminal,
    )
