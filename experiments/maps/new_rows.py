"""Rows that a map has not seen: where they land, their density, and their filled-in cells.

Half of the table is fitted, whole or with a fifth of its cells missing. If the training rows'
held-out densities are honest, a twentieth of the other half lies below their 5% quantile.
Small tables are checked too, by fitting a few sets of rows in turn and scoring all the others.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.neighbors import KNeighborsClassifier

from experiments import data, runner
from experiments.maps import common, neighbours

METHODS = ("ppca", "gplvm", "gplvm_mlp", "bayesian")
MISSING = 0.2
SMALL_ROWS = 150


def measure(dataset: data.Dataset, method: str, gaps: str, effort: dict[str, Any]) -> runner.Row:
    """Fit one half and score the other."""
    rng, is_new = np.random.default_rng(0), dataset.folds % 2 == 1
    holed = np.where(rng.random(dataset.table.shape) < MISSING, np.nan, dataset.table)
    table = holed if gaps == "gaps" else dataset.table
    model = neighbours.model_for(method, 0, effort).fit(table[~is_new])
    nearest = KNeighborsClassifier(1).fit(model.embedding_, dataset.labels[~is_new])
    densities, filled = model.score_samples(table[is_new]), model.impute(holed[is_new])
    truth, wanted = dataset.table[is_new], np.isnan(holed[is_new])
    errors = ((filled.values - truth) / dataset.table.std(0))[wanted]
    return {
        "misplaced": 1 - nearest.score(model.transform(table[is_new]), dataset.labels[is_new]),
        "median_density": np.median(densities),
        "median_held_out": np.median(model.held_out_log_density_),
        "below_5%": np.mean(densities < np.quantile(model.held_out_log_density_, 0.05)),
        "filling_error": np.sqrt(np.mean(errors**2)),
        "coverage_of_90%": ((filled.lower <= truth) & (truth <= filled.upper))[wanted].mean(),
    }


def measure_small(dataset: data.Dataset, method: str, effort: dict[str, Any]) -> runner.Row:
    """The mean share of new rows under the quantile, over disjoint sets of fitted rows."""
    order = np.random.default_rng(0).permutation(len(dataset.table))
    size, shares = min(SMALL_ROWS, len(order) // 2), []
    for fitted in order[: len(order) // size * size].reshape(-1, size):
        model = neighbours.model_for(method, 0, effort).fit(dataset.table[fitted])
        densities = model.score_samples(np.delete(dataset.table, fitted, axis=0))
        shares.append(np.mean(densities < np.quantile(model.held_out_log_density_, 0.05)))
    return {"below_5%": np.mean(shares)}


def main(arguments: Sequence[str] | None = None) -> pd.DataFrame:
    """Run what is missing, write the table, and return the results."""
    options = runner.parser(__doc__).parse_args(arguments)
    oil, effort = common.dataset("oil", options), common.effort(options)
    tasks = [
        runner.Task(
            {"case": f"{method}, {oil.title}, {kind}"},
            partial(measure_small, oil, method, effort)
            if kind == "small"
            else partial(measure, oil, method, kind, effort),
        )
        for method in runner.cases(METHODS, options)
        for kind in (("whole", "gaps") if options.quick else ("whole", "gaps", "small"))
    ]
    return common.tabulate("map-new-rows", "New rows", tasks, options, "misplaced|median|filling|%")


if __name__ == "__main__":
    main()
