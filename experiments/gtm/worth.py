"""What each extension of GTM gains on held-out rows of a table made for it."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy.stats import norm, poisson
from sklearn.base import clone

from experiments import data, runner
from experiments.gtm import tables
from wmm import GTM, HierarchicalGTM, TemporalGTM
from wmm.estimators.gtm.base import GridDensity

ROWS = 1000  # that are fitted; as many again are held out
SEEDS = 3
NOISE_COLUMNS = 20

Table: TypeAlias = np.ndarray | pd.DataFrame
Rival = Callable[[Table, Table], np.ndarray]


def plain(fitted: Table, held: Table) -> np.ndarray:
    """The held-out log densities under `GTM` with its defaults."""
    return GTM(random_state=0).fit(fitted).score_samples(held)


def independent(fitted: pd.DataFrame, held: pd.DataFrame) -> np.ndarray:
    """The same if each column has its own Gaussian, Poisson or table of frequencies."""
    total = np.zeros(len(held))
    for name, cells in fitted.items():
        if cells.dtype.kind == "f":
            total += norm.logpdf(held[name], cells.mean(), cells.std())
        elif cells.dtype.kind == "u":
            total += poisson.logpmf(held[name].astype(int), cells.mean())
        else:
            counts = cells.value_counts() + 0.5
            total += np.log(held[name].map(counts / counts.sum()).to_numpy(float))
    return total


def discrete(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """`tables.mixed` without its measurements."""
    return tables.mixed(rows, rng).select_dtypes(exclude=float)


NAMED = np.arange(12).reshape(3, 4).tolist()
CASES: dict[str, tuple[Callable[[int, np.random.Generator], Table], GridDensity, Rival]] = {
    "named_blocks": (tables.correlated, GTM(covariance=NAMED), plain),
    "found_blocks": (tables.correlated, GTM(covariance="blocks"), plain),
    "hierarchy": (lambda rows, rng: tables.sheets(rows, rng)[0], HierarchicalGTM(), plain),
    "time": (tables.orbit, TemporalGTM(), plain),
    "mixed": (tables.mixed, GTM(), independent),
    "discrete": (discrete, GTM(), independent),
}


def gain(case: str, seed: int, rows: int) -> runner.Row:
    """Fit the first half of a new table, and score the second."""
    make, model, rival = CASES[case]
    table = make(2 * rows, np.random.default_rng(seed))
    fitted, held = table[:rows], table[rows:]
    model = clone(model).set_params(random_state=0).fit(fitted)
    ours, theirs = model.score_samples(held), rival(fitted, held)
    row = {
        "ours": ours.mean(),
        "its own estimate": model.held_out_log_density_.mean(),
        "rival": theirs.mean(),
        "gain": (ours - theirs).mean(),
    }
    return row | {"found": model.describe().get("blocks") or getattr(model, "n_clusters_", None)}


def saliencies(folder: Path | None, seed: int, rows: int) -> runner.Row:
    """Add columns of noise to oil, or to a generated sheet if there is no folder."""
    rng = np.random.default_rng(seed)
    real = tables.sheet(rows, rng) if folder is None else data.load("oil", folder).table[:rows]
    table = np.hstack([real, rng.normal(size=(len(real), NOISE_COLUMNS))])
    found = GTM(saliency=True, random_state=0).fit(table).saliency_
    return {"least real": found[:-NOISE_COLUMNS].min(), "most noise": found[-NOISE_COLUMNS:].max()}


def main(arguments: Sequence[str] | None = None) -> pd.DataFrame:
    """Run what is missing, write the tables, and return the results."""
    options = runner.parser(__doc__).parse_args(arguments)
    rows, seeds = (runner.QUICK_ROWS, 1) if options.quick else (ROWS, SEEDS)
    tasks = []
    for case in runner.cases([*CASES, "saliency"], options):
        measure = partial(gain, case) if case in CASES else partial(saliencies, options.data)
        name = case if case in CASES else f"saliency on {'oil' if options.data else 'a sheet'}"
        tasks += [
            runner.Task({"case": name, "seed": seed}, partial(measure, seed, rows))
            for seed in range(seeds)
        ]
    results = runner.run("gtm-worth", tasks, options)
    by_case, shown = results[results.error.isna()].groupby("case", sort=False), {}
    if "gain" in results:
        means = by_case[["ours", "its own estimate", "rival", "gain", "seconds"]].mean()
        means.insert(4, "least gain", by_case.gain.min())
        shown["Held-out log density of a row"] = means.dropna()
    if "least real" in results:
        extremes = by_case.agg({"least real": "min", "most noise": "max", "seconds": "mean"})
        shown["Saliency"] = extremes.dropna()
    runner.report("gtm-worth", shown, results, options)
    return results


if __name__ == "__main__":
    main()
