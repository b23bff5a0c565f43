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

Draw = tuple[np.ndarray, np.ndarray, np.ndarray]


def draw(case: Case, rows: int, seed: int, generator: Path | None) -> Draw:
    """Rows, their labels and their true log densities."""
    if generator is not None:
        return runpy.run_path(str(generator))["draw"](rows, *case, seed=seed)
    rng = np.random.default_rng([*case, seed])
    mixture = BentMixture.random(case, rng)
    table, labels = mixture.sample(rows, rng)
    return table, labels, mixture.log_density(table)


def measure(drawn: Draw, fitted: int, method: str, seed: int, quick: bool) -> runner.Row:
    """Fit and cluster the first `fitted` rows, and score the rest."""
    table, labels, truth = drawn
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
    generator = options.data and options.data.absolute().parent / "known_density.py"
    generator = generator if generator and generator.exists() else None
    fitted, scored = (runner.QUICK_ROWS,) * 2 if options.quick else (FITTED_ROWS, SCORED_ROWS)
    tasks = []
    for seed in range(options.seeds):
        for name in runner.cases(list(CASES), options):
            drawn = draw(CASES[name], fitted + scored, seed, generator)
            key = {"dataset": name if generator else name + data.STAND_IN}
            tasks += [
                runner.Task(
                    key | {"method": method, "seed": seed},
                    partial(measure, drawn, fitted, method, seed, options.quick),
                )
                for method in options.methods
            ]
    results = runner.run("known_density", tasks, options)

    spread = partial(tables.spread, results, methods=METHODS)
    means, indices = spread("shortfall", cell=pd.Series.mean), spread("adjusted_rand")
    if len(indices):
        indices["mean"] = spread("adjusted_rand", cell=pd.Series.mean).mean(axis=1)
    shown = {
        "Shortfall from the true log density ± standard error over seeds": spread("shortfall"),
        "Our shortfall as a share of each peer's": (
            means.reindex(["default"]).iloc[0] / means.drop("default", errors="ignore")
        ),
        "Adjusted Rand index": indices,
        "Fits with a good verdict": spread("ok", cell=tables.share),
    }
    runner.report("known_density", shown, results, options)
    return results


if __name__ == "__main__":
    main()
