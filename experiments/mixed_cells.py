"""A fifth of the cells of mixed tables hidden: the quick method's imputations, and two peers'."""

import warnings
from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, SimpleImputer

from experiments import runner, tables
from experiments.suite.cases import of_suite
from wmm import WarpedMixture

METHODS = ("quick", "mean_or_mode", "iterative")
HIDDEN, SEEDS = 0.2, 3


def fill(holed: pd.DataFrame, method: str, seed: int) -> pd.DataFrame:
    """The table without missing cells. The peers get a flag for each word, and take the highest."""
    if method == "quick":
        model = WarpedMixture(method="quick", random_state=seed).fit(holed)
        return model.decode(model.impute(holed).values).set_axis(holed.index)
    parts = {
        name: cells.to_frame()
        if cells.dtype.kind == "f"
        else pd.get_dummies(cells, dtype=float).mask(cells.isna(), axis=0)
        for name, cells in holed.items()
    }
    flags = pd.concat(parts, axis="columns")
    imputer = IterativeImputer(random_state=seed) if method == "iterative" else SimpleImputer()
    # A word's last flag follows from its others, and with it a regression would learn nothing else.
    words = holed.columns.drop(holed.select_dtypes("number").columns)
    last = [(name, parts[name].columns[-1]) for name in words]
    is_used = ~flags.columns.isin(last)
    with warnings.catch_warnings(action="ignore"):
        flags.loc[:, is_used] = imputer.fit_transform(flags.to_numpy()[:, is_used])
    for name, word in last:
        flags[name, word] = 1 - flags[name].drop(columns=word).sum(axis=1)
    return pd.DataFrame(
        {
            name: flags[name].squeeze(axis=1)
            if cells.dtype.kind == "f"
            else flags[name].idxmax(axis=1)
            for name, cells in holed.items()
        }
    )


def measure(frame: pd.DataFrame, method: str, seed: int) -> runner.Row:
    """The numbers' root mean square error in standard deviations, and the share of wrong words."""
    numbers = frame.select_dtypes("number").columns
    frame, words = frame.astype(dict.fromkeys(numbers, float)), frame.columns.drop(numbers)
    gaps = frame.notna() & (np.random.default_rng(seed).random(frame.shape) < HIDDEN)
    filled = fill(frame.mask(gaps), method, seed)
    errors = (filled[numbers] - frame[numbers]) / frame[numbers].std()
    is_wrong = filled[words].astype(object) != frame[words].astype(object)
    squares, wrong = (
        pd.Series(part.to_numpy(float)[gaps[part.columns].to_numpy(bool)]).mean()
        for part in (errors**2, is_wrong)
    )
    return {"rms_error": np.sqrt(squares), "wrong_words": wrong}


def main(arguments: Sequence[str] | None = None) -> pd.DataFrame:
    """Run what is missing, write the tables, and return the results."""
    options = runner.parser(__doc__).parse_args(arguments)
    cases = [case for case in of_suite("real", options.data) if case.kind in ("mixed", "stand-in")]
    frames = {c.name: (c.sample(runner.QUICK_ROWS) if options.quick else c).frame for c in cases}
    tasks = [
        runner.Task(
            {"dataset": name, "method": method, "seed": seed},
            partial(measure, frames[name], method, seed),
        )
        for name in runner.cases(list(frames), options)
        for method in METHODS
        for seed in range(1 if options.quick else SEEDS)
    ]
    results = runner.run("mixed_cells", tasks, options)
    spread = partial(tables.spread, results, methods=METHODS)
    shown = {
        "Error of the numbers, in standard deviations": spread("rms_error"),
        "Share of the words that are wrong": spread("wrong_words"),
    }
    runner.report("mixed_cells", shown, results, options)
    return results


if __name__ == "__main__":
    main()
