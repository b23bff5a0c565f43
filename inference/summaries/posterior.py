"""`summarise`: from the chains' draws to one partition, and the few draws that answer for rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wmm.inference.mcmc.chain import Chain
from wmm.inference.mcmc.driver import Plan, Samples, stacked
from wmm.inference.mcmc.recording import Run, Trace, clusters_of
from wmm.inference.modes.initial_partitions import Guide, absorb_strays
from wmm.inference.modes.rivals import rival_clusters
from wmm.inference.modes.search import Modes
from wmm.inference.optimise import variational
from wmm.inference.predictive.compaction import compact
from wmm.inference.predictive.ensemble import Ensemble, from_predictors
from wmm.inference.predictive.held_out import held_out_densities
from wmm.inference.predictive.integrals import predict
from wmm.inference.predictive.predictors import Predictor, freeze, predictor, slots_for
from wmm.inference.runtime.workers import Workers
from wmm.inference.summaries import partitions
from wmm.inference.summaries.partitions import by_size, disagreement, disputed_rows, evenly

KEPT_DRAWS = 16  # how many draws predict new rows
# Above this many rows, a variational fit has far more rows than parameters: it needs only one
# posterior, and its rows hardly explain themselves.
MANY_ROWS = 8192
MAX_REFINED = 4  # variational posteriors


class Account(NamedTuple):
    """What the fit did, beyond its draws."""

    method: str
    latent_dim: int  # zero without a warp
    basis_size: int  # zero unless a finite basis is used
    failures: int  # starts that failed numerically
    lost_chains: int  # left out because they failed, or ended in a clearly worse mode
    restarts: int  # how often a chain was started again from a better one
    cut_short: bool
    rival_clusters: int  # in a mode of like evidence that the chains never visited; else zero
    disputed_rows: int  # whose cluster differs between the chains, most of the time


class Posterior(NamedTuple):
    """The result of a fit. The draws cover the table's first rows: all, unless variational."""

    clusters: np.ndarray  # (chains, draws, rows)
    trace: Trace
    kept: np.ndarray  # the draws of each chain that are in the ensemble
    ensemble: Ensemble
    account: Account


class Summary(NamedTuple):
    """A posterior, with what only the fit itself needs of it."""

    posterior: Posterior
    partition: np.ndarray  # (rows,): the components that sum the draws up
    held_out: np.ndarray  # the log densities that the first rows would have if left out


def summarise(
    table: np.ndarray,
    modes: Modes,
    samples: Samples,
    guide: Guide | None,
    plan: Plan,
    workers: Workers,
    rng: np.random.Generator,
) -> Summary:
    """For the whole standardised table. Without a `guide`, each component counts as a cluster."""
    runs, is_variational = samples.runs, plan.is_variational(len(table))
    first, components = runs[0].chain, np.stack([run.components for run in runs])
    partition = partitions.summarise(components.reshape(-1, first.rows))
    if guide is not None:
        partition = absorb_strays(first.table, partition)
    # Each kept draw labels every row, and under the exact GP holds a rows × rows matrix.
    is_dense = first.latent_dim is not None and first.target.basis is None
    dearness = 1 + first.rows // (800 if is_dense else 5000)
    kept = evenly(components.shape[1], max(1, KEPT_DRAWS // len(runs) // dearness))
    draws = [replace(run.chain, state=run.states[at]) for run in runs for at in kept]
    slots, is_whole = max(slots_for(draw.labels) for draw in draws), True
    if is_variational:
        predictors, is_whole = _refined(runs, partition, table, workers, rng)
        labels = [np.argmax(predict(p, table[: first.rows]).log_terms, axis=1) for p in predictors]
    else:
        predictors = [_predictor(draw, slots, rng) for draw in draws]
        labels = [by_size(draw.labels) for draw in draws]
    strays = None if guide is None else list(map(guide.strays, labels))
    ensemble = compact(from_predictors(predictors, labels, partition, strays))

    held_out = np.zeros(0)
    if not is_variational or len(table) <= MANY_ROWS:
        states = [(draw.target, draw.state) for draw in draws]
        held_out = held_out_densities(states, slots, table[: first.rows], workers, rng)
    judged = components[:, evenly(components.shape[1], partitions.JUDGES)]
    clusters = np.apply_along_axis(clusters_of, 2, judged, guide)
    uses_basis = first.target.basis is not None
    account = Account(
        "variational" if is_variational else "basis" if uses_basis else "exact",
        first.latent_dim or 0,
        samples.basis_size if uses_basis else 0,
        modes.failures,
        plan.n_chains - len(runs),
        samples.restarts,
        samples.cut_short or not is_whole,
        rival_clusters(modes, clusters.reshape(-1, first.rows), guide),
        disputed_rows(clusters, clusters_of(partition, guide)),
    )
    kept = kept[:0] if is_variational else kept
    posterior = Posterior(components, stacked(runs), kept, ensemble, account)
    return Summary(posterior, partition, held_out)


def _predictor(draw: Chain, slots: int, rng: np.random.Generator) -> Predictor:
    frozen = None if draw.latent_dim is None else freeze(draw.latent_dim, rng, "averaged")
    return predictor(draw.target, draw.state, frozen, slots=slots)


def _refined(
    runs: list[Run],
    partition: np.ndarray,
    table: np.ndarray,
    workers: Workers,
    rng: np.random.Generator,
) -> tuple[list[Predictor], bool]:
    """Variational posteriors, each started from the most typical draw of a stretch of a chain.

    Each finds one local optimum. With few rows those differ, so several are averaged. Also returns
    whether all of them fitted in the time budget.
    """
    count = int(np.clip(MANY_ROWS // len(table), 1, MAX_REFINED))
    draws = [
        replace(run.chain, state=run.states[at])
        for run in runs
        for at in evenly(len(run.states), 2 * MAX_REFINED)
    ]
    unusual = np.array([disagreement(draw.labels, partition) for draw in draws])
    stretches = np.array_split(np.arange(len(draws)), min(count, len(draws)))
    typical = [draws[stretch[unusual[stretch].argmin()]] for stretch in stretches]
    slots, predictors = max(slots_for(chain.labels) for chain in typical), []
    for chain in typical:
        refined, is_finished = variational.refine(chain, table, slots, workers, rng)
        predictors.append(refined)
        if not is_finished:
            break
    return predictors, is_finished
