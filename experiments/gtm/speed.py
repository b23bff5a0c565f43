"""GTM against ugtm at equal grid, basis and iterations, and its time and memory on long tables.

ugtm is not a dependency: its rows are left out unless it can be imported.
"""

import io
import time
import timeit
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from functools import partial
from importlib.util import find_spec

import numpy as np
import pandas as pd

from experiments import data, runner
from experiments.gtm import tables
from experiments.maps.common import neighbour_errors
from experiments.speed.parts import isolated
from wmm import GTM

SIZES = ((16, 4), (30, 10))  # ugtm's default, and the larger map that it is known to do well with
LENGTHS = (250_000, 1_000_000)
REPEATS = 3


def against_ugtm(dataset: data.Dataset, grid: int, basis: int) -> runner.Row:
    """ugtm stops by its own rule, and ours then runs just as many iterations."""
    import ugtm

    theirs = partial(ugtm.runGTM, dataset.table, k=grid, m=basis)
    with redirect_stdout(io.StringIO()) as printed:
        means = theirs(verbose=True).matMeans
    iterations = printed.getvalue().count("Iter ")
    ours = GTM(grid, basis_size=basis, max_iter=iterations, tol=0, random_state=0)
    row = _measure(dataset, ours) | {"their errors": neighbour_errors(means, dataset.labels)}
    row["their CPU ms"] = _least_time(theirs)
    return row | {"ratio": row["their CPU ms"] / row["CPU ms"]}


def main(arguments: Sequence[str] | None = None) -> pd.DataFrame:
    """Run what is missing, write the tables, and return the results."""
    options = runner.parser(__doc__).parse_args(arguments)
    names = ["oil", "oil_test"] if options.data else ["wine"]
    wanted, tasks = runner.cases([*names, "long"], options), []

    def add(table: str, setting: str, measure: Callable[[], runner.Row]) -> None:
        tasks.append(runner.Task({"table": table, "setting": setting}, measure))

    for dataset in (data.load(name, options.data) for name in names if name in wanted):
        dataset = dataset.sample(runner.QUICK_ROWS) if options.quick else dataset
        add(dataset.title, "defaults", partial(_measure, dataset, GTM(random_state=0)))
        for grid, basis in SIZES if find_spec("ugtm") and not options.quick else ():
            setting = f"grid {grid}, basis {basis}"
            add(dataset.title, setting, partial(against_ugtm, dataset, grid, basis))
    for rows in LENGTHS if "long" in wanted else ():
        rows //= 1000 if options.quick else 1
        add("long", f"{rows:,} rows", partial(isolated, partial(_fit_long, rows), False))
    results = runner.run("gtm-speed", tasks, options)
    done = results[results.error.isna()].drop(columns=["seconds", "error", "commit"])
    shown = {
        str(name): rows.drop(columns="table").set_index("setting").dropna(axis=1, how="all")
        for name, rows in done.groupby("table", sort=False)
    }
    runner.report("gtm-speed", shown, results, options)
    return results


def _measure(dataset: data.Dataset, model: GTM) -> runner.Row:
    milliseconds = _least_time(partial(model.fit, dataset.table))
    mistakes = neighbour_errors(model.embedding_, dataset.labels)
    return {"iterations": model.n_iter_, "errors": mistakes, "CPU ms": milliseconds}


def _least_time(action: Callable[[], object]) -> float:
    return 1000 * min(timeit.repeat(action, timer=time.process_time, repeat=REPEATS, number=1))


def _fit_long(rows: int) -> runner.Row:
    table, began = tables.sheet(rows, np.random.default_rng(0)), time.process_time()
    GTM(random_state=0).fit(table)
    return {"CPU s": time.process_time() - began}


if __name__ == "__main__":
    main()
