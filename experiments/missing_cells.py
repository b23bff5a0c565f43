"""A fifth of the cells removed at random: the clusters, the imputations and their intervals."""

import warnings
from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer

from experiments import data, known_density, methods, runner, tables, whole_tables

METHODS = ("default", "whole", "knn", "iterative")  # "whole" is our fit with no cell removed
TABLES = ("2x2x1", "wine", "6x3x1", "6x3x2", "oil")
REMOVED = 0.2


def measure(dataset: data.Dataset, method: str, seed: int, quick: bool) -> runner.Row:
    """The error is the root mean square over the removed cells, in standard deviations."""
    table = dataset.table / dataset.table.std(0)
    gaps = np.random.default_rng(seed).random(table.shape) < REMOVED
    holed, row = np.where(gaps, np.nan, table), {}
    if method in ("knn", "iterative"):
        with warnings.catch_warnings(action="ignore"):
            filled = (KNNImputer() if method == "knn" else IterativeImputer()).fit_transform(holed)
    else:
        model = methods.build("default", table.shape[1], seed, quick)
        labels = model.fit_predict(table if method == "whole" else holed)
        row = methods.agreement(dataset.labels, labels) | methods.account(model)
        if method == "whole":
            return row
        filled, lower, upper = model.impute(holed)
        row["coverage"] = ((lower <= table) & (table <= upper))[gaps].mean()
    return row | {"rms_error": np.sqrt(((filled - table)[gaps] ** 2).mean())}


def main(arguments: Sequence[str] | None = None) -> pd.DataFrame:
    """Run what is missing, write the tables, and return the results."""
    options = whole_tables.parser(__doc__, METHODS).parse_args(arguments)
    tasks = []
    for name in runner.cases(TABLES if options.data else TABLES[:-1], options):
        if name in known_density.CASES:
            dataset = known_density.dataset(name, known_density.FITTED_ROWS, 0, options.data)[0]
        else:
            dataset = data.load(name, options.data)
        dataset = dataset.sample(runner.QUICK_ROWS) if options.quick else dataset
        tasks += [
            runner.Task(
                {"dataset": dataset.title, "method": method, "seed": seed},
                partial(measure, dataset, method, seed, options.quick),
            )
            for method in options.methods
            for seed in range(options.seeds)
        ]
    results = runner.run("missing_cells", tasks, options)
    spread = partial(tables.spread, results, methods=METHODS)
    shown = {
        "Adjusted Rand index": spread("adjusted_rand"),
        "Imputation error, in standard deviations": spread("rms_error"),
        "Coverage of the 90% intervals": spread("coverage"),
    }
    runner.report("missing_cells", shown, results, options)
    return results


if __name__ == "__main__":
    main()
