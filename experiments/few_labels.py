"""Two known labels a class: accuracy on the other rows, against scikit-learn's LabelSpreading."""

import warnings
from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import scale
from sklearn.semi_supervised import LabelSpreading

from experiments import data, methods, runner, tables

TABLES = (*data.CURVED, "iris", "wine")
LABELS_A_CLASS, DRAWS = 2, 10
GRAPHS: list[dict[str, Any]] = [{"kernel": "knn", "n_neighbors": k} for k in (3, 5, 7, 10, 15)]
GRAPHS += [{"kernel": "rbf", "gamma": gamma} for gamma in (0.3, 1, 3, 10, 20, 50, 100)]
SETTINGS = {
    " ".join(map(str, [*graph.values(), alpha, "scaled" if is_scaled else "raw"])): (
        graph | {"alpha": alpha, "max_iter": 300},
        is_scaled,
    )
    for graph, alpha, is_scaled in product(GRAPHS, (0.2, 0.8, 0.99), (False, True))
}


def measure(dataset: data.Dataset, draw: int, quick: bool) -> runner.Row:
    """Our accuracy, and that of each of the peer's `SETTINGS`, from the same few labels."""
    rng, truth = np.random.default_rng(draw), dataset.labels
    known = np.full(len(truth), -1)
    for label in np.unique(truth):
        known[rng.permutation(np.flatnonzero(truth == label))[:LABELS_A_CLASS]] = label
    model = methods.build("default", dataset.table.shape[1], draw, quick)
    found = {"default": model.fit(dataset.table, known_labels=known).transduction_}
    with warnings.catch_warnings(action="ignore"):
        for name, (arguments, is_scaled) in list(SETTINGS.items())[: 1 if quick else None]:
            table = scale(dataset.table) if is_scaled else dataset.table
            found[name] = LabelSpreading(**arguments).fit(table, known).transduction_
    accuracies = {name: (labels == truth)[known < 0].mean() for name, labels in found.items()}
    return methods.account(model) | accuracies


def main(arguments: Sequence[str] | None = None) -> pd.DataFrame:
    """Run what is missing, write the table, and return the results."""
    options = runner.parser(__doc__).parse_args(arguments)
    tasks = [
        runner.Task(
            {"dataset": dataset.title, "draw": draw}, partial(measure, dataset, draw, options.quick)
        )
        for dataset in runner.datasets(TABLES, options)
        for draw in range(1 if options.quick else DRAWS)
    ]
    results = runner.run("few_labels", tasks, options)
    by_table = results[results.error.isna()].groupby("dataset", sort=False)
    best = by_table[[name for name in SETTINGS if name in results]].mean().mean().idxmax()
    shown = by_table[["default", best]].agg(tables.mean_and_error).T
    shown["mean"] = by_table[["default", best]].mean().mean().map("{:.3f}".format)
    shown = shown.rename(index={best: f"LabelSpreading at its best ({best})"})
    runner.report("few_labels", {"Accuracy ± standard error over draws": shown}, results, options)
    return results


if __name__ == "__main__":
    main()
