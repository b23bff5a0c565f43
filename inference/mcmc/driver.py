"""`sample`: settle the best mode, warm chains up in it, and draw until they agree."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import repeat
from typing import Literal, NamedTuple

import jax
import numpy as np

from wmm.inference.mcmc import restarts
from wmm.inference.mcmc.chain import SETTLING, Chain, fix_tuning, warm_up
from wmm.inference.mcmc.recording import Recorder, Run, Trace, record, recorder_for
from wmm.inference.modes.initial_partitions import Guide
from wmm.inference.modes.initial_states import Problem
from wmm.inference.modes.search import (
    EVIDENCE_ERROR,
    FINALISTS,
    SEARCH_FLOOR,
    Modes,
    is_at_floor,
    score,
)
from wmm.inference.runtime.workers import Workers
from wmm.inference.summaries.partitions import count_clusters

Method = Literal["auto", "quick", "exact", "basis", "variational"]

SUBSAMPLE = 1024  # the rows that the chains of a variational fit see. Above it, "auto" is one
FIRST_CHECK = 50  # draws a chain, after which a good verdict, or no hope of one, ends sampling
MIN_DRAWS, MAX_DRAWS = 100, 1000  # the range of how long a chain waits for one
WORK = 1e9  # draws × `Chain.work`, at which a chain gives up waiting for a good verdict
MAX_TRIES = 3  # runs of draws, all but the last of which count as warm-up
STUCK = 0.5  # HMC's acceptance rate
MAX_DIVERGING = 0.15  # of any one chain's trajectories, beyond which its draws are not trusted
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

    def is_variational(self, rows: int) -> bool:
        """Whether the chains see only a subsample of a table with this many rows."""
        return self.method == "variational" or (self.method == "auto" and rows > SUBSAMPLE)


class Samples(NamedTuple):
    """The chains' draws, and what it took to get them."""

    runs: list[Run]
    basis_size: int  # the inducing points that the embedding needs; zero without a warp
    restarts: int  # how often a chain was started again
    cut_short: bool


def sample(
    problem: Problem,
    modes: Modes,
    guide: Guide | None,
    plan: Plan,
    workers: Workers,
    rng: np.random.Generator,
) -> Samples:
    """Sample the best of the modes. Without a `guide`, each component counts as a cluster."""
    is_variational = plan.is_variational(len(problem.table))
    driver = _Driver(plan, workers, rng, 0.7 if is_variational else 0.85, modes.cut_short)
    winner = driver.settle(modes.chains, problem.head(SUBSAMPLE) if is_variational else problem)
    runs = driver.sample(winner, guide)
    return Samples(runs, driver.size or 0, driver.restarts, driver.cut_short)


def stacked(runs: list[Run]) -> Trace:
    """The runs' traces, with a first axis over the chains."""
    return jax.tree.map(lambda *parts: np.stack(parts), *(run.trace for run in runs))


@dataclass
class _Driver:
    plan: Plan
    workers: Workers
    rng: np.random.Generator
    deadline: float  # the share of a time limit by which sampling ends
    cut_short: bool
    size: int | None = None  # of the basis, once it is chosen
    restarts: int = 0

    def has_time(self, share: float) -> bool:
        late = self.workers.spent() > share
        self.cut_short |= late
        return not late

    def windows(self, chains: list[Chain], count: int, until: float) -> list[Chain]:
        """Warm up for `count` tenths of `n_warmup`, in windows between which it can stop."""
        sweeps = max(2, self.plan.n_warmup // 10)
        task = partial(warm_up, windows=[sweeps], pace=SETTLING, size=self.size)
        for turn in range(count):
            if turn == 0 or self.has_time(until):
                chains = self.workers.map(task, chains)
        return chains

    def settle(self, found: list[Chain], problem: Problem) -> Chain:
        """Give the winning model's best chains all the rows and the real floor, and keep the best.

        Their basis gets its final size first, since every new shape costs compilations.
        """
        self.workers.report("Settling", 0.45)
        best, bar = found[0], score(found[0]) - 3 * EVIDENCE_ERROR
        alike = [c for c in found if c.latent_dim == best.latent_dim and score(c) > bar][:FINALISTS]
        alike = alike * 2 if len(alike) == 1 else alike
        chains = list(map(restarts.carry, alike, repeat(problem), self.rng.spawn(len(alike))))
        if best.basis is not None:
            noise = problem.priors.noise_floor if is_at_floor(best) else restarts.noise_of(best)
            self.size = restarts.basis_size(chains[0], noise, self.rng)
            # A table no larger than its basis gains from it only a way to draw missing cells.
            is_small = chains[0].rows <= self.size and best.target.gaps is None
            is_exact = self.plan.method == "exact" or (self.plan.method == "auto" and is_small)
            chains = [
                replace(c, target=c.target.with_basis(None if is_exact else c.basis))
                for c in chains
            ]
        chains = _two_best(self.windows(chains, 1, 0.55), self.rng)
        return restarts.hold_unidentified(max(self.windows(chains, 2, 0.55), key=score))

    def warm_chains(self, winner: Chain) -> list[Chain]:
        """Start the chains separately, and leave out any that ends in a clearly worse mode."""
        self.workers.report("Warming up", 0.55)
        chains = [restarts.scatter(winner, rng) for rng in self.rng.spawn(self.plan.n_chains)]
        for last_try in False, True:
            chains = self.windows(chains, 2, 0.65)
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
        return self.tuned([chain for chain, bad in zip(chains, lost, strict=True) if not bad], 0.65)

    def tuned(self, chains: list[Chain], until: float) -> list[Chain]:
        sweeps = max(2, self.plan.n_warmup // 5) if self.has_time(until) else 2
        return self.workers.map(partial(fix_tuning, sweeps=sweeps), chains)

    def sample(self, winner: Chain, guide: Guide | None) -> list[Run]:
        """Draw `n_draws`, or else until the traces are good enough or the work is used up.

        Nothing is tuned within the draws that are kept. If a chain is stuck or diverges, or the
        chains lie apart, and enough of the work is still left, the draws so far count as warm-up.
        """
        chains = self.warm_chains(winner)
        recorder = recorder_for(chains[0], guide, self.rng)
        left = self.plan.n_draws or int(np.clip(WORK / chains[0].work, MIN_DRAWS, MAX_DRAWS))
        for tries_left in reversed(range(MAX_TRIES)):
            runs, fault = self.draw(recorder, chains, left, bool(tries_left))
            if fault is None:
                break
            left, chains = left - len(runs[0].states), [run.chain for run in runs]
            if fault == "apart":
                self.restarts += self.plan.n_chains
                chains = self.warm_chains(max(self.windows(chains, 2, self.deadline), key=score))
            else:
                chains = self.tuned(chains, self.deadline)
        return runs

    def draw(
        self, recorder: Recorder, chains: list[Chain], most: int, may_restart: bool
    ) -> tuple[list[Run], Literal["apart", "mistuned"] | None]:
        """Sample, checking at growing intervals. Returns the runs, and any cause to restart."""
        affordable = WORK / chains[0].work
        goal, chunk = min(most, FIRST_CHECK), int(np.clip(affordable / 25, 2, 25))
        # Measuring a draw costs about as much as a cheap sweep.
        thinning = 2 if affordable > 2 * MIN_DRAWS else 1
        runs = self.workers.map(partial(record, recorder, min(goal, 4), thinning), chains)
        while (done := len(runs[0].states)) < most and self.has_time(self.deadline):
            if done >= goal:
                if self.plan.n_draws is None:
                    if may_restart and done + MIN_DRAWS <= most and any(map(_is_mistuned, runs)):
                        return runs, "mistuned"
                    status = self.plan.judge(stacked(runs), most / done)
                    if status == "enough":
                        break
                    if may_restart and status == "apart" and 2 * MIN_DRAWS <= done <= most / 2:
                        return runs, "apart"
                goal = min(most, int(1.25 * goal))
            expected = self.plan.n_draws or 2 * goal
            self.workers.report("Sampling", 0.65 + 0.3 * done / min(most, expected))
            task = partial(record, recorder, min(chunk, goal - done), thinning)
            later = self.workers.map(task, [run.chain for run in runs])
            runs = [run.extended(more) for run, more in zip(runs, later, strict=True)]
        return runs, None


def _two_best(chains: list[Chain], rng: np.random.Generator) -> list[Chain]:
    """Two chains to go on with, which may be one chain twice.

    While the noise falls below the search's floor, the evidence climbs by hundreds of nats at each
    chain's own pace. A curve that is cut in two could then lead by luck, and no later move would
    mend it, so only the chains with the fewest clusters go on.
    """
    chains = sorted(chains, key=score, reverse=True)
    if chains[0].latent_dim and restarts.noise_of(chains[0]) < SEARCH_FLOOR:
        fewest = min(count_clusters(chain.labels) for chain in chains)
        chains = [chain for chain in chains if count_clusters(chain.labels) == fewest]
    return [*chains, replace(chains[0], rng=rng.spawn(1)[0])][:2]


def _is_mistuned(run: Run) -> bool:
    trace = run.trace
    return bool(trace.diverging.mean() > MAX_DIVERGING or trace.acceptance_rate.mean() < STUCK)
