"""The Bayesian GP-LVM with more axes than it needs: those that it keeps, and its magnification."""

from argparse import Namespace
from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from experiments import runner
from experiments.maps import common
from wmm import BayesianGPLVM, plot
from wmm.plot import style

LATENT_DIM = 10
IN_USE = 0.01  # of the largest relevance


def measure(
    name: str, table: np.ndarray, labels: np.ndarray | None, options: Namespace
) -> runner.Row:
    """Fit and draw. Rows without labels are in time order."""
    latent_dim = 2 if options.quick else LATENT_DIM
    model = BayesianGPLVM(latent_dim, random_state=0, **common.effort(options)).fit(table)
    figure = Figure()
    bars, shown = style.lay_out(figure, 2)
    plot.relevances(model, bars)
    is_timed = labels is None
    plot.embedding(
        model, shown, labels, background="magnification", inducing=not is_timed, path=is_timed
    )
    figure.savefig(runner.path(f"relevance-{name}", ".png", options), dpi=110)
    row = {"axes_in_use": (model.relevances_ > IN_USE * model.relevances_[0]).sum()}
    if labels is not None:
        row["errors"] = common.neighbour_errors(model.embedding_, labels)
        row["errors_on_two_axes"] = common.neighbour_errors(model.map_, labels)
    return row | model.describe()


def main(arguments: Sequence[str] | None = None) -> pd.DataFrame:
    """Run what is missing, write the table and the figures, and return the results."""
    options = runner.parser(__doc__).parse_args(arguments)
    oil, (title, frames) = common.dataset("oil", options), common.run_cycle(options)
    cases = {"oil": (oil.title, oil.table, oil.labels), "stick": (title, frames.to_numpy(), None)}
    tasks = [
        runner.Task({"dataset": cases[name][0]}, partial(measure, name, *cases[name][1:], options))
        for name in runner.cases(list(cases), options)
    ]
    shown = "axes_in_use|errors|objective|seconds"
    return common.tabulate("relevance", "Bayesian GP-LVM", tasks, options, shown)


if __name__ == "__main__":
    main()
