"""A whole fit of the warped mixture, stage by stage."""

from typing import NamedTuple

import numpy as np

from wmm.inference.mcmc.driver import Plan, sample
from wmm.inference.modes.initial_partitions import Guide
from wmm.inference.modes.initial_states import Problem
from wmm.inference.modes.search import Options, find_modes
from wmm.inference.runtime.workers import Workers
from wmm.inference.summaries.partitions import by_size
from wmm.inference.summaries.posterior import Posterior, summarise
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
    """`cluster_tree`, `find_modes`, `sample` and `summarise`; then the tree hears the draws."""
    workers.report("Building the tree", 0.0)
    surveyed = survey_table(*table, workers, rng)
    level, leaves = cluster_tree(surveyed, None, min_leaves, workers, rng)
    if request is None:
        return Outcome(level, None, np.zeros(0))

    problem, options, plan = request
    guide = Guide.of(surveyed, level.tree.limited(problem.max_clusters), leaves)
    workers.report(f"First answer: {guide.clusters.max() + 1} cluster(s)", 0.05)
    modes = find_modes(problem, guide, options, workers, rng)
    joiner = None
    if plan.join:
        # The chains are judged on the clusters that the best mode leads to, and not the first ones.
        best = modes.chains[0]
        heard = Sampled(by_size(best.labels)[None], by_size(best.labels), best.latent_dim or 0)
        level, leaves = cluster_tree(surveyed, heard, min_leaves, workers, rng)
        joiner = Guide.of(surveyed, level.tree.limited(problem.max_clusters), leaves)
    samples = sample(problem, modes, joiner, plan, workers, rng)
    posterior, partition, held_out = summarise(
        problem.table, modes, samples, joiner, plan, workers, rng
    )
    if not plan.join:
        return Outcome(None, posterior, held_out)
    draws = posterior.clusters.reshape(-1, len(partition))
    sampled = Sampled(draws, partition, posterior.account.latent_dim)
    level = cluster_tree(surveyed, sampled, min_leaves, workers, rng)[0]
    return Outcome(level, posterior, held_out)
