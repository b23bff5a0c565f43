"""`cluster_tree`: from a surveyed table, and any posterior, to the tree and its mixtures."""

from typing import NamedTuple

import numpy as np

from wmm.inference.runtime.workers import Workers
from wmm.inference.summaries.partitions import evenly, overlap
from wmm.inference.tree import leaves as leafing
from wmm.inference.tree.agglomeration import agglomerate
from wmm.inference.tree.answers import Level
from wmm.inference.tree.quick import quick_model
from wmm.inference.tree.survey import RUNS, Surveyed

# The least share of a leaf that lies in a component. One that no leaf lies in is then divided
# among all of them. This is far below any probability that the mixtures give.
UNTIED = 1e-60


class Sampled(NamedTuple):
    """The posterior's components of the table's first rows."""

    draws: np.ndarray  # (draws, rows)
    summary: np.ndarray  # (rows,)
    latent_dim: int  # zero without a warp


def cluster_tree(
    surveyed: Surveyed,
    sampled: Sampled | None,
    min_leaves: int,
    workers: Workers,
    rng: np.random.Generator,
) -> tuple[Level, np.ndarray]:
    """The tree at its likeliest level, and the leaf of each surveyed row but the background."""
    points, survey = surveyed.survey.points, surveyed.survey
    leaves = leafing.consensus(np.vstack([survey.communities, survey.mixtures]))
    leaves = leafing.refined(leaves, survey.islands.labels)
    if sampled is not None:
        # Rows that the chains did not cover go with the nearest that they did.
        is_covered = surveyed.members < len(sampled.summary)
        twins = leafing.spread(points, surveyed.members, is_covered)
        draws = sampled.draws[evenly(len(sampled.draws), RUNS)][:, twins]
        survey = survey._replace(draws=draws, is_unrolled=sampled.latent_dim in (1, 2))
        summary = sampled.summary[twins]
        if survey.is_unrolled:
            leaves = leafing.refined(leaves, summary)
    leaves = leafing.halved(points, leafing.without_outliers(points, leaves), min_leaves, rng)
    leaves = leafing.by_class(points, leaves, survey.classes)
    quick, leaves = quick_model(surveyed, leaves, min_leaves, workers, rng)
    tree = agglomerate(survey, leaves)
    level = Level(tree, quick, tree.cut(tree.likeliest()))
    if sampled is None:
        return level, leaves
    shares = overlap(leaves, summary) / tree.sizes[:, None]
    shares = np.pad(shares, [(0, 0), (0, sampled.summary.max() - summary.max())])
    return level._replace(posterior_shares=np.maximum(shares, UNTIED)), leaves
