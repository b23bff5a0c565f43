"""From leaves to a tree: the two groups with the least evidence of a border merge first."""

from typing import NamedTuple

import numpy as np

from wmm.inference.summaries.partitions import centres_of, overlap
from wmm.inference.tree.borders import (
    MIN_STRADDLE,
    Evidence,
    Straddles,
    bottleneck,
    full_bottleneck,
    valley,
)
from wmm.inference.tree.graph import Neighbours
from wmm.inference.tree.islands import Islands
from wmm.inference.tree.levels import Tree
from wmm.inference.tree.outlines import Outline

# Beyond this, chance gaps get no rarer, and pure noise must not gain borders by its width.
MAX_DIMENSION = 9
_MEASURED = [Evidence._fields.index(name) for name in ("bottleneck", "valley")]
KNOWN = 30.0  # the log odds of a border between groups that hold different known labels


class Survey(NamedTuple):
    """What the resampled fits found in a table."""

    points: np.ndarray  # (rows, axes)
    neighbours: Neighbours
    communities: np.ndarray  # (runs, rows) labels
    mixtures: np.ndarray  # the same
    islands: Islands
    classes: np.ndarray  # (rows,): known labels, or −1
    draws: np.ndarray | None = None  # (draws, rows): the posterior's components, once sampled
    is_unrolled: bool = False  # whether they are curves or sheets, under a warp


class Merge(NamedTuple):
    """One step of the agglomeration."""

    nodes: tuple[int, int]
    evidence: Evidence
    floor: float  # on the log odds, from an island or known labels


class _Groups:
    """The groups so far. A merge keeps the first one's number."""

    def __init__(self, survey: Survey, leaves: np.ndarray) -> None:
        self.survey = survey
        self.rows = [np.flatnonzero(leaves == leaf) for leaf in range(leaves.max() + 1)]
        self.straddles = [Straddles(runs, leaves) for runs in (survey.communities, survey.mixtures)]
        parts = None, survey.neighbours.log_growth(), survey.neighbours.log_spacing()
        self.sums = np.array([np.bincount(leaves, part) for part in parts], float)
        edges = overlap(
            leaves.repeat(survey.neighbours.indices.shape[1]),
            leaves[survey.neighbours.indices].ravel(),
        )
        draws = np.zeros((1, len(leaves)), int) if survey.draws is None else survey.draws
        self.drawn = np.hstack([overlap(leaves, draw) for draw in draws]) / len(draws)
        self.centres = centres_of(survey.points, leaves)
        self.touch = np.pad(edges, [(0, 0), (0, len(edges) - edges.shape[1])]) > 0
        self.touch |= self.touch.T
        self.islands = overlap(leaves, survey.islands.labels).argmax(1)
        self.classes = np.array([survey.classes[rows].max() for rows in self.rows])

    def evidence(self, group: int) -> np.ndarray:
        """`Evidence` for its border with every group: (parts, groups).

        The bottleneck and the valley are left at zero for the groups that it touches.
        """
        sizes, growth, spacing = self.sums
        straddles = (np.log(each.of(group).mean(1) + MIN_STRADDLE) for each in self.straddles)
        slopes = np.clip((growth[group] + growth) / (sizes[group] + sizes), 1 / MAX_DIMENSION, 1)
        contrast = np.abs(spacing / sizes - spacing[group] / sizes[group])
        widths = np.where(self.touch[group], 0, full_bottleneck(sizes.clip(max=sizes[group])))
        # The share of the smaller group that the posterior puts with as many rows of the other.
        joined = np.minimum(self.drawn[group], self.drawn).sum(1) / sizes.clip(max=sizes[group])
        is_sampled, is_unrolled = self.survey.draws is not None, self.survey.is_unrolled
        votes = (1 - joined) * is_sampled, (1 - 2 * joined) * is_unrolled
        rows = np.log(len(self.survey.classes))
        shape = -np.log(slopes), contrast, np.abs(np.log(sizes / sizes[group]))
        return np.array(np.broadcast_arrays(*straddles, widths, widths, *shape, rows, *votes))

    def costs(self, group: int) -> np.ndarray:
        """Ward's cost of merging it with every group: (groups,)."""
        sizes, squares = self.sums[0], ((self.centres - self.centres[group]) ** 2).sum(1)
        return squares / (1 / sizes + 1 / sizes[group])

    def measure(self, first: int, second: int) -> tuple[float, float]:
        """The bottleneck and the valley between two groups."""
        rows, points = (self.rows[first], self.rows[second]), self.survey.points
        return bottleneck(self.survey.neighbours, *rows), valley(*(points[own] for own in rows))

    def floors(self, group: int) -> np.ndarray:
        """The least log odds of its border with every group: (groups,)."""
        odds = self.survey.islands.log_odds[self.islands]
        floors = np.where(self.islands != self.islands[group], odds.clip(odds[group]), -np.inf)
        differ = (self.classes != self.classes[group]) & (
            self.classes.clip(max=self.classes[group]) >= 0
        )
        return np.where(differ, KNOWN, floors)

    def merge(self, kept: int, gone: int) -> None:
        """Add the rows of the group `gone` to `kept`."""
        if len(self.rows[gone]) > len(self.rows[kept]):
            self.islands[kept] = self.islands[gone]
        self.classes[kept] = self.classes[[kept, gone]].max()
        self.rows[kept] = np.append(self.rows[kept], self.rows[gone])
        self.touch[kept] = self.touch[:, kept] = self.touch[[kept, gone]].any(0)
        pair = [kept, gone]
        self.centres[kept] = np.average(self.centres[pair], 0, self.sums[0, pair])
        self.drawn[kept] += self.drawn[gone]
        self.sums[:, kept] += self.sums[:, gone]
        for straddles in self.straddles:
            straddles.merge(kept, gone)


def merges(survey: Survey, leaves: np.ndarray) -> list[Merge]:
    """Every merge, in order.

    A bottleneck and a valley are dear to measure and can only raise the odds, so a pair gets its
    own only when it would otherwise be the next to merge.
    """
    groups, count = _Groups(survey, leaves), leaves.max() + 1
    parts = np.stack([groups.evidence(group) for group in range(count)], 1)
    floors = np.stack([groups.floors(group) for group in range(count)])
    costs = np.stack([groups.costs(group) for group in range(count)])
    ranks = _rank(Evidence(*parts), floors, costs) + np.diag(np.full(count, np.inf))
    is_measured, nodes = np.zeros((count, count), bool), np.arange(count)
    found: list[Merge] = []
    while len(found) < count - 1:
        kept, gone = at = divmod(int(ranks.argmin()), count)
        if groups.touch[at] and not is_measured[at]:
            pair = [kept, gone], [gone, kept]
            for at_part, value in zip(_MEASURED, groups.measure(kept, gone), strict=True):
                parts[at_part][pair] = value
            ranks[pair] = _rank(Evidence(*parts[:, kept, gone]), floors[at], costs[at])
            is_measured[pair] = True
            continue
        outline = Outline.of(*(survey.points[groups.rows[group]] for group in at))
        evidence = Evidence(*parts[:, kept, gone])._replace(outline=outline)
        found.append(Merge((nodes[kept], nodes[gone]), evidence, floors[at]))
        groups.merge(kept, gone)
        nodes[kept], nodes[gone] = count + len(found) - 1, -1
        parts[:, kept] = parts[:, :, kept] = groups.evidence(kept)
        floors[kept] = floors[:, kept] = groups.floors(kept)
        costs[kept] = costs[:, kept] = groups.costs(kept)
        renewed = _rank(Evidence(*parts[:, kept]), floors[kept], costs[kept])
        ranks[kept] = ranks[:, kept] = np.where(nodes >= 0, renewed, np.inf)
        ranks[kept, kept] = ranks[gone] = ranks[:, gone] = np.inf
        is_measured[kept] = is_measured[:, kept] = False
    return found


def agglomerate(survey: Survey, leaves: np.ndarray) -> Tree:
    """The tree over these (rows,) leaves."""
    found, sizes = merges(survey, leaves), np.bincount(leaves)
    return Tree(
        np.array([merge.nodes for merge in found], int).reshape(-1, 2),
        np.array([_log_odds(merge.evidence, merge.floor) for merge in found], float),
        sizes,
        np.bincount(leaves, survey.neighbours.log_growth()) / sizes,
    )


def _log_odds(evidence: Evidence, floor: np.ndarray | float) -> np.ndarray:
    # Where the floor decides, the evidence still says which neighbour is the nearest.
    odds = evidence.log_odds()
    return np.maximum(odds, floor + 1e-3 * odds)


def _rank(evidence: Evidence, floor: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """The order of merges. Among likely borders, those of small or near clusters give way first.

    Every pair is ranked as if one side were twice the other. Otherwise a large group would take in
    its neighbours leaf by leaf, across any border. Components that tile a cluster may reach into
    the next, so they have no say in the order unless a warp has unrolled them.
    """
    odds = _log_odds(evidence._replace(imbalance=np.log(2), parted=0.0), floor)
    return np.where(odds > 0, odds * cost, odds)
