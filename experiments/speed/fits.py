"""Whole fits and predictions, timed as a user meets them."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.mixture import BayesianGaussianMixture

from experiments import methods
from experiments.bent import BentMixture, Case
from experiments.data import Dataset
from experiments.runner import Row
from wmm import WarpedMixture


def timed(action: Callable[..., object], *arguments: object) -> float:
    """The seconds that `action` takes."""
    began = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - began


def generated(rows: int, columns: int) -> Dataset:
    """Four curves that wind through all the columns."""
    rng = np.random.default_rng(7)
    table, labels = BentMixture.random(Case(columns, 4, 1), rng).sample(rows, rng)
    return Dataset(f"{rows}x{columns}", table, labels, np.arange(rows) % 10, False)


def fit(source: Callable[[], Dataset], settings: dict[str, Any]) -> Row:
    """A fit, compilation included, and how fast it then scores new rows."""
    dataset, model = source(), WarpedMixture(random_state=0, **settings)
    seconds = timed(model.fit, dataset.table)
    rows = model.sample(50_000 if model.method_ == "variational" else 2_000)[0]
    rate = len(rows) / timed(model.annotate, rows)
    row = {"time": seconds, "rows_a_second": rate, "path": model.method_}
    return row | methods.account(model) | methods.agreement(dataset.labels, model.labels_)


def held_out(dataset: Dataset, splits: int, settings: dict[str, Any]) -> Row:
    """Means over `splits` fits, each on eight of the ten folds and scored on the other two."""
    rows = []
    for split in range(splits):
        train = dataset.folds // 2 != split % 5
        model = WarpedMixture(random_state=split, **settings)
        row = {"log_density": model.fit(dataset.table[train]).score(dataset.table[~train])}
        rows.append(row | methods.agreement(dataset.labels[train], model.labels_))
    rate = 2_000 / timed(model.annotate, model.sample(2_000)[0])
    scores = pd.DataFrame(rows)
    return scores.mean().to_dict() | {
        "adjusted_rand_error": scores.adjusted_rand.sem(),
        "rows_a_second": rate,
    }


def bayesian_mixture(source: Callable[[], Dataset]) -> Row:
    """scikit-learn's variational mixture of 20 components, with its defaults."""
    dataset, began = source(), time.perf_counter()
    labels = BayesianGaussianMixture(n_components=20, random_state=0).fit_predict(dataset.table)
    return {"time": time.perf_counter() - began} | methods.agreement(dataset.labels, labels)


def against_sketch(script: Path, table: Path, seed: int) -> Row:
    """``wmm fit`` with all its outputs, cold and then with its cache, and the NumPy sketch.

    The sketch runs one chain at one latent dimension.
    """
    with tempfile.TemporaryDirectory() as folder:

        def run(*words: str | Path) -> None:
            environment = os.environ | {"XDG_CACHE_HOME": folder}
            line = [sys.executable, *words, "--seed", str(seed)]
            subprocess.run(line, env=environment, check=True, capture_output=True)

        ours = (
            "-m",
            "wmm",
            "fit",
            table,
            "--truth",
            "label",
            "--overwrite",
            "--out",
            f"{folder}/out",
        )
        row = {"time": timed(run, *ours), "warm_time": timed(run, *ours)}
        return row | {"sketch_time": timed(run, script, table)}
