"""What a default hierarchy gains over a default GTM on held-out rows, table by table."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from experiments import data, runner
from experiments.suite import cases
from wmm import GTM, HierarchicalGTM

MAX_ROWS, MAX_COLUMNS = 1500, 300
OIL_SEEDS = 5

Split = tuple[np.ndarray, np.ndarray]  # the rows to fit, and those to score


def splits(folder: Path | None) -> Iterator[tuple[str, int, Split]]:
    """The two oil tables against each other, and two thirds of each real table against the rest."""
    for names in [("oil_test", "oil"), ("oil", "oil_test")] if folder else []:
        first, second = (data.load(name, folder).table for name in names)
        yield from ((" to ".join(names), seed, (first, second)) for seed in range(OIL_SEEDS))
    for case in cases.of_suite("real", folder):
        numbers = case.frame.select_dtypes("number").to_numpy(float)
        rows = np.random.default_rng(0).permutation(numbers)[:MAX_ROWS]
        if 1 < rows.shape[1] <= MAX_COLUMNS and case.name != "oil":
            yield case.name, 0, (rows[: 2 * len(rows) // 3], rows[2 * len(rows) // 3 :])


def measure(split: Split, seed: int) -> runner.Row:
    """The mean gain in log density, and its standard error over the rows."""
    one, tree = (kind(random_state=seed).fit(split[0]) for kind in (GTM, HierarchicalGTM))
    gains = pd.Series(tree.score_samples(split[1]) - one.score_samples(split[1]))
    return {"leaves": tree.n_clusters_, "gain": gains.mean(), "standard error": gains.sem()}


def main(arguments: Sequence[str] | None = None) -> pd.DataFrame:
    """Run what is missing, write the table, and return the results."""
    options = runner.parser(__doc__).parse_args(arguments)
    found = list(splits(options.data))
    wanted = runner.cases(list(dict.fromkeys(name for name, _, _ in found)), options)
    tasks = [
        runner.Task({"table": name, "seed": seed}, partial(measure, split, seed))
        for name, seed, split in found
        if name in wanted
    ]
    results = runner.run("gtm-hierarchy", tasks, options)
    fields = ["seed", "leaves", "gain", "standard error"]
    table = results[results.error.isna()].set_index("table")[fields]
    runner.report("gtm-hierarchy", {"Nats a held-out row": table}, results, options)
    return results


if __name__ == "__main__":
    main()
