"""Time, memory and held-out density on a large generated table: a curved sheet in 20 columns."""

import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from experiments import runner
from experiments.maps import common
from experiments.speed.parts import isolated
from wmm import GPLVM, BayesianGPLVM

MODELS = {"bayesian": BayesianGPLVM, "gplvm": GPLVM}
ROWS, COLUMNS, NEW_ROWS, NOISE = 100_000, 20, 2000, 0.05


def measure(name: str, rows: int, effort: dict[str, Any]) -> runner.Row:
    """Fit all the rows, and for comparison only as many as are optimised jointly."""
    rng = np.random.default_rng(0)
    points = rng.normal(size=(rows + NEW_ROWS, 2))
    table = np.sin(points @ rng.normal(0, 0.7, (2, COLUMNS)) + rng.uniform(0, 6, COLUMNS))
    table, new = np.split(table + rng.normal(0, NOISE, table.shape), [rows])
    model, used = MODELS[name](random_state=0, **effort), time.process_time()
    model.fit(table)
    row = {"cpu_seconds": time.process_time() - used, "new_rows": model.score(new)}
    return row | {"new_rows_from_a_sample": model.fit(table[: model.max_joint_rows]).score(new)}


def main(arguments: Sequence[str] | None = None) -> pd.DataFrame:
    """Run what is missing, write the table, and return the results."""
    options = runner.parser(__doc__).parse_args(arguments)
    rows = runner.QUICK_ROWS if options.quick else ROWS
    tasks = [
        runner.Task(
            {"model": name, "rows": rows},
            partial(isolated, partial(measure, name, rows, common.effort(options)), False),
        )
        for name in runner.cases(list(MODELS), options)
    ]
    return common.tabulate(
        "map-large", "A large table", tasks, options, "rows|cpu_seconds|peak_mib"
    )


if __name__ == "__main__":
    main()
