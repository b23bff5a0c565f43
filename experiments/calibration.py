"""Calibration of the sampler, by simulation, and of predict_proba."""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from experiments import ranks, reliability, runner, tables


def rank_table(results: pd.DataFrame) -> pd.DataFrame:
    """Each quantity's histogram of ranks, and the p-value of its uniformity."""
    rows = {
        name: (
            tables.listed(pd.Series(ranks.histogram(results[name].to_numpy()))),
            f"{ranks.uniformity(results[name].to_numpy()):.2g}",
        )
        for name in ranks.QUANTITIES
    }
    return pd.DataFrame(rows, index=["ranks, by tenth", "p-value of uniformity"]).T


def main(arguments: Sequence[str] | None = None) -> dict[str, pd.DataFrame]:
    """Run what is missing, write the tables, and return each part's results."""
    parser = runner.parser(__doc__)
    add = parser.add_argument
    add("--simulations", type=int, default=200, metavar="N", help="for sampler; default: 200")
    add("--fits", type=int, default=6, metavar="N", help="for probabilities; default: 6")
    options = parser.parse_args(arguments)
    parts = {
        "sampler": (ranks.measure, 2 if options.quick else options.simulations, rank_table),
        "probabilities": (
            reliability.measure,
            1 if options.quick else options.fits,
            reliability.summarise,
        ),
    }
    found = {}
    for part in runner.chosen(list(parts), options.only):
        measure, count, summarise = parts[part]
        tasks = [runner.Task({"seed": n}, partial(measure, n, options.quick)) for n in range(count)]
        found[part] = results = runner.run(f"calibration_{part}", tasks, options)
        done = results[results.error.isna()]
        shown = {f"Calibration of the {part}, over {len(done)} table(s)": summarise(done)}
        if part == "probabilities" and len(right := done.query("clusters == true_clusters")):
            shown[f"The {len(right)} in which all the clusters were found"] = summarise(right)
        runner.report(f"calibration_{part}", shown, results, options)
    return found


if __name__ == "__main__":
    main()
