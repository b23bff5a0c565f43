"""``wmm predict``: label a table of any length, a chunk at a time."""

import sys
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TimeElapsedColumn

from wmm.cli.inputs import refuse_empty_cells
from wmm.cli.streams import file_or_stdout
from wmm.estimators.base import Estimator, load
from wmm.io.columns import choose_measurements, match_measurements
from wmm.io.outputs import append_results, write_csv
from wmm.io.tables import Table, read_chunks

CHUNK_CELLS = 200_000
MOST_CHUNK_ROWS = 20_000


def predict_table(path: Path, source: str, out: Path | None, overwrite: bool, quiet: bool) -> None:
    """Write the table at `source` with the answers of the model at `path`."""
    model, names = load(path), list[str]()
    is_named = hasattr(model, "feature_names_in_")
    size = min(MOST_CHUNK_ROWS, CHUNK_CELLS // model.n_features_in_)
    # Rows that scroll past on the terminal are their own progress, and would tear the bar.
    hidden = quiet or (out is None and sys.stdout.isatty())
    with file_or_stdout(out, overwrite) as handle, _progress(hidden) as bar:
        task = bar.add_task("", total=None)
        for index, chunk in enumerate(read_chunks(source, size)):
            if index == 0:
                names = list(model.feature_names_in_) if is_named else _by_position(model, chunk)
            values = match_measurements(chunk, names).values
            refuse_empty_cells(chunk, values)
            results = append_results(chunk, model.annotate(values if is_named else values.values))
            write_csv(results, handle, header=index == 0, decimal=chunk.decimal)
            bar.advance(task, len(values))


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
        "{task.completed:,} rows labelled",
        BarColumn(),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=hidden or not console.is_terminal,
    )
