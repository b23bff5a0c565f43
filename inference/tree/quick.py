"""Unwarped mixtures that give any row a density and its probability for each leaf."""

from functools import partial
from typing import NamedTuple

import numpy as np

from wmm.inference.runtime.workers import Workers
from wmm.inference.tree.bagging import Bag
from wmm.inference.tree.encoding import Encoding
from wmm.inference.tree.factors import BACKGROUNDS, FactorMixture, Fold, one_hot
from wmm.inference.tree.gaussians import k_means
from wmm.inference.tree.intervals import Intervals
from wmm.inference.tree.survey import MAX_ROWS, Surveyed

FOLDS = 5
STEPS = 6
MAX_PIECES = 3  # the Gaussians that follow one leaf's shape
SPARSEST = 0.15  # the share of the rows with which the background starts


class QuickModel(NamedTuple):
    """Each member of both bags was fitted to all but one fold of the rows."""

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

    def held_out_densities(self, table: np.ndarray, cells: Intervals | None = None) -> np.ndarray:
        """The log densities of the table's first rows, each under the member that lacked it.

        `cells` gives the intervals for which any of them stand.
        """
        scores = np.empty(min(len(table), MAX_ROWS))
        for fold in range(len(self.density.stacked.centre)):
            own = slice(fold, MAX_ROWS, FOLDS)
            scores[own] = self.density.of_member(fold, table[own], cells and cells.take(own))
        return scores


def quick_model(
    surveyed: Surveyed,
    leaves: np.ndarray,
    min_leaves: int,
    workers: Workers,
    rng: np.random.Generator,
) -> tuple[QuickModel, np.ndarray]:
    """The model, and the leaves that it can tell apart."""
    sizes, rank = np.bincount(leaves), surveyed.survey.points.shape[1]
    # A piece needs about ten rows for each of its mean's coordinates and its size.
    pieces = np.clip(sizes // (10 * (rank + 1)), 1, MAX_PIECES)
    jobs = enumerate(rng.spawn(min(FOLDS, len(surveyed.table))))
    fitted = workers.map(partial(_fit_fold, surveyed, leaves, pieces), jobs)
    bags = (Bag.of(list(kind), surveyed.encoding.columns) for kind in zip(*fitted, strict=True))
    owners = np.repeat(np.arange(len(sizes)), pieces)
    model = QuickModel(surveyed.encoding, next(bags), next(bags), owners)

    chunks = np.array_split(surveyed.table[surveyed.members], 2)
    probabilities = np.vstack(workers.map(model.leaf_probabilities, chunks))
    is_labelled = np.bincount(leaves, surveyed.survey.classes >= 0) > 0
    hosts = _hosts(probabilities, is_labelled, min_leaves)
    return model._replace(owners=hosts[owners]), hosts[leaves]


def _hosts(probabilities: np.ndarray, is_kept: np.ndarray, min_leaves: int) -> np.ndarray:
    """Merge each leaf that no row is probably in with the one that it shares most with: (leaves,).

    Such a leaf could be an empty cluster. It is found among tied rows, which only their blur had
    parted, and among crowded ones. Crowded leaves stay while they are needed for `min_leaves`.
    """
    hosts, surest = np.arange(len(is_kept)), np.where(is_kept, 1, probabilities.max(0))
    for count in range(len(hosts), 1, -1):
        leaf = surest.argmin()
        is_empty = not (probabilities.argmax(1) == leaf).any()
        if surest[leaf] > 0.5 or not (is_empty or count > min_leaves):
            break
        shared = np.where(np.isinf(surest), -1, probabilities[:, leaf] @ probabilities)
        host = np.argmax(np.where(np.arange(len(hosts)) == leaf, -1, shared))
        probabilities[:, host] += probabilities[:, leaf]
        probabilities[:, leaf], surest[leaf], hosts[hosts == leaf] = 0, np.inf, host
        surest[host] = max(surest[host], probabilities[:, host].max())
    return np.unique(hosts, return_inverse=True)[1]


def _fit_fold(
    surveyed: Surveyed, leaves: np.ndarray, pieces: np.ndarray, job: tuple[int, np.random.Generator]
) -> tuple[FactorMixture, FactorMixture]:
    """The density's member and the classifier's."""
    (at, rng), survey = job, surveyed.survey
    is_used = np.arange(len(surveyed.table)) % FOLDS != at
    fold = Fold.of(surveyed.table, surveyed.encoding.columns, surveyed.rounding, is_used)

    def of_members(shares: np.ndarray) -> np.ndarray:
        """The fold's responsibilities, in which the other rows are the background's."""
        whole = np.zeros((len(shares), len(is_used)))
        whole[-len(BACKGROUNDS)] = 1
        whole[:, surveyed.members] = shares
        return whole[:, is_used]

    spacing = survey.neighbours.log_spacing()
    shares = one_hot(survey.mixtures[at], survey.mixtures[:FOLDS].max() + 1)
    is_sparse = spacing > np.quantile(spacing, 1 - SPARSEST)
    shares[:, is_sparse] *= 0.1
    shares[-len(BACKGROUNDS), is_sparse] = 0.9

    labels, starts = np.empty(len(leaves), int), np.cumsum(pieces) - pieces
    for leaf, (start, count) in enumerate(zip(starts, pieces, strict=True)):
        rows = leaves == leaf
        labels[rows] = start + (k_means(survey.points[rows], count, rng) if count > 1 else 0)
    classifier = fold.fit(of_members(one_hot(labels, pieces.sum())), 0)
    return fold.fit(of_members(shares), STEPS), classifier
