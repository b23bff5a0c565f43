"""Surveying a table by many quick fits to resamples of its rows."""

from functools import partial
from operator import call
from typing import NamedTuple

import numpy as np

from wmm.inference.runtime.workers import Workers
from wmm.inference.summaries.partitions import centres_of
from wmm.inference.tree.agglomeration import Survey
from wmm.inference.tree.background import find_background
from wmm.inference.tree.encoding import Columns, Encoding, encode
from wmm.inference.tree.graph import Neighbours, communities
from wmm.inference.tree.imputation import with_drawn_numbers
from wmm.inference.tree.islands import find_islands
from wmm.inference.tree.leaves import refined
from wmm.inference.tree.mixtures import Mixtures

MAX_ROWS = 5000
RUNS = 24  # of each kind of fit


class Surveyed(NamedTuple):
    """A table's first `MAX_ROWS` rows, and what the resampled fits found in them."""

    table: np.ndarray  # with a draw for each missing number
    rounding: np.ndarray  # (columns,): the variance of each one's rounding error
    encoding: Encoding
    members: np.ndarray  # the positions of the rows that are not background
    survey: Survey  # of those rows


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
    neighbours = Neighbours.of(points)
    islands = find_islands(neighbours)
    members = np.flatnonzero(~find_background(points, neighbours, islands, rng) | (classes >= 0))
    if len(members) < len(points):
        points, classes = points[members], classes[members]
        islands = find_islands(neighbours := Neighbours.of(points))
    tasks = partial(_communities, neighbours), partial(_with_learnt_metric, points)
    plain, learnt = workers.map(call, map(partial, tasks, rng.spawn(2)))
    # No fit is believed where it reaches across empty space.
    runs = np.array([refined(run, islands.labels) for run in plain + learnt])
    survey = Survey(points, neighbours, runs[:RUNS], runs[RUNS:], islands, classes)
    return Surveyed(table, rounding, encoding, members, survey)


def _communities(neighbours: Neighbours, rng: np.random.Generator) -> list[np.ndarray]:
    return [communities(neighbours, rng) for _ in range(RUNS // 2)]


def _with_learnt_metric(points: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Communities in the metric that makes the mixtures' components round, then those mixtures.

    That metric parts long clusters that lie side by side. It can blur others, which the other half
    of the communities still see.
    """
    mixtures = Mixtures.of(points)
    enough = mixtures.enough(int(rng.integers(2**31)))
    runs = [mixtures.components(enough, rng) for _ in range(RUNS)]
    within = np.vstack([points - centres_of(points, run)[run] for run in runs[:4]])
    variances, axes = np.linalg.eigh(within.T @ within)
    # The more axes there are, the more of the narrow ones hold only noise.
    ridge = len(axes) / 30 * variances.mean() + 1e-12
    neighbours = Neighbours.of(points @ (axes / np.sqrt(variances + ridge)))
    return _communities(neighbours, rng) + runs
