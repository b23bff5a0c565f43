"""Whether `predict_proba` is right as often as it says, on bent clusters that overlap."""

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix

from experiments import methods
from experiments.bent import BentMixture, Case
from experiments.known_density import FITTED_ROWS, SCORED_ROWS
from experiments.runner import QUICK_ROWS, Row

CASES = Case(2, 2, 1), Case(2, 4, 1), Case(3, 3, 1)
THICKNESS = 0.22  # neighbours are 4.5 standard deviations apart
EDGES = (0.0, 0.6, 0.7, 0.8, 0.9, 0.99)  # the bins' lower ends


def tally(probabilities: np.ndarray, classes: np.ndarray, truth: np.ndarray) -> Row:
    """By bin of confidence: the rows, how many should be right, and how many are.

    `classes` gives the true class that each cluster stands for.
    """
    confidence, right = probabilities.max(1), classes[probabilities.argmax(1)] == truth
    bins = np.digitize(confidence, EDGES) - 1
    return {
        f"{name}_{edge}": total
        for name, weights in {"rows": None, "expected": confidence, "right": right}.items()
        for edge, total in zip(EDGES, np.bincount(bins, weights, len(EDGES)), strict=True)
    }


def measure(seed: int, quick: bool) -> Row:
    """Fit one table, and tally the answers for new rows."""
    case, rng = CASES[seed % len(CASES)], np.random.default_rng(seed)
    mixture = BentMixture.random(case, rng, THICKNESS)
    table, labels = mixture.sample(QUICK_ROWS if quick else FITTED_ROWS, rng)
    new, truth = mixture.sample(QUICK_ROWS if quick else SCORED_ROWS, rng)
    model = methods.build("default", case.columns, seed, quick).fit(table)
    # One cluster to a class, so that both splitting and merging count as mistakes.
    clusters, matches = linear_sum_assignment(-contingency_matrix(model.labels_, labels))
    classes = np.full(model.n_clusters_, -1)
    classes[clusters] = np.unique(labels)[matches]
    row = tally(model.predict_proba(new), classes, truth)
    return {"true_clusters": case.clusters} | methods.account(model) | row


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    """The tallies of all fits together, with a row for each bin that is used."""
    rows, expected, right = (
        pd.Series({f"from {edge}": results[f"{name}_{edge}"].sum() for edge in EDGES})
        for name in ("rows", "expected", "right")
    )
    columns = {"rows": rows.astype(int), "mean probability": expected / rows, "right": right / rows}
    return pd.DataFrame(columns)[rows > 0].map(lambda cell: f"{round(cell, 3):g}")
