"""What the experiments that cluster whole tables share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from functools import partial

import pandas as pd

from experiments import data, methods, runner


def parser(description: str | None, names: Sequence[str]) -> ArgumentParser:
    """The common options, with a choice among the methods `names` and a number of seeds."""
    options = runner.parser(description)
    options.add_argument("--methods", nargs="+", choices=names, default=names, help="default: all")
    options.add_argument("--seeds", type=int, default=1, metavar="N", help="default: 1")
    return options


def measure(dataset: data.Dataset, method: str, seed: int, quick: bool) -> runner.Row:
    """Cluster every row, and score those that have a class."""
    model = methods.build(method, dataset.table.shape[1], seed, quick)
    found = model.fit_predict(dataset.table)
    return methods.agreement(dataset.labels, found) | methods.account(model)


def run(name: str, datasets: Sequence[str], options: Namespace) -> pd.DataFrame:
    """Cluster each of the `datasets` by each method: our default first, and then seed by seed."""
    tasks = [
        runner.Task(
            {"dataset": dataset.title, "method": method, "seed": seed},
            partial(measure, dataset, method, seed, options.quick),
        )
        for dataset in runner.datasets(datasets, options)
        for method in methods.distinct(options.methods, dataset.table.shape[1])
        for seed in range(options.seeds)
    ]
    tasks.sort(key=lambda task: (task.key["seed"], task.key["method"] != "default"))
    return runner.run(name, tasks, options)
