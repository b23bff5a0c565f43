"""``wmm fit`` and ``wmm demo``: from a table to a folder of results."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from wmm import datasets
from wmm.cli import summary
from wmm.cli.inputs import Choice
from wmm.cli.reading import Reading
from wmm.cli.results import Destination, write_results
from wmm.cli.source import Sharing, from_table
from wmm.cli.streams import identify, open_text, say
from wmm.estimators.base import Estimator
from wmm.io.outputs import write_csv
from wmm.io.tables import Table, read_table

EXAMPLE = "example.csv"


def fit_table(
    reading: Reading, out: Path, choice: Choice, sharing: Sharing, model: Estimator, overwrite: bool
) -> None:
    """Fit `model` to a table, and report on it."""
    takes = inspect.signature(model.fit).parameters.keys() | model.get_params()
    for option, keyword in {
        "known": "known_labels",
        "sequence": "lengths",
        "noise": "noise",
        "types": "column_types",
        "categories": "column_types",
        "weights": "sample_weight",
    }.items():
        if getattr(choice, option) and keyword not in takes:
            flag = "--type" if option == "types" else f"--{option}"
            raise ValueError(f"{type(model).__name__} takes no {flag}; choose another --model")
    choice = choice._replace(takes_words=model.get_params().get("join", False))
    if choice.categories and not choice.takes_words:
        raise ValueError("--categories needs the cluster tree, so it cannot go with join=false")
    if sharing.show and not sharing.rows:
        raise ValueError("--show puts a column's rows on the page, so it cannot go with --no-rows")
    destination = Destination(out, overwrite, identify(reading.path))
    destination.check(model, choice.truth is not None)
    name = "Standard input" if reading.path == "-" else Path(reading.path).name
    table = reading.whole()
    if (codes := reading.missing_values(table)) != "auto":
        model.set_params(missing_values=codes)
    _fit(name, table, choice, sharing, model, destination)


def fit_example(out: Path, model: Estimator, overwrite: bool) -> None:
    """Write the built-in example as a file, and fit that as a user's own table would be."""
    points, labels = datasets.example()
    example = pd.DataFrame(points.round(4), columns=["x", "y"]).assign(curve=labels)
    destination = Destination(out, overwrite)
    destination.check(model, True, EXAMPLE)
    with TemporaryDirectory() as folder:
        with open_text(Path(folder, EXAMPLE)) as handle:
            write_csv(example, handle)
        table = read_table(Path(folder, EXAMPLE))
    say(f"The example is three curves: wmm fit {out / EXAMPLE} --truth curve")
    _fit(EXAMPLE, table, Choice(truth="curve"), Sharing(), model, destination, {EXAMPLE: example})


def _fit(
    name: str,
    table: Table,
    choice: Choice,
    sharing: Sharing,
    model: Estimator,
    destination: Destination,
    tables: Mapping[str, pd.DataFrame] | None = None,
) -> None:
    say(table.understood)
    source, arguments, extras = from_table(name, table, choice, sharing)
    say(*summary.describe_columns(source.measurements))
    model.set_params(**arguments)

    def fit() -> None:
        model.fit(source.measurements.values, **extras)
        say(*summary.describe_types(getattr(model, "column_types_", {})))

    write_results(model, fit, source, destination, tables)
