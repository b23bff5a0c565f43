"""``wmm fit`` and ``wmm demo``: from a table to a folder of results."""

import json
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from wmm import datasets
from wmm.cli import figures, summary
from wmm.cli.inputs import classes_in
from wmm.cli.predicting import with_novelty
from wmm.cli.streams import open_text, say
from wmm.estimators.novelty import NoveltyDetector
from wmm.estimators.warped_mixture import WarpedMixture
from wmm.io.atomic import atomic_directory
from wmm.io.columns import Measurements, choose_measurements, find_column
from wmm.io.outputs import append_results, write_csv
from wmm.io.tables import Table, read_table

RESULTS = ("clusters.csv", "profiles.csv", "summary.json", "model.nc", *figures.NAMES)


class Choice(NamedTuple):
    """What the options say of the table's columns."""

    columns: str | None  # names between commas
    ignore: Sequence[str]
    truth: str | None
    known: str | None = None


def fit_table(
    source: str, out: Path, choice: Choice, arguments: dict[str, Any], overwrite: bool
) -> None:
    """Fit the table at `source` with the estimator's `arguments`, and report on it."""
    with atomic_directory(out, overwrite, owned=RESULTS) as draft:
        answer = _fit(read_table(source), choice, arguments, draft)
    say(*answer, "", _written(out))


def fit_example(out: Path, arguments: dict[str, Any], overwrite: bool) -> None:
    """Write the built-in example as a file, and fit that as a user's own table would be."""
    points, labels = datasets.example()
    example = pd.DataFrame(points.round(4), columns=["x", "y"]).assign(curve=labels)
    with atomic_directory(out, overwrite, owned=RESULTS) as draft:
        with open_text(draft / "example.csv") as handle:
            write_csv(example, handle)
        say(f"The example is three curves: wmm fit {out / 'example.csv'} --truth curve")
        answer = _fit(
            read_table(draft / "example.csv"), Choice(None, (), "curve"), arguments, draft
        )
    say(*answer, "", _written(out))


def _fit(table: Table, choice: Choice, arguments: dict[str, Any], folder: Path) -> list[str]:
    """Write the results in `folder`, and return the lines of the answer."""
    say(table.understood)
    measurements, truth, known = _choose(table, choice)
    say(*summary.describe_columns(measurements))
    with warnings.catch_warnings():
        # The verdict is part of the answer.
        warnings.simplefilter("ignore", ConvergenceWarning)
        model = WarpedMixture(**arguments).fit(measurements.values, known_labels=known)

    answers = with_novelty(model.annotate(), NoveltyDetector(model), measurements.values)
    for name, frame in {
        "clusters.csv": append_results(table, answers),
        "profiles.csv": model.profiles().columns.reset_index(),
    }.items():
        with open_text(folder / name) as handle:
            write_csv(frame, handle, decimal=table.decimal)
    facts = summary.summarise(model, measurements, truth)
    with open_text(folder / "summary.json") as handle:
        print(json.dumps(facts, indent=2, allow_nan=False, ensure_ascii=False), file=handle)
    model.save(folder / "model.nc")
    figures.save_fit(model, truth, folder)
    return ["", *summary.describe_fit(facts)]


def _choose(
    table: Table, choice: Choice
) -> tuple[Measurements, pd.Series | None, pd.Series | None]:
    """The measurements, the true classes and the known ones."""
    columns = None if choice.columns is None else choice.columns.split(",")
    reasons, classes = {}, {}
    for option, asked, reason in (
        ("--truth", choice.truth, "true classes"),
        ("--known", choice.known, "known classes"),
    ):
        if asked is not None:
            name = find_column(table, asked)
            reasons[name], classes[option] = reason, classes_in(table, name, option)
    values, set_aside = choose_measurements(table, columns, choice.ignore, reasons)
    return Measurements(values, set_aside | reasons), classes.get("--truth"), classes.get("--known")


def _written(out: Path) -> str:
    return f"Written to {out}: {', '.join(name for name in RESULTS if (out / name).exists())}"
