"""The grid models' cross-validated log density on tables that were not made for them."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from sklearn.mixture import GaussianMixture

from experiments import runner
from wmm import GTM, compare
from wmm.comparison import KernelDensity

NAMES = ("iris", "wine", "pinwheel", "three_semi", "glass", "vowel", "oil")
MODELS = {
    "GTM": GTM(random_state=0),
    "diagonal": GTM(covariance="diagonal", random_state=0),
    "blocks": GTM(covariance="blocks", random_state=0),
    "one Gaussian": GaussianMixture(random_state=0),
    "KDE": KernelDensity(),
}


def measure(table: np.ndarray, folds: int) -> runner.Row:
    """Each model's mean log density of a held-out row."""
    return compare(table, MODELS, n_folds=folds).log_densities.mean().to_dict()


def main(arguments: Sequence[str] | None = None) -> pd.DataFrame:
    """Run what is missing, write the table, and return the results."""
    options = runner.parser(__doc__).parse_args(arguments)
    folds = 2 if options.quick else 5
    tasks = [
        runner.Task({"table": dataset.title}, partial(measure, dataset.table, folds))
        for dataset in runner.datasets(NAMES if options.data else NAMES[:3], options)
    ]
    results = runner.run("gtm-real", tasks, options)
    table = results[results.error.isna()].set_index("table")[list(MODELS)]
    runner.report("gtm-real", {"Held-out log density of a row": table}, results, options)
    return results


if __name__ == "__main__":
    main()
