"""`find_modes`: weigh the tree's partitions, with and without a warp, by their evidence.

A warp is tried with its labels held, which needs no compilation of the moves on the partition.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from wmm.inference.mcmc.chain import SEARCHING, Chain, warm_up
from wmm.inference.mcmc.linearise import linearise
from wmm.inference.mcmc.restarts import noise_of
from wmm.inference.modes.initial_partitions import Guide, absorb_strays, distinct, spectral_cuts
from wmm.inference.modes.initial_states import Problem, Recipe, start
from wmm.inference.predictive.ensemble import clear_dimensions
from wmm.inference.runtime.workers import Workers
from wmm.inference.summaries.partitions import by_size
from wmm.inference.tree.leaves import by_class

# On nearly noise-free data the evidence climbs for as long as the noise falls, and the search would
# measure progress and not modes.
SEARCH_FLOOR = 1e-3
SEARCH_ROWS = 512
LADDER = (1, 2, 3, 4, 6, 8, 12)
MAX_FIRST_DIM = 4  # higher ones are dear, and are tried only while each rung gains on the last
EVIDENCE_ERROR = 10.0  # in nats. A warp must win by more
WINDOWS = (8, 10, 14)  # of sweeps with free labels
FINALISTS = 4
# The nats a row that a warp may yet gain from other starts, and from freeing its labels.
HOPELESS, PROMISING = 1.5, 0.2
BUDGET = 0.45  # the search's share of a time limit


@dataclass(frozen=True)
class Options:
    """The models that are weighed."""

    latent_dims: tuple[int, ...]  # ascending; empty to forbid a warp
    unwarped: bool
    thorough: bool = True  # or else start from the likeliest level alone


class Modes(NamedTuple):
    """What the search found."""

    chains: list[Chain]  # on the searched rows, best first
    failures: int  # starts that failed numerically
    cut_short: bool


def find_modes(
    problem: Problem, guide: Guide, options: Options, workers: Workers, rng: np.random.Generator
) -> Modes:
    """Search on the first `SEARCH_ROWS` rows."""
    priors = replace(problem.priors, noise_floor=max(problem.priors.noise_floor, SEARCH_FLOOR))
    search = _Search(replace(problem.head(SEARCH_ROWS), priors=priors), workers, rng)
    dims, levels = options.latent_dims, search.allowed(guide.levels)
    wanted = min(guide.dimension - 0.2, MAX_FIRST_DIM)
    dim = min(dims, key=lambda rung: abs(rung - wanted), default=None)
    if not options.thorough:
        search.weigh([Recipe(levels[0], dim)])
        return search.modes()

    plain = [Recipe(each, None) for each in search.allowed([*levels, *guide.resampled])]
    # The first warp compiles beside the plain mixture, and shows whether more are worth trying.
    search.weigh([Recipe(levels[0], dim)] * bool(dims) + plain * options.unwarped)
    search.lengthen(None)
    warps = search.warps()
    if dims and not (warps and search.lag(warps[0]) > HOPELESS) and search.has_time():
        others = search.allowed([*levels, *spectral_cuts(search.problem.filled)])[1:]
        search.weigh([Recipe(each, dim) for each in others])
    workers.report("Weighing latent dimensions", 0.2)
    while (dim := search.next_dimension(dims)) and search.has_time():
        leaders = search.allowed([chain.labels for chain in search.warps()[:2]])
        search.weigh([Recipe(each, dim) for each in distinct([*leaders, levels[0]])])
    if (warps := search.warps()) and 0 < search.lag(warps[0]) < PROMISING:
        search.lengthen(warps[0].latent_dim)
    return search.modes()


def score(chain: Chain) -> float:
    """The evidence, less the margin by which a warp must win."""
    return chain.evidence - EVIDENCE_ERROR * (chain.latent_dim is not None)


def is_at_floor(chain: Chain) -> bool:
    """Whether a searched chain's noise would fall further but for the search's floor."""
    return noise_of(chain) < 1.5 * SEARCH_FLOOR


@dataclass
class _Search:
    problem: Problem
    workers: Workers
    rng: np.random.Generator
    chains: list[Chain] = field(default_factory=list)  # best first
    tried_dims: set[int | None] = field(default_factory=set)
    failures: int = 0
    cut_short: bool = False

    def allowed(self, partitions: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Distinct partitions of the searched rows that heed known labels and the limit."""
        table, classes = self.problem.filled, self.problem.classes
        partitions = [labels[: len(table)] for labels in partitions]
        if classes is not None:
            partitions = [by_class(table, labels, classes) for labels in partitions]
        return distinct(absorb_strays(table, self._limited(labels)) for labels in partitions)

    def _limited(self, labels: np.ndarray) -> np.ndarray:
        """With −1 for the clusters beyond any limit.

        Those that stay are drawn by size, so that alike partitions still lead to different modes.
        """
        labels, limit = by_size(labels), self.problem.max_clusters or len(labels)
        if (count := labels.max() + 1) <= limit:
            return labels
        kept = self.rng.choice(count, limit, replace=False, p=np.bincount(labels) / len(labels))
        return np.where(np.isin(labels, kept), labels, -1)

    def has_time(self) -> bool:
        self.cut_short |= self.workers.spent() > BUDGET
        return not self.cut_short

    def weigh(self, recipes: list[Recipe]) -> None:
        self.tried_dims |= {recipe.latent_dim for recipe in recipes}
        jobs = zip(recipes, self.rng.spawn(len(recipes)), strict=True)
        done = self.workers.map(partial(_weighed, self.problem), jobs, until=BUDGET)
        self.cut_short |= len(done) < len(recipes)
        self._add(done)

    def warps(self) -> list[Chain]:
        return [chain for chain in self.chains if chain.latent_dim is not None]

    def next_dimension(self, dims: tuple[int, ...]) -> int | None:
        """An untried dimension that might beat the best chain so far."""
        if not (warps := self.warps()):
            return None
        best = warps[0]
        assert best.latent_dim is not None
        wanted = list[int]()
        # Noise inflates the first guess at the dimension, often by more than one rung.
        if self.lag(best) < 2 * PROMISING and (own := _own_dimension(best)) < best.latent_dim:
            wanted += [dim for dim in dims if dim >= own][:1]
        # A dimension more is of use only while there is noise left to explain, and gains shrink.
        others = [chain for chain in warps if chain.latent_dim != best.latent_dim]
        gain = self.lag(others[0]) - self.lag(best) if others else PROMISING
        is_climbing = all(dim <= best.latent_dim for dim in self.tried_dims if dim)
        if is_climbing and gain > self.lag(best) and not is_at_floor(best):
            wanted += [dim for dim in dims if dim > best.latent_dim][:1]
        return next((dim for dim in wanted if dim not in self.tried_dims), None)

    def lengthen(self, latent_dim: int | None) -> None:
        """Run the two best chains of one model on, with free labels."""
        chosen = [chain for chain in self.chains if chain.latent_dim == latent_dim][:2]
        if self.has_time():
            self.chains = [chain for chain in self.chains if chain not in chosen]
            self._add(self.workers.map(partial(warm_up, windows=WINDOWS, pace=SEARCHING), chosen))

    def modes(self) -> Modes:
        if not self.chains:
            raise FloatingPointError(
                "Every start failed numerically. Is the table scaled sensibly?"
            )
        return Modes(self.chains, self.failures, self.cut_short)

    def lag(self, chain: Chain) -> float:
        """The nats a row by which it trails the best chain."""
        return (score(self.chains[0]) - score(chain)) / chain.rows

    def _add(self, chains: list[Chain]) -> None:
        alive = [chain for chain in chains if chain.evidence > -math.inf]
        self.failures += len(chains) - len(alive)
        self.chains = sorted(self.chains + alive, key=score, reverse=True)


def _own_dimension(chain: Chain) -> int:
    """The dimension of the cluster that a typical row lies in."""
    rows = linearise(chain.target, chain.state, chain.basis).rows
    assert rows is not None
    spreads = np.linalg.cholesky(rows.clusters.scatter / rows.clusters.dof[:, None, None])
    slopes = np.asarray(rows.slopes)[: chain.rows]
    return max(1, round(np.median(clear_dimensions(slopes.mT @ spreads[chain.labels], 1.0))))


def _weighed(problem: Problem, job: tuple[Recipe, np.random.Generator]) -> Chain:
    chain = start(problem, *job)
    if chain.latent_dim is None and chain.evidence > -math.inf:
        # Without a warp, the labels are all that there is to fit.
        return warm_up(chain, WINDOWS[:1], SEARCHING)
    return chain
