"""Recording draws: their partitions, and quantities that relabelling and rotation leave alone."""

from typing import NamedTuple

import jax
import numpy as np
from scipy.special import logsumexp

from wmm.inference.mcmc.chain import Chain, SweepInfo, sample
from wmm.inference.mcmc.linearise import hyperparameters
from wmm.inference.modes.initial_partitions import Guide
from wmm.inference.predictive.integrals import BATCH, predict
from wmm.inference.predictive.predictors import Frozen, freeze, predictor
from wmm.inference.runtime.compilation import new_seed
from wmm.inference.summaries.partitions import by_size, count_clusters, evenly, rand_index
from wmm.models.joint import State

PROBES = 4


class Trace(NamedTuple):
    """One value for each draw, or for each chain and draw."""

    n_clusters: np.ndarray
    coclustering: np.ndarray  # the share of pairs of rows treated as in one fixed partition
    log_noise: np.ndarray  # of the standardised table
    probe_log_density: np.ndarray  # (..., probes), given drawn weights and components
    lp: np.ndarray
    acceptance_rate: np.ndarray
    diverging: np.ndarray
    jump_acceptance_rate: np.ndarray
    split_merge_acceptance_rate: np.ndarray


class Recorder(NamedTuple):
    """What all chains' draws are measured against."""

    guide: Guide | None  # None to count each component as a cluster
    reference: np.ndarray  # one fixed partition
    probes: np.ndarray  # (probes, columns)
    frozen: Frozen | None


class Run(NamedTuple):
    """A chain and the draws that it has made."""

    chain: Chain
    states: list[State]
    components: np.ndarray  # (draws, rows)
    trace: Trace

    def extended(self, later: "Run") -> "Run":
        """This run followed by `later`."""
        draws = ((run.components, run.trace) for run in (self, later))
        joined = jax.tree.map(lambda *parts: np.concatenate(parts), *draws)
        return Run(later.chain, self.states + later.states, *joined)


def clusters_of(components: np.ndarray, guide: Guide | None) -> np.ndarray:
    """The clusters that a draw's components form."""
    return by_size(components) if guide is None else guide.clusters_of(components)


def recorder_for(chain: Chain, guide: Guide | None, rng: np.random.Generator) -> Recorder:
    """Choose the probes from the chain's present state: rows from its sparsest to its densest."""
    frozen = None if chain.latent_dim is None else freeze(chain.latent_dim, rng, "averaged")
    rows = chain.table[evenly(chain.rows, BATCH)]
    terms = predict(predictor(chain.target, chain.state, frozen), rows).log_terms
    stretches = np.array_split(np.argsort(logsumexp(terms, axis=1)), PROBES)
    probes = rows[[stretch[len(stretch) // 2] for stretch in stretches if len(stretch)]]
    return Recorder(guide, clusters_of(chain.labels, guide), probes, frozen)


def record(recorder: Recorder, draws: int, thinning: int, chain: Chain) -> Run:
    """Make and measure `draws` more draws."""
    return measure_draws(recorder, *sample(chain, draws, thinning))


def measure_draws(recorder: Recorder, chain: Chain, states: list[State], info: SweepInfo) -> Run:
    """The run that the chain's `states` make. This advances the chain's generator in place."""
    components = np.array([by_size(np.asarray(state.labels)[: chain.rows]) for state in states])
    clusters, noises, densities = [clusters_of(each, recorder.guide) for each in components], [], []
    for state in states:
        noises.append(hyperparameters(chain.target.prior, state.position.standard).noise)
        draw = predictor(chain.target, state, recorder.frozen, seed=new_seed(chain.rng))
        densities.append(predict(draw, recorder.probes).log_terms)
    trace = Trace(
        np.array([count_clusters(labels) for labels in clusters]),
        np.array([rand_index(labels, recorder.reference) for labels in clusters]),
        np.log(noises),
        np.array([logsumexp(terms, axis=1) for terms in densities]),
        *map(np.asarray, info),
    )
    return Run(chain, states, components.astype(np.int16), trace)
