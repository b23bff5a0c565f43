"""A whole fit of the warped mixture, stage by stage."""

from typing import NamedTuple

import numpy as np

from wmm.inference.modes.initial_states import Problem
from wmm.inference.modes.search import Options
from wmm.inference.predictive.compaction import compact
from wmm.inference.runtime.workers import Workers
from wmm.inference.sampling import Plan, Posterior, infer
from wmm.inference.tree.answers import Level
from wmm.inference.tree.encoding import Columns
from wmm.inference.tree.stage import Sampled, cluster_tree
from wmm.inference.tree.survey import survey_table


class Table(NamedTuple):
    """A standardised table, whose rows must be in random order."""

    rows: np.ndarray  # (rows, columns), with NaN for a missing cell
    columns: Columns
    rounding: np.ndarray  # (columns,): the variance of each one's rounding error
    classes: np.ndarray | None  # (rows,): each row's known class from zero, or −1


class Request(NamedTuple):
    """What the sampler is asked for."""

    problem: Problem  # of the table's numeric columns
    options: Options
    plan: Plan


class Outcome(NamedTuple):
    """Without a request there is no posterior, and raw components have no level."""

    level: Level | None
    posterior: Posterior | None
    held_out: np.ndarray  # the posterior's log densities of the first rows, each left out


def fit(
    table: Table,
    request: Request | None,
    min_leaves: int,
    workers: Workers,
    rng: np.random.Generator,
) -> Outcome:
    """Run the stages."""
    posterior, sampled, held_out = None, None, np.zeros(0)
    if request is not None:
        posterior, summary, held_out = infer(*request, workers, rng)
        posterior = posterior._replace(ensemble=compact(posterior.ensemble))
        sampled = Sampled(posterior.clusters.reshape(-1, len(summary)), summary)
        if not request.plan.join:
            return Outcome(None, posterior, held_out)
    workers.report("Building the tree", 0.9 if posterior else 0.0)
    surveyed = survey_table(*table, workers, rng)
    return Outcome(cluster_tree(surveyed, sampled, min_leaves, workers, rng), posterior, held_out)
