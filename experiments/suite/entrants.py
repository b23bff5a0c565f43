"""The methods that the scoreboard can run, and what it measures of each."""

import runpy
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score

from experiments import methods
from experiments.runner import Row
from wmm import WarpedMixture

from .cases import Case

OURS: dict[str, dict[str, Any]] = {
    "quick": {"method": "quick"},
    "default": {},
    "components": {"join": False},
}
METHODS = (*OURS, "bayesian_gmm", "gmm_bic", "hdbscan", "sketch")
MAX_AXES = 50
FLAG = 1.4  # two levels of a category then lie two units apart
SHARED_UNIT = ("pca50", "umist", "digits")  # how the names of components and pixels end


def measure(case: Case, method: str, seed: int, is_trial: bool, sketch: Path | None) -> Row:
    """Cluster every row, and score those that have a class. Only the fit itself is timed."""
    row: Row = {"rows": len(case.frame), "classes": len(np.unique(case.labels[case.labels >= 0]))}
    if method in OURS:
        trial: dict[str, Any] = methods.QUICK if is_trial and method != "quick" else {}
        return _ours(case, WarpedMixture(random_state=seed, **OURS[method], **trial), row)
    points = for_peers(case)
    if method == "sketch":
        cluster_tree = _script(sketch)["cluster_tree"]
        with _timed(row):
            levels, found = cluster_tree(points, seed)
        row["told_k"] = _score(case, levels[-min(row["classes"], len(levels))])
    else:
        with _timed(row):
            found = methods.PEERS[method](seed).fit_predict(points)
    return row | methods.agreement(case.labels, found)


def for_peers(case: Case) -> np.ndarray:
    """What an expert would give a peer: medians for missing cells, flags, and standard columns."""
    numbers = case.frame.select_dtypes("number")
    numbers = numbers.fillna(numbers.median()).loc[:, numbers.std() > 0]
    spread = numbers.std().max() if case.name.endswith(SHARED_UNIT) else numbers.std()
    flags = [
        FLAG * pd.get_dummies(c) for _, c in case.frame.select_dtypes(exclude="number").items()
    ]
    points = np.hstack([(numbers - numbers.mean()) / spread, *flags])
    if min(points.shape) <= MAX_AXES:
        return points
    return PCA(MAX_AXES, random_state=0).fit_transform(points)


def _ours(case: Case, model: WarpedMixture, row: Row) -> Row:
    try:
        with _timed(row):
            model.fit(case.frame)
    except ValueError as refusal:
        # A table that is refused must not drop out of the mean.
        return row | {"adjusted_rand": 0.0, "told_k": 0.0, "refused": 1, "verdict": str(refusal)}
    row |= methods.agreement(case.labels, model.labels_) | methods.account(model)
    if hasattr(model, "linkage_"):
        told = model.cut(min(row["classes"], len(model.linkage_) + 1))
        row["told_k"] = _score(case, told.labels_)
    if plausible := getattr(model.diagnostics_, "plausible", ()):
        row |= {"clear": int(model.diagnostics_.clear), "plausible": str(list(plausible))}
        row |= {"holds_truth": int(row["classes"] in plausible), "n_plausible": len(plausible)}
    return row


def _score(case: Case, found: np.ndarray) -> float:
    return adjusted_rand_score(case.labels[case.labels >= 0], found[case.labels >= 0])


@cache
def _script(path: Path) -> dict[str, Any]:
    return runpy.run_path(str(path))


@contextmanager
def _timed(row: Row) -> Iterator[None]:
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    row |= {"seconds": time.perf_counter() - wall, "cpu_seconds": time.process_time() - cpu}
