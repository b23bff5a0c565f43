"""The first stage of a fit: survey the rows by many quick fits, and find the tree's leaves."""

from collections.abc import Callable
from functools import partial
from operator import call

import numpy as np

from wmm.inference.runtime.workers import Workers
from wmm.inference.tree import leaves as leafing
from wmm.inference.tree.agglomeration import Survey
from wmm.inference.tree.graph import Neighbours, communities
from wmm.inference.tree.islands import find_islands
from wmm.inference.tree.mixtures import Mixtures

RUNS = 16  # of each kind of fit


def survey_of(
    points: np.ndarray, classes: np.ndarray, workers: Workers, rng: np.random.Generator
) -> Survey:
    """Over-cluster resamples of (rows, axes) points, whose axes come in order of their variance."""
    neighbours = Neighbours.of(points)
    first, second = rng.spawn(2)
    tasks: list[Callable[[], np.ndarray]] = [
        partial(_communities, neighbours, first),
        partial(_mixtures, points, second),
    ]
    kinds, islands = workers.map(call, tasks), find_islands(neighbours)
    # No fit is believed where it reaches across empty space.
    parted = (np.array([leafing.refined(run, islands.labels) for run in runs]) for runs in kinds)
    return Survey(neighbours, next(parted), next(parted), islands, classes)


def leaves_of(
    points: np.ndarray, survey: Survey, wanted: int, rng: np.random.Generator
) -> np.ndarray:
    """Each row's leaf, of which there are at least `wanted`."""
    leaves = leafing.consensus(np.vstack([survey.communities, survey.mixtures]))
    leaves = leafing.without_outliers(points, leafing.refined(leaves, survey.islands.labels))
    return leafing.by_class(points, leafing.halved(points, leaves, wanted, rng), survey.classes)


def _communities(neighbours: Neighbours, rng: np.random.Generator) -> np.ndarray:
    return np.array([communities(neighbours, rng) for _ in range(RUNS)])


def _mixtures(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    mixtures = Mixtures.of(points)
    enough = mixtures.enough(int(rng.integers(2**31)))
    return np.array([mixtures.components(enough, rng) for _ in range(RUNS)])
