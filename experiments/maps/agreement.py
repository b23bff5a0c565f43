"""Our likelihoods, bounds and magnifications against GPy's, at the same random parameters."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logit

from experiments import runner
from experiments.maps import common
from wmm.inference.optimise.gplvm_fit import KERNELS, cells_of
from wmm.inference.runtime.compilation import compiled
from wmm.models import geometry, gplvm
from wmm.models.warps import elbo

ROWS, COLUMNS, BASIS = 64, 5, 12
STRETCH, SIGNAL, NOISE = np.array([1.6, 0.7]), 1.3, 0.05
PARTS = ("whole", "mean", "covariance")


class Case(NamedTuple):
    """A model, and the parts of the magnification that GPy computes for it."""

    kernel: str = "rbf"
    is_sparse: bool = False
    is_bayesian: bool = False
    has_gaps: bool = False
    parts: tuple[str, ...] = PARTS


CASES = {
    "rbf": Case(),
    "matern32": Case("matern32", parts=()),
    "matern52": Case("matern52", parts=()),
    "linear": Case("linear", parts=("mean",)),
    "inducing": Case(is_sparse=True),
    "bayesian": Case(is_sparse=True, is_bayesian=True),
    "bayesian_with_gaps": Case(is_sparse=True, is_bayesian=True, has_gaps=True, parts=()),
}


@compiled
def _ours(
    setting: gplvm.Setting, unknowns: gplvm.Unknowns, probes: np.ndarray
) -> tuple[object, geometry.Metric]:
    warp = gplvm.condition(gplvm.constrain(setting, unknowns), setting.cells)
    metric = geometry.expected_metric(warp, np.ones(COLUMNS), probes * STRETCH)
    return gplvm.objective(unknowns, setting), metric


def compare(python: Path, case: Case) -> runner.Row:
    """The largest relative difference in each quantity."""
    rng = np.random.default_rng(0)
    points, centres, probes = np.split(rng.normal(size=(100, 2)), [ROWS, ROWS + BASIS])
    table = np.sin(points @ rng.normal(size=(2, COLUMNS))) + rng.normal(0, 0.2, (ROWS, COLUMNS))
    table[case.has_gaps & (rng.random(table.shape) < 0.2)] = np.nan
    variances = rng.uniform(0.01, 0.1, points.shape) if case.is_bayesian else None
    inducing = centres if case.is_sparse else None
    request: runner.Row = {"table": table}
    request |= {"points": points, "centres": inducing, "variances": variances}
    request |= {"stretch": STRETCH, "signal": SIGNAL, "noise": NOISE, "probes": probes}
    request["jitter"] = elbo.JITTER * SIGNAL
    theirs = common.ask_gpy(python, "evaluate", request | case._asdict())

    setting = gplvm.Setting(cells_of(table), KERNELS[case.kernel], np.zeros(()))
    hypers = np.log(STRETCH), logit(SIGNAL / gplvm.MAX_SIGNAL), np.log(NOISE)
    logs = None if variances is None else np.log(variances)
    value, (mean, covariance) = _ours(
        setting, gplvm.Unknowns(points, *hypers, inducing, logs), probes
    )
    # GPy measures latent volumes before the stretch.
    metrics = dict(zip(PARTS, np.array([mean + covariance, mean, covariance]), strict=True))
    ours = {part: geometry.volume(metrics[part]) * STRETCH.prod() for part in case.parts}
    found = {"objective": np.asarray(value)} | ours
    return {name: np.abs(mine / np.array(theirs[name]) - 1).max() for name, mine in found.items()}


def main(arguments: Sequence[str] | None = None) -> pd.DataFrame:
    """Run what is missing, write the table, and return the results."""
    parser = common.add_peer_option(runner.parser(__doc__))
    options = parser.parse_args(arguments)
    if options.peer_python is None:
        parser.error("--peer-python must name an interpreter that has GPy")
    tasks = [
        runner.Task({"case": name}, partial(compare, options.peer_python, CASES[name]))
        for name in runner.cases(list(CASES), options)
    ]
    results = runner.run("map-agreement", tasks, options)
    table = results.set_index("case").filter(["objective", *PARTS]).map("{:.0e}".format)
    runner.report("map-agreement", {"Largest relative difference": table}, results, options)
    return results


if __name__ == "__main__":
    main()
