"""The whole set of results of a model, whether it is newly fitted or derived from a saved one."""

import json
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from wmm.cli import figures, summary
from wmm.cli.interrupts import spare_folder, stopping_early
from wmm.cli.predicting import detector_for, with_novelty
from wmm.cli.source import Source, held_by, recover
from wmm.cli.streams import open_text, say
from wmm.estimators.base import Estimator
from wmm.estimators.clustering import Clustering
from wmm.estimators.curves import with_positions
from wmm.estimators.gtm.hierarchical import HierarchicalGTM
from wmm.estimators.warped_mixture import WarpedMixture
from wmm.io.columns import words_in
from wmm.io.outputs import append_results, write_csv
from wmm.io.ownership import Inputs, check_folder, own_folder
from wmm.report import inputs, page
from wmm.report.paper_table import by_cluster
from wmm.report.parts import SavedAt
from wmm.report.profiles import MIN_CELLS
from wmm.wording import listed

RESULTS = (
    "report.html",
    "clusters.csv",
    "profiles.csv",
    "characteristics.csv",
    "levels.csv",
    "curves.csv",
    "tree.csv",
    "summary.json",
    "model.nc",
    *figures.NAMES,
)


class Destination(NamedTuple):
    """Where results are to go."""

    folder: Path
    overwrite: bool
    inputs: Inputs = ()

    def check(self, model: Estimator, has_truth: bool, *others: str) -> None:
        """Refuse it unless the results of `model`, which need not be fitted yet, can go there."""
        names = [*others, *_names(model, has_truth)]
        check_folder(self.folder, self.overwrite, names, self.inputs)


def write_derived(
    model: Estimator,
    path: Path,
    change: Callable[[], list[str]],
    destination: Destination,
    page_has_rows: bool = True,
) -> None:
    """Change a saved model, and write a whole set of results for it.

    The table's other columns, and what the page may hold of them, come from the results beside
    `path`. The destination may be that same folder, so that changes add up.

    Parameters
    ----------
    model
        What was loaded from `path`, or another model of the same training rows.
    change
        Makes any change to `model` in place, and returns lines that say what is new.
    page_has_rows
        False leaves the rows out of the page, as does an earlier page that had none.
    """
    source = recover(model, path.parent)
    destination.check(model, source is not None and source.truth is not None)
    if source is None:
        say(f"No results of this model lie beside {path}, so the rows have only fitted columns.")
        source = held_by(model, path.name)
    source = source._replace(page_has_rows=source.page_has_rows and page_has_rows)
    write_results(model, lambda: say(*change()), source, destination)


def write_results(
    model: Estimator,
    fit: Callable[[], object],
    source: Source,
    destination: Destination,
    tables: Mapping[str, pd.DataFrame] | None = None,
) -> None:
    """Call `fit`, write the results of `model` with any other `tables`, and print the answer.

    Raises
    ------
    KeyboardInterrupt
        If Ctrl-C cut the fit short, once its answer is written where it replaces nothing.
    """
    with stopping_early() as stop, warnings.catch_warnings():
        # The verdict is part of the answer.
        warnings.simplefilter("ignore", ConvergenceWarning)
        fit()
        # Before saving: a GTM keeps the held-out densities that this asks for, at five fits' cost.
        detector = detector_for(model)
    out, overwrite, read = destination
    if stop.is_asked:
        out, overwrite = spare_folder(out), False

    values = inputs.as_fitted(model, source.measurements.values)
    answers = with_novelty(own := model.annotate(), detector, values)
    if source.is_held is not None:
        # The model has its own answers for every row, but novelty needs the row's cells.
        answers = own.join(answers.drop(columns=own.columns)[source.is_held])
    answers = with_positions(model, answers, values)
    frames = {**(tables or {}), "clusters.csv": append_results(source.table, answers)}
    if isinstance(model, WarpedMixture):
        frames["profiles.csv"] = model.profiles().columns.reset_index()
    compared = None
    if isinstance(model, Clustering):
        frames["characteristics.csv"] = compared = _characteristics(model, source, 0)
        if not source.page_has_rows:
            compared = _characteristics(model, source._replace(outcomes=()), MIN_CELLS)
    if figures.has_tree(model):
        frames["levels.csv"] = _flat(model.levels())
    if figures.has_curves(model):
        frames["curves.csv"] = _paths(model)
    if isinstance(model, HierarchicalGTM):
        frames["tree.csv"] = model.tree_.reset_index()
    facts = summary.summarise(model, source.measurements, source.truth)
    facts |= {"table": source.describe(), "interrupted": stop.is_asked}
    known = inputs.from_fit(model, source.table, source.measurements.values, answers, source.shown)
    saved = SavedAt(out / "model.nc", results=out)

    with own_folder(out, overwrite, read, outdated=RESULTS) as draft:
        for name, frame in frames.items():
            with open_text(draft / name) as handle:
                write_csv(frame, handle, decimal=source.table.decimal)
        with open_text(draft / "summary.json") as handle:
            print(json.dumps(facts, indent=2, allow_nan=False, ensure_ascii=False), file=handle)
        model.save(draft / "model.nc")
        figures.save_fit(model, source.truth, draft)
        words = summary.words_for(facts)
        report = page.render(
            model, known, words, source.name, saved, source.page_has_rows, compared
        )
        (draft / "report.html").write_bytes(report)
    written = ", ".join(_names(model, source.truth is not None))
    say("", *summary.describe_fit(facts), "", f"Written to {out}: {written}", _sharing(source))
    if stop.is_asked:
        raise KeyboardInterrupt(f"interrupted; the answer so far is in {out}")


def _flat(levels: pd.DataFrame) -> pd.DataFrame:
    """A model's ``levels()`` with one value in each cell. The first level has no sides."""
    sides = {
        f"{side}_{part}": [None, *(spell(pair[at]) for pair in levels[part][1:])]
        for part, spell in (("rows", str), ("clusters", lambda own: " ".join(map(str, own))))
        for at, side in enumerate(("smaller", "larger"))
    }
    return levels[["n_clusters", "probability", "support"]].assign(**sides, splits=levels.splits)


def _characteristics(model: Clustering, source: Source, min_cells: int) -> pd.DataFrame:
    """Of the fitted cells as the model reads them, so that its codes for missing ones count so."""
    values, table = source.measurements.values, source.table
    rows = np.arange(len(values))[slice(None) if source.is_held is None else source.is_held]
    fitted = inputs.in_cells(model, model.encode(inputs.as_fitted(model, values))[rows])
    others = pd.DataFrame({name: words_in(table, name) for name in source.outcomes}, values.index)
    parts = fitted.set_axis(values.columns, axis="columns"), others.iloc[rows]
    return by_cluster(model, *parts, rows, min_cells, table.decimal)


def _paths(model: WarpedMixture) -> pd.DataFrame:
    """A line for each curve, column and position."""
    tables = []
    for cluster in model.curves():
        path, lower, upper, closed, _ = model.curve(cluster)
        parts = {"mean": path, "lower": lower, "upper": upper}
        table = pd.DataFrame({name: part.unstack() for name, part in parts.items()})
        table = table.rename_axis(["column", "position"]).reset_index()
        tables.append(table.assign(cluster=cluster, closed=closed)[["cluster", "closed", *table]])
    return pd.concat(tables)


def _names(model: Estimator, has_truth: bool) -> list[str]:
    names = {"report.html", "clusters.csv", "summary.json", "model.nc"}
    names.update(figures.names(model, has_truth))
    if isinstance(model, WarpedMixture):
        names.add("profiles.csv")
    if isinstance(model, Clustering):
        names.add("characteristics.csv")
    if figures.has_tree(model):
        names.add("levels.csv")
    if figures.has_curves(model):
        names.add("curves.csv")
    if isinstance(model, HierarchicalGTM):
        names.add("tree.csv")
    return [name for name in RESULTS if name in names]


def _sharing(source: Source) -> str:
    if not source.page_has_rows:
        return "report.html holds no rows; clusters.csv and model.nc do."
    others = f" and {listed(source.shown)}" if source.shown else ""
    return (
        f"report.html holds rows of the table, with the fitted columns{others}. "
        "--no-rows writes a page without any."
    )
