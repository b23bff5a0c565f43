"""False alarms on fresh rows, and finding a class that was never seen."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor

from experiments import data, known_density, methods, runner, tables
from wmm import NoveltyDetector

CASES, SEEDS = ("2x2x1", "2x4x1", "3x3x1", "6x3x1"), 5
FITTED_ROWS, FRESH_ROWS = 1000, 5000
DETECTORS = ("default", "local_outlier_factor", "isolation_forest")


def false_alarms(table: np.ndarray, fitted: int, seed: int, quick: bool) -> runner.Row:
    """The share of the later rows that are flagged at a nominal 1%."""
    model = methods.build("default", table.shape[1], seed, quick)
    detector = NoveltyDetector(model, false_alarm_rate=0.01).fit(table[:fitted])
    flagged = 100 * (detector.predict(table[fitted:]) < 0).mean()
    return {"percent_flagged": flagged} | methods.account(detector.model_)


def unseen_class(
    train: data.Dataset, test: data.Dataset, label: int, method: str, quick: bool
) -> runner.Row:
    """Fit all classes but one, and rank that one's test rows against the others'."""
    detector = {
        "default": NoveltyDetector(methods.build("default", train.table.shape[1], 0, quick)),
        "local_outlier_factor": LocalOutlierFactor(novelty=True),
        "isolation_forest": IsolationForest(random_state=0),
    }[method].fit(train.table[train.labels != label])
    return {"auc": roc_auc_score(test.labels == label, -detector.score_samples(test.table))}


def main(arguments: Sequence[str] | None = None) -> pd.DataFrame:
    """Run what is missing, write the tables, and return the results."""
    options = runner.parser(__doc__).parse_args(arguments)
    fitted, fresh = (runner.QUICK_ROWS,) * 2 if options.quick else (FITTED_ROWS, FRESH_ROWS)
    tasks = []
    for name in runner.cases([*CASES, *["oil"] * bool(options.data)], options):
        if name == "oil":
            train, test = (data.load(part, options.data) for part in ("oil", "oil_test"))
            tasks += [
                runner.Task(
                    {"dataset": f"oil without {label}", "method": method, "seed": 0},
                    partial(unseen_class, train, test, label, method, options.quick),
                )
                for label in np.unique(train.labels)
                for method in DETECTORS
            ]
            continue
        for seed in range(1 if options.quick else SEEDS):
            drawn = known_density.dataset(name, fitted + fresh, seed, options.data)[0]
            key: dict[str, str | int] = {"dataset": drawn.title, "method": "default", "seed": seed}
            tasks.append(
                runner.Task(key, partial(false_alarms, drawn.table, fitted, seed, options.quick))
            )
    results = runner.run("novelty", tasks, options)
    shown = {
        "Percent of fresh rows flagged at a nominal 1%": "percent_flagged",
        "Area under the ROC curve for an unseen class": "auc",
    }
    spread = partial(tables.with_mean, results, methods=DETECTORS)
    runner.report("novelty", {k: spread(field) for k, field in shown.items()}, results, options)
    return results


if __name__ == "__main__":
    main()
