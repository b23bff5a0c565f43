"""`cluster_tree`, the first stage of every fit."""

import numpy as np

from wmm.inference.runtime.workers import Workers
from wmm.inference.tree import leaves as leafing
from wmm.inference.tree.agglomeration import agglomerate
from wmm.inference.tree.answers import Level
from wmm.inference.tree.quick import quick_model
from wmm.inference.tree.survey import Surveyed


def leaves_of(surveyed: Surveyed, wanted: int, rng: np.random.Generator) -> np.ndarray:
    """Each row's leaf, of which there are at least `wanted`."""
    points, survey = surveyed.points, surveyed.survey
    leaves = leafing.consensus(np.vstack([survey.communities, survey.mixtures]))
    leaves = leafing.without_outliers(points, leafing.refined(leaves, survey.islands.labels))
    return leafing.by_class(points, leafing.halved(points, leaves, wanted, rng), survey.classes)


def cluster_tree(
    surveyed: Surveyed, min_leaves: int, workers: Workers, rng: np.random.Generator
) -> Level:
    """The tree at its likeliest level, with the mixtures that answer for it."""
    quick, leaves = quick_model(surveyed, leaves_of(surveyed, min_leaves, rng), workers, rng)
    tree = agglomerate(surveyed.survey, leaves)
    return Level(tree, quick, tree.cut(tree.likeliest()))
