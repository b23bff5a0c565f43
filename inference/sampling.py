"""A whole fit: search, settle, sample until the chains agree, and sum up."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple

import jax
import numpy as np

from wmm.inference.mcmc import restarts
from wmm.inference.mcmc.chain import SETTLING, Chain, fix_tuning, warm_up
from wmm.inference.mcmc.recording import Recorder, Run, Trace, record, recorder_for
from wmm.inference.modes.initial_partitions import absorb_strays
from wmm.inference.modes.initial_states import Problem
from wmm.inference.modes.rivals import ANOTHER_ANSWER, rival_clusters
from wmm.inference.modes.search import WARP_MARGIN, Options, Search, score
from wmm.inference.optimise import variational
from wmm.inference.predictive.ensemble import Ensemble, from_predictors
from wmm.inference.predictive.held_out import held_out_densities
from wmm.inference.predictive.integrals import predict
from wmm.inference.predictive.predictors import freeze, predictor, slots_for
from wmm.inference.runtime.workers import Workers
from wmm.inference.summaries.partitions import (
    by_size,
    disagreement,
    disputed_rows,
    evenly,
    summarise,
)
from wmm.inference.valleys import MOST_ROWS, Landscape
from wmm.models.joint import State, Target

Method = Literal["auto", "quick", "exact", "basis", "variational"]

MOST_MCMC_ROWS = 8192  # above this, "auto" is variational
FIRST_CHECK = 100  # draws a chain, after which a good verdict ends sampling
FEWEST_DRAWS, MOST_DRAWS = 150, 3000  # the range of how long a chain waits for one
WORK = 2e9  # draws × rows × basis², at which a chain gives up waiting for a good verdict
PATIENCE = 230  # draws after which chains that are far apart start again
STUCK = 0.6  # HMC's acceptance rate
MAX_DIVERGING = 0.15  # of any one chain's trajectories, beyond which its draws are not trusted
KEPT_DRAWS = 32  # how many draws predict new rows
REFINED_ROWS, MOST_REFINED = 8192, 8  # rows × variational posteriors, and posteriors
LOST = 40.0  # nats below the best chain at which another is in a clearly worse mode


@dataclass(frozen=True)
class Plan:
    """How to sample. `judge` says whether (chains, draws) traces agree, may yet, or will not."""

    method: Method
    n_chains: int
    n_warmup: int
    n_draws: int | None
    join: bool
    judge: Callable[[Trace, float], Literal["enough", "more", "apart"]]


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


def infer(
    problem: Problem, options: Options, plan: Plan, workers: Workers, rng: np.random.Generator
) -> tuple[Posterior, np.ndarray, np.ndarray]:
    """Fit the standardised table, whose rows must be in random order.

    Returns the posterior, the partition that sums it up, and the log densities that the first rows
    would have if left out.
    """
    landscape = problem.landscape()
    search = Search(problem, landscape, options, workers, rng)
    search.run()
    is_variational = plan.method == "variational" or (
        plan.method == "auto" and len(problem.table) > MOST_MCMC_ROWS
    )
    fit = _Fit(plan, workers, rng, landscape if plan.join else None, search.cut_short)
    winner = fit.settle(search.finalists, problem.head(MOST_ROWS) if is_variational else problem)
    if plan.join and winner.target.gaps is not None and winner.latent_dim:
        # A warp puts gaps on its clusters. Without one, a draw is noisier than the first guess.
        fit.landscape = Landscape.of(winner.table, problem.classes)
    winner, size = fit.choose_warp(winner, "basis" if is_variational else plan.method)
    runs = fit.sample(winner, size, 0.7 if is_variational else 0.85)

    clusters = np.stack([run.clusters for run in runs])
    summary = summarise(clusters.reshape(-1, winner.rows))
    if plan.join:
        summary = absorb_strays(winner.table, summary)
    # Each kept draw labels every row, and under the exact GP holds a rows × rows matrix.
    is_dense = winner.latent_dim is not None and winner.target.basis is None
    dearness = 1 + winner.rows // (400 if is_dense else 2500)
    kept = evenly(clusters.shape[1], max(1, KEPT_DRAWS // len(runs) // dearness))
    draws = [(run.targets[at], run.states[at]) for run in runs for at in kept]
    slots = max(slots_for(np.asarray(state.labels)[: winner.rows]) for _, state in draws)
    if is_variational:
        kept, ensemble = np.zeros(0, int), fit.refine(runs, summary, problem.table)
    else:
        ensemble = fit.keep(draws, slots, summary)
    held_out = np.zeros(0)
    # In a larger table a variational fit has far more rows than parameters.
    if not is_variational or len(problem.table) <= MOST_MCMC_ROWS:
        held_out = held_out_densities(draws, slots, problem.table[: winner.rows], workers, rng)
    uses_basis = winner.target.basis is not None
    account = Account(
        "variational" if is_variational else "basis" if uses_basis else "exact",
        winner.latent_dim or 0,
        size if uses_basis else 0,
        search.failures,
        plan.n_chains - len(runs),
        fit.restarts,
        fit.cut_short,
        rival_clusters(search, clusters.reshape(-1, winner.rows), fit.landscape),
        disputed_rows(clusters, summary),
    )
    return Posterior(clusters, _stacked(runs), kept, ensemble, account), summary, held_out


@dataclass
class _Fit:
    """The stages that follow the search."""

    plan: Plan
    workers: Workers
    rng: np.random.Generator
    landscape: Landscape | None
    cut_short: bool
    restarts: int = 0

    def has_time(self, share: float) -> bool:
        late = self.workers.spent() > share
        self.cut_short |= late
        return not late

    def windows(
        self, chains: list[Chain], count: int, until: float, size: int | None
    ) -> list[Chain]:
        """Warm up for `count` tenths of `n_warmup`, in windows between which it can stop."""
        task = partial(
            warm_up, windows=[max(2, self.plan.n_warmup // 10)], pace=SETTLING, size=size
        )
        for turn in range(count):
            if turn == 0 or self.has_time(until):
                chains = self.workers.map(task, chains)
        return chains

    def settle(self, finalists: list[Chain], problem: Problem) -> Chain:
        """Give the winning model's two best finalists all the rows, and keep the better."""
        self.workers.report("Settling", 0.45)
        alike = [c for c in finalists if c.latent_dim == finalists[0].latent_dim][:2]
        if score(alike[-1]) < score(alike[0]) - WARP_MARGIN or len(alike) == 1:
            alike = [alike[0]] * 2
        alike = list(map(restarts.carry, alike, [problem] * 2, self.rng.spawn(2)))
        return restarts.hold_unidentified(max(self.windows(alike, 3, 0.55, None), key=score))

    def choose_warp(self, chain: Chain, method: Method) -> tuple[Chain, int]:
        """The exact GP if asked for or about as cheap as the basis that the layout needs."""
        if chain.basis is None:
            return chain, 0
        size = restarts.basis_size(chain, self.rng)
        is_small = chain.rows <= 1.5 * size and chain.target.gaps is None
        basis = None if method == "exact" or (method == "auto" and is_small) else chain.basis
        return replace(chain, target=chain.target.with_basis(basis)), size

    def warm_chains(self, winner: Chain, size: int) -> list[Chain]:
        """Start the chains separately, and leave out any that ends in a clearly worse mode."""
        self.workers.report("Warming up", 0.55)
        chains = [restarts.scatter(winner, rng) for rng in self.rng.spawn(self.plan.n_chains)]
        for last_try in False, True:
            chains = self.windows(chains, 2, 0.65, size)
            best = max(chains, key=score)
            if best.evidence == -math.inf:
                raise FloatingPointError(
                    "Every chain failed numerically. Try a higher noise floor."
                )
            tolerance = LOST * math.sqrt(max(1, winner.rows * (winner.latent_dim or 1) / 500))
            lost = [chain.evidence < best.evidence - tolerance for chain in chains]
            if last_try or not any(lost) or not self.has_time(0.65):
                break
            self.restarts += sum(lost)
            chains = [
                restarts.scatter(best, c.rng) if bad else c
                for c, bad in zip(chains, lost, strict=True)
            ]
        chains = [chain for chain, bad in zip(chains, lost, strict=True) if not bad]
        sweeps = max(2, self.plan.n_warmup // 5) if self.has_time(0.65) else 2
        return self.workers.map(partial(fix_tuning, sweeps=sweeps), chains)

    def sample(self, winner: Chain, size: int, until: float) -> list[Run]:
        """Draw `n_draws`, or else until the traces are good enough or the work is used up.

        Chains can find the same clusters and yet sit in different modes of their components, with
        no way across. Then their draws count as warm-up, and all start again from the better mode.
        """
        chains = self.warm_chains(winner, size)
        recorder = recorder_for(chains[0], self.landscape, self.rng)
        budget = int(np.clip(WORK / chains[0].work, FEWEST_DRAWS, MOST_DRAWS))
        while True:
            runs, is_apart = self.draw(recorder, chains, self.plan.n_draws or budget, until)
            if not is_apart:
                return runs
            budget -= len(runs[0].states)
            self.restarts += self.plan.n_chains
            judged = self.windows([run.chain for run in runs], 2, until, size)
            chains = self.warm_chains(max(judged, key=score), size)

    def draw(
        self, recorder: Recorder, chains: list[Chain], most: int, until: float
    ) -> tuple[list[Run], bool]:
        """Sample, checking at growing intervals. Returns the runs, and whether to start again.

        If a chain diverges often, and half of the work is still left, the draws so far count as
        warm-up and it is tuned again.
        """
        affordable, checked = WORK / chains[0].work, 0
        goal, chunk = min(most, FIRST_CHECK), int(np.clip(affordable / 80, 2, 25))
        # Measuring a draw costs about as much as a cheap sweep.
        thinning = 2 if affordable > 2 * FEWEST_DRAWS else 1
        runs = self.workers.map(partial(record, recorder, min(goal, 4), thinning), chains)
        while (done := len(runs[0].states)) < most and self.has_time(until):
            if done >= goal:
                is_free = self.plan.n_draws is None
                if is_free and 2 * done <= most and any(map(_diverges, runs)):
                    retune = partial(_retuned, max(2, self.plan.n_warmup // 5))
                    return self.draw(recorder, self.workers.map(retune, runs), most - done, until)
                status = self.plan.judge(_stacked(runs), most / done) if is_free else "more"
                if status == "enough":
                    break
                if (
                    status == "apart"
                    and PATIENCE <= done <= most - PATIENCE
                    and _same_clusters(runs)
                ):
                    return runs, True
                mend = partial(_unstuck, done - checked, self.plan.n_warmup // 5)
                runs, checked, goal = (
                    self.workers.map(mend, runs),
                    done,
                    min(most, int(1.25 * goal)),
                )
            expected = self.plan.n_draws or 2 * goal
            self.workers.report("Sampling", 0.65 + 0.3 * done / min(most, expected))
            task = partial(record, recorder, min(chunk, goal - done), thinning)
            later = self.workers.map(task, [run.chain for run in runs])
            runs = [run.extended(more) for run, more in zip(runs, later, strict=True)]
        return runs, False

    def keep(self, draws: list[tuple[Target, State]], slots: int, summary: np.ndarray) -> Ensemble:
        """The ensemble of these draws."""
        predictors, components = [], []
        for target, state in draws:
            latent = state.position.latent
            frozen = None if latent is None else freeze(latent.shape[1], self.rng, "averaged")
            predictors.append(predictor(target, state, frozen, slots=slots))
            components.append(by_size(np.asarray(state.labels)[: len(summary)]))
        return from_predictors(predictors, components, summary, self.landscape)

    def refine(self, runs: list[Run], summary: np.ndarray, table: np.ndarray) -> Ensemble:
        """Variational posteriors, each started from the most typical draw of a stretch of a chain.

        Each finds one local optimum. With few rows those differ, so several are averaged.
        """
        count = int(np.clip(REFINED_ROWS // len(table), 1, MOST_REFINED))
        draws = [(run, at) for run in runs for at in evenly(len(run.states), 2 * MOST_REFINED)]
        unusual = np.array([disagreement(run.clusters[at], summary) for run, at in draws])
        stretches = np.array_split(np.arange(len(draws)), min(count, len(draws)))
        typical = [draws[stretch[unusual[stretch].argmin()]] for stretch in stretches]
        chains = [replace(r.chain, target=r.targets[at], state=r.states[at]) for r, at in typical]
        slots, predictors = max(slots_for(chain.labels) for chain in chains), []
        for chain in chains:
            draw, finished = variational.refine(chain, table, slots, self.workers, self.rng)
            predictors.append(draw)
            if not finished:
                self.cut_short = True
                break
        components = [
            np.argmax(predict(d, table[: len(summary)]).log_terms, axis=1) for d in predictors
        ]
        return from_predictors(predictors, components, summary, self.landscape)


def _diverges(run: Run) -> bool:
    return bool(run.trace.diverging.mean() > MAX_DIVERGING)


def _retuned(sweeps: int, run: Run) -> Chain:
    return fix_tuning(run.chain, sweeps) if _diverges(run) else run.chain


def _unstuck(recent: int, sweeps: int, run: Run) -> Run:
    """Tune the chain again if it has drifted to where its metric no longer lets it move.

    The checks come at growing intervals, so this adaptation dies away.
    """
    if run.trace.acceptance_rate[-recent:].mean() >= STUCK:
        return run
    return run._replace(chain=fix_tuning(run.chain, max(2, sweeps)))


def _same_clusters(runs: list[Run]) -> bool:
    first, *others = (summarise(run.clusters) for run in runs)
    return all(disagreement(first, other) <= ANOTHER_ANSWER for other in others)


def _stacked(runs: list[Run]) -> Trace:
    return jax.tree.map(lambda *parts: np.stack(parts), *(run.trace for run in runs))
