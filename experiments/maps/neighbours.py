"""Leave-one-out nearest-neighbour errors in each model's map, with its defaults."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pandas as pd

from experiments import data, runner, tables
from experiments.maps import common
from wmm import GPLVM, PPCA, BayesianGPLVM, NeuroScale

METHODS: dict[str, Any] = {
    "ppca": PPCA,
    "gplvm": GPLVM,
    "gplvm_from_pca": partial(GPLVM, init="pca"),
    "gplvm_from_isomap": partial(GPLVM, init="isomap"),
    "gplvm_mlp": partial(GPLVM, back_constraint="mlp"),
    "gplvm_rbf": partial(GPLVM, back_constraint="rbf"),
    "gplvm_kernel": partial(GPLVM, back_constraint="kernel"),
    "bayesian": BayesianGPLVM,
    "neuroscale": NeuroScale,
}
# GPy's on oil, and Lawrence and Quiñonero-Candela's on the vowels.
OTHERS = {
    "oil": {"gplvm": 17, "gplvm_mlp": 36, "bayesian": 11},
    "vowels_joystick": {"gplvm": 226, "gplvm_mlp": 155},
}


def model_for(method: str, seed: int, effort: dict[str, Any]) -> Any:
    """The method's estimator, with those of the `effort` settings that it has."""
    model = METHODS[method](random_state=seed)
    return model.set_params(**{name: effort[name] for name in effort if hasattr(model, name)})


def measure(dataset: data.Dataset, method: str, seed: int, effort: dict[str, Any]) -> runner.Row:
    """Fit without the labels, and score with them."""
    model = model_for(method, seed, effort).fit(dataset.table)
    errors = common.neighbour_errors(model.embedding_, dataset.labels)
    return {"errors": errors} | model.describe()


def main(arguments: Sequence[str] | None = None) -> pd.DataFrame:
    """Run what is missing, write the table, and return the results."""
    parser = runner.parser(__doc__)
    parser.add_argument("--methods", nargs="+", metavar="NAME", help=", ".join(METHODS))
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args(arguments)
    names = runner.cases(list(OTHERS), options) if options.data else [common.STAND_IN]
    tasks = [
        runner.Task(
            {"dataset": dataset.title, "method": method, "seed": seed},
            partial(measure, dataset, method, seed, common.effort(options)),
        )
        for dataset in (common.dataset(name, options) for name in names)
        for method in runner.chosen(list(METHODS), options.methods)
        for seed in range(options.seeds)
    ]
    results = runner.run("map-neighbours", tasks, options)
    spread = partial(tables.spread, results[results.error.isna()], methods=list(METHODS))
    errors = spread("errors", cell=tables.listed)
    for name in errors.columns.intersection(list(OTHERS)):
        errors[f"*{name}, others*"] = pd.Series(OTHERS[name]).astype(str)
    shown = {"Errors": errors, "Seconds": spread("seconds", cell=tables.whole_mean)}
    runner.report("map-neighbours", shown, results, options)
    return results


if __name__ == "__main__":
    main()
