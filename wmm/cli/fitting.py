"""``wmm fit`` and ``wmm demo``: from a table to a folder of results."""

import inspect
import json
import warnings
from pathlib import Path

import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from wmm import datasets
from wmm.cli import figures, summary
from wmm.cli.inputs import Choice, choose
from wmm.cli.predicting import detector_for, with_novelty
from wmm.cli.streams import open_text, say
from wmm.estimators.base import Estimator
from wmm.estimators.warped_mixture import WarpedMixture
from wmm.io.atomic import atomic_directory
from wmm.io.outputs import append_results, write_csv
from wmm.io.tables import read_table
from wmm.report import inputs, page

RESULTS = (
    "report.html",
    "clusters.csv",
    "profiles.csv",
    "summary.json",
    "model.nc",
    *figures.NAMES,
)


def fit_table(source: str, out: Path, choice: Choice, model: Estimator, overwrite: bool) -> None:
    """Fit `model` to the table at `source`, and report on it."""
    takes = inspect.signature(model.fit).parameters.keys() | model.get_params()
    for option, keyword in {
        "known": "known_labels",
        "sequence": "lengths",
        "noise": "noise",
    }.items():
        if getattr(choice, option) and keyword not in takes:
            raise ValueError(f"{type(model).__name__} takes no --{option}; choose another --model")
    with atomic_directory(out, overwrite, owned=RESULTS) as draft:
        answer = _fit(source, choice, model, draft, out)
    say(*answer, "", _written(out))


def fit_example(out: Path, model: Estimator, overwrite: bool) -> None:
    """Write the built-in example as a file, and fit that as a user's own table would be."""
    points, labels = datasets.example()
    example = pd.DataFrame(points.round(4), columns=["x", "y"]).assign(curve=labels)
    with atomic_directory(out, overwrite, owned=RESULTS) as draft:
        with open_text(draft / "example.csv") as handle:
            write_csv(example, handle)
        say(f"The example is three curves: wmm fit {out / 'example.csv'} --truth curve")
        answer = _fit(draft / "example.csv", Choice(truth="curve"), model, draft, out)
    say(*answer, "", _written(out))


def _fit(
    source: str | Path, choice: Choice, model: Estimator, folder: Path, out: Path
) -> list[str]:
    """Write the results in `folder`, which is to become `out`, and return the answer's lines."""
    table = read_table(source)
    say(table.understood)
    measurements, truth, noise, extras = choose(table, choice)
    say(*summary.describe_columns(measurements))
    with warnings.catch_warnings():
        # The verdict is part of the answer.
        warnings.simplefilter("ignore", ConvergenceWarning)
        model.set_params(**{"noise": noise} if noise else {}).fit(measurements.values, **extras)

    # Before saving: a GTM keeps the held-out densities that this asks for, which cost five fits.
    answers = with_novelty(model.annotate(), detector_for(model), measurements.values)
    frames = {"clusters.csv": append_results(table, answers)}
    if isinstance(model, WarpedMixture):
        frames["profiles.csv"] = model.profiles().columns.reset_index()
    for name, frame in frames.items():
        with open_text(folder / name) as handle:
            write_csv(frame, handle, decimal=table.decimal)
    facts = summary.summarise(model, measurements, truth)
    with open_text(folder / "summary.json") as handle:
        print(json.dumps(facts, indent=2, allow_nan=False, ensure_ascii=False), file=handle)
    model.save(folder / "model.nc")
    figures.save_fit(model, truth, folder)
    known = inputs.from_fit(model, table, measurements.values, answers)
    title = "Standard input" if source == "-" else Path(source).name
    report = page.render(model, known, summary.words_for(facts), title, out / "model.nc")
    (folder / "report.html").write_bytes(report)
    return ["", *summary.describe_fit(facts)]


def _written(out: Path) -> str:
    return f"Written to {out}: {', '.join(name for name in RESULTS if (out / name).exists())}"
