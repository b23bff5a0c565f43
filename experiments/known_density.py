"""How far each method's held-out log density falls short of a known true one.

A case is named columns x clusters x each cluster's dimension. With --data DIR, the rows come from
the ``draw`` of ``DIR/../known_density.py``, which is run, if there is such a file.
"""

import runpy
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from experiments import data, methods, runner, tables, whole_tables
from experiments.bent import BentMixture, Case

SIZES = (2, 2, 1), (2, 4, 1), (3, 3, 1), (3, 2, 2), (6, 3, 1), (6, 3, 2), (12, 4, 2), (20, 3, 2)
CASES = {case.name: case for case in map(Case._make, SIZES)}
METHODS = ("default", "kde", "gmm_bic")
FITTED_ROWS, SCORED_ROWS = 400, 1000


def dataset(
    name: str, rows: int, seed: int, folder: Path | None
) -> tuple[data.Dataset, np.ndarray]:
    """Rows of the case called `name`, and their true log densities."""
    case, generator = CASES[name], folder and folder.absolute().parent / "known_density.py"
    is_shared = generator is not None and generator.exists()
    if is_shared:
        table, labels, truth = runpy.run_path(str(generator))["draw"](rows, *case, seed=seed)
    else:
        rng = np.random.default_rng([*case, seed])
        mixture = BentMixture.random(case, rng)
        table, labels = mixture.sample(rows, rng)
        truth = mixture.log_density(table)
    return data.Dataset(name, table, labels, np.arange(rows) % data.FOLDS, is_shared), truth


def measure(
    drawn: data.Dataset, truth: np.ndarray, fitted: int, method: str, seed: int, quick: bool
) -> runner.Row:
    """Fit and cluster the first `fitted` rows, and score the rest."""
    table, labels = drawn.table, drawn.labels
    model, row = methods.build(method, table.shape[1], seed, quick), {}
    if hasattr(model, "fit_predict"):
        row = methods.agreement(labels[:fitted], model.fit_predict(table[:fitted]))
    else:
        model.fit(table[:fitted])
    gaps = pd.Series(truth[fitted:] - model.score_samples(table[fitted:]))
    return {"shortfall": gaps.mean(), "standard_error": gaps.sem()} | row | methods.account(model)


def main(arguments: Sequence[str] | None = None) -> pd.DataFrame:
    """Run what is missing, write the tables, and return the results."""
    options = whole_tables.parser(__doc__, METHODS).parse_args(arguments)
    fitted, scored = (runner.QUICK_ROWS,) * 2 if options.quick else (FITTED_ROWS, SCORED_ROWS)
    tasks = []
    for seed in range(options.seeds):
        for name in runner.cases(list(CASES), options):
            drawn, truth = dataset(name, fitted + scored, seed, options.data)
            tasks += [
                runner.Task(
                    {"dataset": drawn.title, "method": method, "seed": seed},
                    partial(measure, drawn, truth, fitted, method, seed, options.quick),
                )
                for method in options.methods
            ]
    results = runner.run("known_density", tasks, options)

    spread = partial(tables.spread, results, methods=METHODS)
    means = spread("shortfall", cell=pd.Series.mean)
    shown = {
        "Shortfall from the true log density ± standard error over seeds": spread("shortfall"),
        "Our shortfall as a share of each peer's": (
            means.reindex(["default"]).iloc[0] / means.drop("default", errors="ignore")
        ),
        "Adjusted Rand index": tables.with_mean(results, "adjusted_rand", METHODS),
        "Fits with a good verdict": spread("ok", cell=tables.share),
    }
    runner.report("known_density", shown, results, options)
    return results


if __name__ == "__main__":
    main()
