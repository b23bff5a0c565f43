"""`cluster_tree`, the first stage of every fit, and the unwarped model that it gives."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from wmm.inference.mcmc.missing import first_guess
from wmm.inference.runtime.workers import Workers
from wmm.inference.tree.agglomeration import Survey, agglomerate
from wmm.inference.tree.bagging import Bag
from wmm.inference.tree.build import leaves_of, survey_of
from wmm.inference.tree.encoding import Columns, Encoding, encode
from wmm.inference.tree.factors import BACKGROUNDS, FactorMixture, Fold
from wmm.inference.tree.gaussians import k_means
from wmm.inference.tree.levels import Tree

MAX_ROWS = 5000
FOLDS = 5
DENSITY_STEPS, LEAF_STEPS = 6, 0
MAX_PIECES = 3  # the Gaussians that follow one leaf's shape
SPARSEST = 0.15  # the share of the rows with which the background starts


class QuickModel(NamedTuple):
    """Unwarped mixtures that answer for any row."""

    encoding: Encoding
    density: Bag
    classifier: Bag  # each of whose components lies in one leaf
    owners: np.ndarray  # (components,): that leaf

    def leaf_probabilities(self, rows: np.ndarray) -> np.ndarray:
        """P(leaf | observed cells): (rows, leaves)."""
        return self.classifier.responsibilities(rows) @ np.eye(self.owners.max() + 1)[self.owners]

    def locate(self, rows: np.ndarray) -> np.ndarray:
        """The rows' points, with their missing numbers at their expected values."""
        return self.encoding.points(self.density.filled(rows))


class Clustered(NamedTuple):
    """A table's first `MAX_ROWS` rows, surveyed and put in a tree."""

    table: np.ndarray  # with a guess for each missing number
    rounding: np.ndarray
    encoding: Encoding
    points: np.ndarray
    survey: Survey
    leaves: np.ndarray
    tree: Tree


def cluster_tree(
    table: np.ndarray,
    columns: Columns,
    rounding: np.ndarray,
    classes: np.ndarray | None,
    min_leaves: int,
    workers: Workers,
    rng: np.random.Generator,
) -> Clustered:
    """The tree of a standardised table, whose rows must be in random order.

    `rounding` is the variance of each column's rounding error, and `classes` any known labels.
    """
    table = table[:MAX_ROWS].copy()
    classes = np.full(len(table), -1) if classes is None else classes[:MAX_ROWS]
    table[:, columns.n_levels == 0] = first_guess(columns.numbers(table))
    encoding, points = encode(table, columns, rounding, rng)
    survey = survey_of(points, classes, workers, rng)
    leaves = leaves_of(points, survey, min_leaves, rng)
    return Clustered(table, rounding, encoding, points, survey, leaves, agglomerate(survey, leaves))


def quick_model(found: Clustered, workers: Workers, rng: np.random.Generator) -> QuickModel:
    """Fit each member to all but one fold of the rows."""
    sizes, rank = found.tree.sizes, found.points.shape[1]
    # A piece needs about ten rows for each of its mean's coordinates and its size.
    pieces = np.clip(sizes // (10 * (rank + 1)), 1, MAX_PIECES)
    jobs = enumerate(rng.spawn(min(FOLDS, len(found.table))))
    fitted = workers.map(partial(_fit_fold, found, pieces), jobs)
    bags = (Bag.of(list(kind), found.encoding.columns) for kind in zip(*fitted, strict=True))
    owners = np.repeat(np.arange(len(sizes)), pieces)
    return QuickModel(found.encoding, next(bags), next(bags), owners)


def held_out_densities(density: Bag, table: np.ndarray) -> np.ndarray:
    """The log densities of the table's first rows, each under the member that did not see it."""
    rows, members = table[:MAX_ROWS], len(density.stacked.centre)
    scores = np.empty(len(rows))
    for fold in range(members):
        own = rows[fold::members]
        cells = density.columns.numbers(own), density.columns.flags(own)
        scores[fold::members] = logsumexp(density.member(fold).log_terms(*cells), axis=0)
    return scores


def _fit_fold(
    found: Clustered, pieces: np.ndarray, job: tuple[int, np.random.Generator]
) -> tuple[FactorMixture, FactorMixture]:
    """The density's member and the classifier's."""
    at, rng = job
    is_used = np.arange(len(found.table)) % FOLDS != at
    fold = Fold.of(found.table, found.encoding.columns, found.rounding, is_used)

    runs, reach = found.survey.mixtures[:FOLDS], found.survey.neighbours.distances[is_used, :6]
    shares = _one_hot(runs[at, is_used], runs.max() + 1)
    is_sparse = reach[:, -1] > np.quantile(reach[:, -1], 1 - SPARSEST)
    shares[:, is_sparse] *= 0.1
    shares[-len(BACKGROUNDS), is_sparse] = 0.9

    labels, starts = np.empty(len(is_used), int), np.cumsum(pieces) - pieces
    for leaf, (start, count) in enumerate(zip(starts, pieces, strict=True)):
        rows = found.leaves == leaf
        labels[rows] = start + (k_means(found.points[rows], count, rng) if count > 1 else 0)
    classifier = fold.fit(_one_hot(labels[is_used], pieces.sum()), LEAF_STEPS)
    return fold.fit(shares, DENSITY_STEPS), classifier


def _one_hot(labels: np.ndarray, count: int) -> np.ndarray:
    """Responsibilities for `count` components and the empty background: (components, rows)."""
    return 1.0 * (labels == np.arange(count + len(BACKGROUNDS))[:, None])
