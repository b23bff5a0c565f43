"""Time to reach GPy's final objective on the oil flow table, side by side.

Each of our fits has the defaults and a fresh process, and its clock starts with `fit`, so starts
and compilation count. Neither side's imports do. With inducing points our GP-LVM's objective is a
lower bound on the likelihood that GPy's maximises.
"""

import json
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

from experiments import runner
from experiments.maps import common
from experiments.speed.parts import isolated
from wmm import GPLVM, BayesianGPLVM
from wmm.inference.optimise import gplvm_fit

MODELS = {"gplvm": GPLVM, "bayesian": BayesianGPLVM}
EVALUATIONS = 1000  # GPy's default


def ours(name: str, settings: dict[str, Any], table: np.ndarray, labels: np.ndarray) -> runner.Row:
    """One timed fit, with the seconds, CPU seconds and objective of each new best."""
    trace, evaluate = [(0.0, 0.0, -np.inf)], gplvm_fit.free_objective
    # The optimiser sees the table divided by its root mean square.
    jacobian = 0.5 * table.size * np.log(np.mean(table**2))
    began, used = time.perf_counter(), time.process_time()

    def watched(*arguments: Any, **named: Any) -> Any:
        value, gradient = evaluate(*arguments, **named)
        if (objective := float(value - jacobian)) > trace[-1][2] + 1:
            trace.append((time.perf_counter() - began, time.process_time() - used, objective))
        return value, gradient

    with patch.object(gplvm_fit, "free_objective", watched):
        model = MODELS[name](scale=False, **settings).fit(table)
    row = {"fit_seconds": time.perf_counter() - began, "cpu_seconds": time.process_time() - used}
    errors = common.neighbour_errors(model.embedding_, labels)
    return row | {"objective": model.objective_, "errors": errors, "trace": json.dumps(trace)}


def theirs(
    python: Path, name: str, evaluations: int, table: np.ndarray, labels: np.ndarray
) -> runner.Row:
    """One timed fit by GPy."""
    row = common.ask_gpy(python, "fit", {"model": name, "table": table, "evaluations": evaluations})
    errors = common.neighbour_errors(np.array(row.pop("embedding")), labels)
    return row | {"errors": errors}


def side_by_side(results: pd.DataFrame) -> pd.DataFrame:
    """One model's fits, with when each first reached GPy's final objective, if it did."""
    rows = results.set_index("side")
    table = rows[["objective", "errors", "fit_seconds", "cpu_seconds"]].astype({"errors": int})
    if "GPy" not in rows.index:
        return table
    peer, reached = rows.loc["GPy"], pd.DataFrame(np.nan, rows.index, ["seconds", "cpu"])
    for side, trace in rows.trace.dropna().items():
        late = [step[:2] for step in json.loads(trace) if step[2] >= peer.objective]
        reached.loc[side] = late[0] if late else np.nan
    return table.assign(
        reached_at=reached.seconds,
        times_as_soon=peer.fit_seconds / reached.seconds,
        by_cpu_time=peer.cpu_seconds / reached.cpu,
    )


def main(arguments: Sequence[str] | None = None) -> pd.DataFrame:
    """Run what is missing, write the tables, and return the results.

    GPy runs only with ``--peer-python``, so ``--again`` without it repeats our side alone.
    """
    parser = common.add_peer_option(runner.parser(__doc__))
    parser.add_argument("--raw", action="store_true", help="only centre the table for both sides")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args(arguments)
    oil, tasks = common.dataset("oil", options), []
    table = (oil.table - oil.table.mean(0)) / (1 if options.raw else oil.table.std(0))
    for name in runner.cases(list(MODELS), options):
        case = f"{name} on {oil.title}, {'centred' if options.raw else 'standardised'}"
        measures = {}
        for seed in range(options.seeds):
            settings = common.effort(options) | {"random_state": seed}
            fit = partial(ours, name, settings, table, oil.labels)
            measures[f"wmm, seed {seed}"] = partial(isolated, fit, False)
        if options.peer_python:
            evaluations = 20 if options.quick else EVALUATIONS
            measures["GPy"] = partial(
                theirs, options.peer_python, name, evaluations, table, oil.labels
            )
        tasks += [runner.Task({"case": case, "side": side}, measures[side]) for side in measures]
    results = runner.run("map-speed", tasks, options)
    groups = results[results.error.isna()].groupby("case")
    runner.report("map-speed", {str(k): side_by_side(v) for k, v in groups}, results, options)
    return results


if __name__ == "__main__":
    main()
