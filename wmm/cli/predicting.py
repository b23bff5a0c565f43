"""``wmm predict`` and ``wmm impute``: answer for a table of any length, a chunk at a time."""

import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from rich.console import Console
from rich.progress import BarColumn, Progress, TimeElapsedColumn

from wmm.cli.streams import file_or_stdout
from wmm.estimators.base import Estimator, load
from wmm.estimators.density import Density
from wmm.estimators.gtm.base import GridDensity
from wmm.estimators.novelty import NoveltyDetector
from wmm.io.columns import choose_measurements, match_columns, match_measurements
from wmm.io.outputs import append_results, write_csv
from wmm.io.tables import Table, read_chunks

CHUNK_CELLS = 200_000
MOST_CHUNK_ROWS = 20_000
CONTEXT = 256  # earlier rows that a model of sequences sees with each chunk

Values: TypeAlias = pd.DataFrame | np.ndarray


def predict_table(
    path: Path, source: str, rate: float, out: Path | None, overwrite: bool, quiet: bool
) -> None:
    """Write the table at `source` with the answers of the model at `path`."""
    model = load(path)
    detector = detector_for(model, rate)

    def answer(chunk: Table, values: Values, _: list[str]) -> pd.DataFrame:
        answers = with_novelty(model.annotate(values), detector, values)
        return append_results(chunk, answers.tail(len(chunk.cells)))

    _stream(model, source, answer, out, overwrite, quiet)


def impute_table(
    path: Path, source: str, coverage: float, out: Path | None, overwrite: bool, quiet: bool
) -> None:
    """Write the table at `source` with its gaps filled, and an interval for each that was."""
    model = load_density(path)

    def fill(chunk: Table, values: Values, names: list[str]) -> pd.DataFrame:
        own, cells, bounds = slice(-len(chunk.cells), None), chunk.cells.astype(object), {}
        filled, lower, upper = (part[own] for part in model.impute(values, coverage=coverage))
        words, gaps = in_words(model, pd.DataFrame(filled)), np.asarray(pd.isna(values))[own]
        for at, name in enumerate(names):
            cells[name] = cells[name].mask(gaps[:, at], words[at].to_numpy(object))
            for word, ends in ("lower", lower), ("upper", upper):
                bounds[f"{name}_{word}"] = np.where(gaps[:, at], ends[:, at], np.nan)
        return append_results(replace(chunk, cells=cells), pd.DataFrame(bounds))

    _stream(model, source, fill, out, overwrite, quiet)


def in_words(model: Estimator, rows: pd.DataFrame) -> pd.DataFrame:
    """The model's rows with any categories spelt out."""
    if not isinstance(model, GridDensity):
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
    return answers.join(detector.annotate(values, answers.log_density))


def _stream(
    model: Estimator,
    source: str,
    answer: Callable[[Table, Values, list[str]], pd.DataFrame],
    out: Path | None,
    overwrite: bool,
    quiet: bool,
) -> None:
    """Write what `answer` makes of each chunk, its measurements and their names in the file.

    The measurements may begin with some of the last chunk's.
    """
    wordy, context = getattr(model, "categories_", ()), None
    is_named, names = hasattr(model, "feature_names_in_"), model.column_names()
    size = min(MOST_CHUNK_ROWS, CHUNK_CELLS // model.n_features_in_)
    # Rows that scroll past on the terminal are their own progress, and would tear the bar.
    hidden = quiet or (out is None and sys.stdout.isatty())
    with file_or_stdout(out, overwrite) as handle, _progress(hidden) as bar:
        task = bar.add_task("", total=None)
        for index, chunk in enumerate(read_chunks(source, size)):
            if index == 0 and not is_named:
                names = _by_position(model, chunk)
            values = pd.concat([context, match_measurements(chunk, names, wordy).values])
            context, found = (
                values.tail(CONTEXT) if model.in_order else None,
                match_columns(chunk, names),
            )
            results = answer(chunk, values if is_named else values.to_numpy(), found)
            write_csv(results, handle, header=index == 0, decimal=chunk.decimal)
            bar.advance(task, len(chunk.cells))


def _by_position(model: Estimator, chunk: Table) -> list[str]:
    """The columns for a model that was fitted to an array, and so knows no names."""
    names = list(choose_measurements(chunk).values.columns)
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
