"""The search for the best mode: over partitions, latent dimensions, and warp or no warp.

Starts race by successive halving on estimated evidence. The winner is then challenged by its
neighbours: its partition with two clusters merged or one split, and in the next dimensions.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain as chained
from itertools import zip_longest

import numpy as np

from wmm.inference.mcmc.chain import RACING, Chain, warm_up
from wmm.inference.mcmc.linearise import linearise
from wmm.inference.mcmc.restarts import carry, noise_of
from wmm.inference.mcmc.sweep import move_partition
from wmm.inference.modes import labelled
from wmm.inference.modes.initial_partitions import (
    absorb_strays,
    distinct,
    guess_bundle,
    guess_by_gaps,
    guess_partitions,
    halvings,
    layering,
)
from wmm.inference.modes.initial_states import Problem, Recipe, start
from wmm.inference.predictive.ensemble import clear_dimensions
from wmm.inference.runtime.workers import Workers
from wmm.inference.summaries.partitions import by_size, count_clusters, disagreement
from wmm.inference.valleys import Landscape

# On nearly noise-free data the evidence climbs for as long as the noise falls, and a race would
# measure progress and not modes.
RACE_FLOOR = 1e-3
SEARCH_ROWS = 512
LADDER = (1, 2, 3, 4, 6, 8, 12)
WARP_MARGIN = 10.0  # about the error of the evidence: a warp must win by more, in nats
ROUNDS = ((8,), (10, 14), (20, 30))  # the windows of each round of a race
CHALLENGES = 4
FIRST_DIM_AT_MOST = 4
PROMISING = 0.1  # nats a row behind the best new start
HOPELESS = 2.0  # nats a row behind the leader, at which a model leaves the race
SPURIOUS = 0.1  # the share of the rows that a cluster made by badly guessed gaps can reach
BUDGET = 0.45  # the search's share of a time limit


@dataclass(frozen=True)
class Options:
    """The models that may race."""

    latent_dims: tuple[int, ...]  # ascending; empty to forbid a warp
    unwarped: bool
    thorough: bool = True  # or else start from a single guess


@dataclass
class Search:
    """One search's state. `run` fills in the finalists, best first.

    Alike starts can fill every place in a round, so a mode as good as the winner may be found only
    among the `eliminated`.
    """

    problem: Problem
    landscape: Landscape
    options: Options
    workers: Workers
    rng: np.random.Generator
    finalists: list[Chain] = field(default_factory=list)
    eliminated: list[Chain] = field(default_factory=list)
    tried: list[Recipe] = field(default_factory=list)
    failures: int = 0
    cut_short: bool = False

    def run(self) -> None:
        """Race the plain mixture, then the warps, then the winner's neighbours."""
        real = self.problem.head(SEARCH_ROWS)
        floor = max(real.priors.noise_floor, RACE_FLOOR)
        self.problem = replace(real, priors=replace(real.priors, noise_floor=floor))
        self.workers.report("Guessing", 0.0)
        raw = guess_partitions(self.landscape.table, int(self.rng.integers(2**31)))
        joined = [self.landscape.join(labels) for labels in raw]
        dim = self._first_dim()
        if not self.options.thorough:
            self._race([Recipe(self._clean(joined[-1:])[0], dim)], [1])
            return

        self.workers.report("Racing starts", 0.05)
        modest = [labels for labels in raw if labels.max() < 6]
        plain = [Recipe(labels, None) for labels in self._clean([*joined, *raw[::2]])]
        warped = [Recipe(labels, dim) for labels in self._clean([*joined, *modest])]
        if 2 in self.options.latent_dims:
            bundles = self._clean(guess_bundle(self.problem.filled))
            warped = [Recipe(labels, 2, "bundle") for labels in bundles] + warped
        # The two models take turns, so that they compile side by side.
        turns = zip_longest(plain if self.options.unwarped else [], warped if dim else [])
        self._race([recipe for recipe in chained(*turns) if recipe is not None], [10, 5, 2])
        self._challenge()
        if (best := self.finalists[0]).latent_dim and best.target.gaps is not None:
            # The first guess at the gaps lies off the clusters, so starts from it need a spare
            # dimension. Only the winner's is better: an early leader's would smear them together.
            real = replace(real, guess=best.table)
            self.problem, self.tried = replace(self.problem, guess=best.table), []
            self._challenge()
        best = self.finalists[0]
        if best.latent_dim and noise_of(best) < 2 * floor > 4 * real.priors.noise_floor:
            self._sharpen(real)

    def _challenge(self) -> None:
        """Race the best warp's neighbours, for as long as one of them clearly beats it."""
        for turn in range(CHALLENGES):
            self.workers.report("Challenging the winner", 0.25 + 0.03 * turn)
            warps = self._warps()
            if not warps or not (recipes := self._untried(self._challengers(warps))):
                break
            self._race(recipes, [4, 2, 2])
            if not self._warps() or score(self._warps()[0]) < score(warps[0]) + WARP_MARGIN:
                break

    def _sharpen(self, real: Problem) -> None:
        """Race again at the real floor, because the raised one can hide flaws in a layout."""
        if self.workers.spent() > BUDGET:
            self.cut_short = True
            return
        self.workers.report("Lowering the noise", 0.4)
        dim, landscape = self.finalists[0].latent_dim, real.landscape()
        leaders = contenders(self.finalists)[:3]
        guesses = self._clean([landscape.join(chain.labels, chain.latent) for chain in leaders])[:2]
        carried = list(map(carry, leaders[:2], [real] * 2, self.rng.spawn(2)))
        carried = self.workers.map(partial(warm_up, windows=(10, 10, 10), pace=RACING), carried)
        self.problem, self.finalists, self.eliminated = real, [], []
        self._race([Recipe(labels, dim) for labels in (guesses * 4)[:4]], [6, 4, 2], carried)

    def _race(
        self, recipes: list[Recipe], survivors: Sequence[int], running: Sequence[Chain] = ()
    ) -> None:
        """Successive halving, in which each model's best start lasts until the final round."""
        if self.finalists and self.workers.spent() > BUDGET:
            self.cut_short = True
            return
        self.tried += recipes
        dims = [recipe.latent_dim for recipe in recipes]
        pioneers = [not self.finalists and dim not in dims[:at] for at, dim in enumerate(dims)]
        jobs = zip(recipes, self.rng.spawn(len(recipes)), pioneers, strict=True)
        pool = self.workers.map(partial(_start, self.problem), jobs, until=0.6 * BUDGET)
        self.cut_short |= len(pool) < len(recipes)
        if self.finalists:
            # Challengers of a new dimension would cost a compilation, which they must earn first.
            bar = max(map(score, pool)) - PROMISING * len(self.problem.table)
            known = {chain.latent_dim for chain in self.finalists}
            pool = [chain for chain in pool if chain.latent_dim in known or score(chain) > bar]
        pool += running
        for windows, count in zip(ROUNDS, survivors, strict=False):
            pool = self._leaders(pool, count)
            done = self.workers.map(
                partial(warm_up, windows=windows, pace=RACING), pool, until=BUDGET
            )
            self.cut_short |= len(done) < len(pool)
            pool = done
        self.finalists = self._leaders(self.finalists + pool, 8)
        if not self.finalists:
            raise FloatingPointError(
                "Every start failed numerically. Is the table scaled sensibly?"
            )

    def _leaders(self, pool: list[Chain], count: int) -> list[Chain]:
        alive = sorted((c for c in pool if c.evidence > -math.inf), key=score, reverse=True)
        self.failures += len(pool) - len(alive)
        champions = {chain.latent_dim: chain for chain in reversed(alive)}.values()
        hopeful = [c for c in champions if score(c) > score(alive[0]) - HOPELESS * c.rows]
        leaders = [c for rank, c in enumerate(alive) if rank < count or c in hopeful]
        self.eliminated += [chain for chain in alive if chain not in leaders]
        return leaders

    def _warps(self) -> list[Chain]:
        return [chain for chain in self.finalists if chain.latent_dim is not None]

    def _first_dim(self) -> int | None:
        """The allowed dimension nearest the rows' intrinsic one; challengers climb from there."""
        columns = self.problem.table.shape[1]
        wanted = min(self.landscape.dimension - 0.2, columns - 1, FIRST_DIM_AT_MOST)
        return min(self.options.latent_dims, key=lambda dim: abs(dim - wanted), default=None)

    def _clean(self, partitions: list[np.ndarray]) -> list[np.ndarray]:
        """Distinct partitions of the searched rows that heed known labels and the limit."""
        table, classes = self.problem.filled, self.problem.classes
        partitions = [labels[: len(table)] for labels in partitions]
        if classes is not None:
            partitions = [labelled.parted(table, classes, labels) for labels in partitions]
        limit, ranked = self.problem.max_clusters or len(table), map(by_size, partitions)
        return distinct(absorb_strays(table, np.where(r < limit, r, -1)) for r in ranked)

    def _challengers(self, warps: list[Chain]) -> Iterator[Recipe]:
        """The neighbours of the best warped chain."""
        best, dims, leader = warps[0], self.options.latent_dims, self.finalists[0]
        assert best.latent_dim is not None
        landscape, at = self.problem.landscape(), dims.index(best.latent_dim)
        own = self._clean([best.labels])[0]
        leading = self._clean(
            [landscape.join(chain.labels, chain.latent) for chain in (leader, *warps[:2])]
        )
        yield from (Recipe(labels, best.latent_dim) for labels in [own, *leading])
        yield Recipe(self._clean([leader.labels])[0], best.latent_dim, "flat")

        behind = score(leader) - score(best)
        others = [chain for chain in warps if chain.latent_dim != best.latent_dim]
        gained = score(best) - score(others[0]) if others else math.inf
        # A dimension more is of use only while there is noise left to explain, and gains shrink.
        if noise_of(best) > 1.5 * RACE_FLOOR and gained >= behind and at + 1 < len(dims):
            yield from (Recipe(labels, dims[at + 1]) for labels in [own, *leading[:2]])
            yield Recipe(self._clean([leader.labels])[0], dims[at + 1], "flat")
        if at > 0 and behind < 3 * WARP_MARGIN:
            # Noise inflates the first guess at the dimension, often by more than one rung.
            shape = _own_dimension(best)
            for dim in [dim for dim in dims[:at] if dim in (shape, shape + 1, dims[at - 1])][:2]:
                yield from (Recipe(labels, dim) for labels in [own, *leading])
        if behind < 3 * WARP_MARGIN:
            changes = [np.where(own == b, a, own) for a, b in landscape.borders(own)[:3]]
            if self.problem.guess is not None and np.bincount(own).min() < SPURIOUS * len(own):
                # Rows whose gaps were guessed badly gather in a small cluster of their own.
                larger = np.where(own == np.bincount(own).argmin(), -1, own)
                changes.append(absorb_strays(self.problem.filled, larger))
            points = np.asarray(best.latent)
            splits = halvings(points, own)
            for labels in self._clean([*changes, *(split.labels for split in splits)]):
                yield Recipe(labels, best.latent_dim)
            # The warp can reveal gaps that the table hid, such as those between stacked sheets.
            clear = [split.labels for split in splits if split.is_clear and best.latent_dim > 1]
            for labels in self._clean([own, *clear, *guess_by_gaps(points)])[1:6]:
                yield Recipe(labels, best.latent_dim, best)
            if best.target.gaps is not None and best.latent_dim > 1:
                # Rows with missing cells lie between such sheets, and hide those gaps again.
                layers = self._clean([layering(points, own)])[0]
                if layers.max() > own.max():
                    yield Recipe(layers, best.latent_dim, best)
                    yield from (Recipe(layers, dim) for dim in dims[max(at - 1, 0) : at + 1])
        if self.options.unwarped and best is not leader:
            yield Recipe(own, None)

    def _untried(self, recipes: Iterable[Recipe]) -> list[Recipe]:
        fresh: list[Recipe] = []
        for recipe in recipes:
            if not any(_alike(recipe, other) for other in self.tried + fresh):
                fresh.append(recipe)
        return fresh


def score(chain: Chain) -> float:
    """The evidence, less the margin by which a warp must win."""
    return chain.evidence - WARP_MARGIN * (chain.latent_dim is not None)


def contenders(finalists: list[Chain]) -> list[Chain]:
    """The finalists of the winner's model, without those that lost clearly with more clusters.

    As the noise falls, the evidence climbs by hundreds of nats at each chain's own pace. A curve
    that is cut in two could win that race by luck, and no later move would mend it.
    """
    best = finalists[0]
    return [
        chain
        for chain in finalists
        if chain.latent_dim == best.latent_dim
        and (
            count_clusters(chain.labels) <= count_clusters(best.labels)
            or score(chain) > score(best) - WARP_MARGIN
        )
    ]


def _own_dimension(chain: Chain) -> int:
    """The dimension of the cluster that a typical row lies in."""
    rows = linearise(chain.target, chain.state, chain.basis).rows
    assert rows is not None
    spreads = np.linalg.cholesky(rows.clusters.scatter / rows.clusters.dof[:, None, None])
    slopes = np.asarray(rows.slopes)[: chain.rows]
    return max(1, round(np.median(clear_dimensions(slopes.mT @ spreads[chain.labels], 1.0))))


def _alike(first: Recipe, second: Recipe) -> bool:
    same_start = (first.latent_dim, first.layout) == (second.latent_dim, second.layout)
    same_count = first.labels.max() == second.labels.max()
    return same_start and same_count and disagreement(first.labels, second.labels) < 0.002


def _start(problem: Problem, job: tuple[Recipe, np.random.Generator, bool]) -> Chain:
    recipe, rng, is_pioneer = job
    chain = start(problem, recipe, rng)
    if is_pioneer and chain.evidence > -math.inf:
        # This is the slowest to compile. In the race itself, every thread would wait for it.
        move_partition(np.zeros(4, np.uint32), chain.target, chain.state, 1)
    return chain
