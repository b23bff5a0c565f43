"""Surveying a table by many quick fits to resamples of its rows."""

from collections.abc import Callable
from functools import partial
from operator import call
from typing import NamedTuple

import numpy as np

from wmm.inference.runtime.workers import Workers
from wmm.inference.summaries.partitions import centres_of
from wmm.inference.tree import leaves as leafing
from wmm.inference.tree.agglomeration import Survey
from wmm.inference.tree.encoding import Columns, Encoding, encode
from wmm.inference.tree.graph import Neighbours, communities
from wmm.inference.tree.imputation import with_drawn_numbers
from wmm.inference.tree.islands import Islands, find_islands
from wmm.inference.tree.mixtures import Mixtures

MAX_ROWS = 5000
RUNS = 24  # of each kind of fit


class Surveyed(NamedTuple):
    """A table's first `MAX_ROWS` rows, and what the resampled fits found in them."""

    table: np.ndarray  # with a draw for each missing number
    rounding: np.ndarray  # (columns,): the variance of each one's rounding error
    encoding: Encoding
    points: np.ndarray
    survey: Survey


def survey_table(
    table: np.ndarray,
    columns: Columns,
    rounding: np.ndarray,
    classes: np.ndarray | None,
    workers: Workers,
    rng: np.random.Generator,
) -> Surveyed:
    """For a standardised table, whose rows must be in random order, and any known `classes`."""
    table = with_drawn_numbers(table[:MAX_ROWS], columns, rounding, rng)
    classes = np.full(len(table), -1) if classes is None else classes[:MAX_ROWS]
    encoding, points = encode(table, columns, rounding, rng)
    return Surveyed(table, rounding, encoding, points, _survey(points, classes, workers, rng))


def _survey(
    points: np.ndarray, classes: np.ndarray, workers: Workers, rng: np.random.Generator
) -> Survey:
    """Over-cluster resamples of (rows, axes) points, whose axes come in order of their variance.

    Half of the communities are sought in the metric that makes the mixtures' components round.
    That parts long clusters that lie side by side, and can blur others, which the first half keeps.
    """
    tasks: list[Callable[[], tuple]] = [
        partial(task, points, own)
        for task, own in zip((_plain, _learnt), rng.spawn(2), strict=True)
    ]
    (neighbours, islands, plain), (mixtures, learnt) = workers.map(call, tasks)
    # No fit is believed where it reaches across empty space.
    parted = (
        np.array([leafing.refined(run, islands.labels) for run in runs])
        for runs in (plain + learnt, mixtures)
    )
    return Survey(neighbours, next(parted), next(parted), islands, classes)


def _plain(
    points: np.ndarray, rng: np.random.Generator
) -> tuple[Neighbours, Islands, list[np.ndarray]]:
    neighbours = Neighbours.of(points)
    found = [communities(neighbours, rng) for _ in range(RUNS // 2)]
    return neighbours, find_islands(neighbours), found


def _learnt(
    points: np.ndarray, rng: np.random.Generator
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    mixtures = Mixtures.of(points)
    enough = mixtures.enough(int(rng.integers(2**31)))
    runs = [mixtures.components(enough, rng) for _ in range(RUNS)]
    within = np.vstack([points - centres_of(points, run)[run] for run in runs[:4]])
    variances, axes = np.linalg.eigh(within.T @ within)
    # The more axes there are, the more of the narrow ones hold only noise.
    ridge = len(axes) / 30 * variances.mean() + 1e-12
    neighbours = Neighbours.of(points @ (axes / np.sqrt(variances + ridge)))
    return runs, [communities(neighbours, rng) for _ in range(RUNS // 2)]
