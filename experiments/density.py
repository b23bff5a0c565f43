"""The paper's density table: the mean log density of a held-out row, over ten folds."""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from experiments import data, methods, published, runner, tables

PEERS = ("kde", "kde_per_column", "gmm_bic", "bayesian_gmm", "manifold_parzen")
METHODS = ("default", *PEERS, *methods.PAPER)  # the most useful first, for a run that is stopped


def measure(dataset: data.Dataset, method: str, fold: int, quick: bool) -> runner.Row:
    """Fit the other folds from nothing, and score this one."""
    held = dataset.folds == fold
    model = methods.build(method, dataset.table.shape[1], fold, quick).fit(dataset.table[~held])
    return {"log_density": model.score_samples(dataset.table[held]).mean()} | methods.account(model)


def _cell(values: pd.Series) -> str:
    return tables.mean_and_error(values) + f" ({len(values)})" * (len(values) < data.FOLDS)


def main(arguments: Sequence[str] | None = None) -> pd.DataFrame:
    """Run what is missing, write the tables, and return the results."""
    parser = runner.parser(__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, help="default: all")
    parser.add_argument(
        "--folds", type=int, choices=range(1, data.FOLDS + 1), metavar="N", help="the first N only"
    )
    options = parser.parse_args(arguments)
    wanted = runner.chosen(METHODS, options.methods)
    tasks = [
        runner.Task(
            {"dataset": dataset.title, "method": method, "fold": fold},
            partial(measure, dataset, method, fold, options.quick),
        )
        for dataset in runner.datasets(data.PAPER, options)
        for method in methods.distinct(wanted, dataset.table.shape[1])
        for fold in range(options.folds or (1 if options.quick else data.FOLDS))
    ]
    tasks.sort(key=lambda task: METHODS.index(str(task.key["method"])))
    results = runner.run("density", tasks, options)
    ours = tables.spread(results, "log_density", METHODS, _cell)
    heading = "Held-out log density ± standard error over folds (their number, if under ten)"
    shown = {
        heading: tables.with_published(ours, published.DENSITY),
        "Fits with a good verdict": tables.spread(results, "ok", METHODS, tables.share),
    }
    runner.report("density", shown, results, options)
    return results


if __name__ == "__main__":
    main()
