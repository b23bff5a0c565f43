"""The paper's clustering table, with the adjusted Rand index that keeps the plain one honest."""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from experiments import data, published, runner, tables, whole_tables

METHODS = ("default", "igmm", "iwmm_q2", "iwmm_qd")


def main(arguments: Sequence[str] | None = None) -> pd.DataFrame:
    """Run what is missing, write the tables, and return the results."""
    options = whole_tables.parser(__doc__, METHODS).parse_args(arguments)
    results = whole_tables.run("clustering", data.PAPER, options)
    spread = partial(tables.spread, results, methods=METHODS)
    shown = {
        "Rand index ± standard error over seeds": tables.with_published(
            spread("rand"), published.RAND
        ),
        "Adjusted Rand index": spread("adjusted_rand"),
        "Number of clusters": spread("clusters", cell=tables.listed),
        "Fits with a good verdict": spread("ok", cell=tables.share),
        "Seconds": spread("seconds", cell=tables.whole_mean),
    }
    runner.report("clustering", shown, results, options)
    return results


if __name__ == "__main__":
    main()
