"""Shapes and larger real tables, against the peers that also find the number of clusters."""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from experiments import data, runner, tables, whole_tables

METHODS = ("default", "bayesian_gmm", "gmm_bic", "hdbscan")
REAL = ("oil", "umist", "digits", "segment", "vowels_joystick", "satimage")
REAL_STAND_INS = ("iris", "wine", "digits")


def scores(results: pd.DataFrame) -> pd.DataFrame:
    """A row for each data set, and the mean over those that every method has finished."""
    spread = partial(tables.spread, results, methods=METHODS)
    table = spread("adjusted_rand").T
    complete = spread("adjusted_rand", cell=pd.Series.mean).T.dropna()
    table.loc[f"**mean of {len(complete)}**"] = complete.mean().map("{:.2f}".format)
    if "default" in table:
        table["our clusters"] = spread("clusters", cell=tables.listed).loc["default"]
        table["good verdicts"] = spread("ok", cell=tables.share).loc["default"]
        table["our seconds"] = spread("seconds", cell=tables.whole_mean).loc["default"]
    return table


def main(arguments: Sequence[str] | None = None) -> pd.DataFrame:
    """Run what is missing, write the tables, and return the results."""
    options = whole_tables.parser(__doc__, METHODS).parse_args(arguments)
    names = [*data.CURVED, *REAL_STAND_INS]
    if options.data is not None:
        shapes = sorted(options.data.glob("shapes/*.csv"))
        names = [*(f"shapes/{file.stem}" for file in shapes), *REAL]
    results = whole_tables.run("suite", names, options)
    done = results[results.error.isna()]
    is_real = done.dataset.str.removesuffix(data.STAND_IN).isin([*REAL, *REAL_STAND_INS])
    groups = {"shapes": done[~is_real], "real tables": done[is_real]}
    shown = {f"Adjusted Rand index: {k}": scores(rows) for k, rows in groups.items() if len(rows)}
    runner.report("suite", shown, results, options)
    return results


if __name__ == "__main__":
    main()
