"""A linear model for each cluster against one for the whole table, on held-out rows."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import wmm
from experiments import data, runner, tables
from experiments.suite import cases

FOLDS, MAX_COLUMNS = 5, 30
OUTCOMES = {"last column": RidgeCV(), "class": LogisticRegression(max_iter=1000)}
HEADINGS = {"last column": "R² of the last column, from the others", "class": "Accuracy"}


def real_tables(folder: Path | None) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """The paper's real tables, and the narrow ones of numbers in the real suite's tuning half."""
    for name in ("iris", "wine", "glass", "vowel") if folder else ("iris", "wine"):
        dataset = data.load(name, folder)
        yield dataset.title, dataset.table, dataset.labels
    for case in cases.of_suite("real", folder) if folder else ():
        numbers = case.frame.select_dtypes("number").dropna()
        is_plain = numbers.shape == case.frame.shape and numbers.shape[1] <= MAX_COLUMNS
        if is_plain and cases.TUNING in case.groups:
            yield case.name, numbers.to_numpy(float), case.labels


def measure(table: np.ndarray, labels: np.ndarray, outcome: str, folds: int) -> runner.Row:
    """Each method's mean score over the folds, in which the clusters too are found afresh."""
    X, y = (table, labels) if outcome == "class" else (table[:, :-1], table[:, -1])
    linear, splits = OUTCOMES[outcome], KFold(folds, shuffle=True, random_state=0)
    local = wmm.LocalModels(wmm.WarpedMixture(method="quick", random_state=0), linear)
    overall, own = (
        cross_val_score(make_pipeline(StandardScaler(), each), X, y, cv=splits, error_score="raise")
        for each in (linear, local)
    )
    scores = {"global": overall.mean(), "local": own.mean()}
    return scores | {"gain": tables.mean_and_error(pd.Series(own - overall))}


def main(arguments: Sequence[str] | None = None) -> pd.DataFrame:
    """Run what is missing, write the tables, and return the results."""
    options = runner.parser(__doc__).parse_args(arguments)
    found = {name: (table, labels) for name, table, labels in real_tables(options.data)}
    tasks = [
        runner.Task(
            {"dataset": name, "outcome": outcome},
            partial(measure, *found[name], outcome, 2 if options.quick else FOLDS),
        )
        for name in runner.cases(list(found), options)
        for outcome in OUTCOMES
    ]
    results = runner.run("local_models", tasks, options)
    done = results[results.error.isna()].set_index("dataset")
    fields = ["global", "local", "gain"]
    shown = {HEADINGS[outcome]: done[done.outcome == outcome][fields] for outcome in OUTCOMES}
    runner.report("local_models", shown, results, options)
    return results


if __name__ == "__main__":
    main()
