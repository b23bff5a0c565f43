"""Recording draws: their partitions, and quantities that relabelling and rotation leave alone."""

from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np
from scipy.special import logsumexp

from wmm.inference.mcmc.chain import Chain, SweepInfo, sample
from wmm.inference.mcmc.linearise import hyperparameters
from wmm.inference.predictive.integrals import predict
from wmm.inference.predictive.predictors import Frozen, freeze, predictor
from wmm.inference.runtime.compilation import new_seed
from wmm.inference.summaries.partitions import by_size, count_clusters, evenly, rand_index
from wmm.inference.valleys import Landscape
from wmm.models.joint import State, Target

PROBES = 4


class Trace(NamedTuple):
    """One value for each draw, or for each chain and draw."""

    n_clusters: np.ndarray
    coclustering: np.ndarray  # the share of pairs of core rows treated as in one fixed partition
    log_noise: np.ndarray  # of the standardised table
    probe_log_density: np.ndarray  # (..., probes), given drawn weights and components
    lp: np.ndarray
    acceptance_rate: np.ndarray
    diverging: np.ndarray
    jump_acceptance_rate: np.ndarray
    split_merge_acceptance_rate: np.ndarray


class Recorder(NamedTuple):
    """What all chains' draws are measured against."""

    landscape: Landscape | None  # None to count each component as a cluster
    core: np.ndarray  # the indices of the rows that lie well inside their clusters
    reference: np.ndarray  # one fixed partition of those
    probes: np.ndarray  # (probes, columns)
    frozen: Frozen | None


class Run(NamedTuple):
    """A chain and the draws that it has made."""

    chain: Chain
    states: list[State]
    targets: list[Target]  # of each state, since tuning again moves the inducing points
    clusters: np.ndarray  # (draws, rows)
    trace: Trace

    def extended(self, later: "Run") -> "Run":
        """This run followed by `later`."""
        draws = ((run.clusters, run.trace) for run in (self, later))
        joined = jax.tree.map(lambda *parts: np.concatenate(parts), *draws)
        return Run(later.chain, self.states + later.states, self.targets + later.targets, *joined)


def clusters_of(chain: Chain, landscape: Landscape | None) -> np.ndarray:
    """The clusters that the chain's components now form."""
    if landscape is None:
        return by_size(chain.labels)
    return landscape.join(chain.labels, chain.latent)


def recorder_for(chain: Chain, landscape: Landscape | None, rng: np.random.Generator) -> Recorder:
    """Choose the core rows and the probes from the chain's present state.

    The core is the inner half of each cluster. The probes are its densest rows, taken from the
    largest clusters in turn.
    """
    clusters, table = clusters_of(chain, landscape), chain.table
    points = table if chain.latent is None else chain.latent
    frozen = None if chain.latent_dim is None else freeze(chain.latent_dim, rng, "averaged")
    draw, cores, rankings = predictor(chain.target, chain.state, frozen), [], []
    for label in range(count_clusters(clusters)):
        members = np.flatnonzero(clusters == label)
        depth = np.linalg.norm(points[members] - np.median(points[members], 0), axis=1)
        cores.append(members[np.argsort(depth)[: len(members) // 2 + 1]])
        inner = cores[-1][evenly(len(cores[-1]), 32)]
        rankings.append(
            inner[np.argsort(-logsumexp(predict(draw, table[inner]).log_terms, axis=1))]
        )
    probes = np.array([np.resize(ranking, PROBES) for ranking in rankings]).T.ravel()[:PROBES]
    core = np.concatenate(cores)
    return Recorder(landscape, core, clusters[core], table[probes], frozen)


def record(recorder: Recorder, draws: int, thinning: int, chain: Chain) -> Run:
    """Make and measure `draws` more draws."""
    return measure_draws(recorder, *sample(chain, draws, thinning))


def measure_draws(recorder: Recorder, chain: Chain, states: list[State], info: SweepInfo) -> Run:
    """The run that the chain's `states` make. This advances the chain's generator in place."""
    clusters, noises, densities = [], [], []
    for state in states:
        clusters.append(clusters_of(replace(chain, state=state), recorder.landscape))
        noises.append(hyperparameters(chain.target.prior, state.position.standard).noise)
        draw = predictor(chain.target, state, recorder.frozen, seed=new_seed(chain.rng))
        densities.append(predict(draw, recorder.probes).log_terms)
    trace = Trace(
        np.array([count_clusters(labels) for labels in clusters]),
        np.array([rand_index(labels[recorder.core], recorder.reference) for labels in clusters]),
        np.log(noises),
        np.array([logsumexp(terms, axis=1) for terms in densities]),
        *map(np.asarray, info),
    )
    return Run(chain, states, [chain.target] * len(states), np.array(clusters, np.int16), trace)
