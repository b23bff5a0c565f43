"""The evidence for a border between two groups of rows."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from wmm.inference.tree.graph import MAX_NEIGHBOURS, Neighbours
from wmm.inference.tree.outlines import Outline

Array = np.ndarray | float

DEGREES = MAX_NEIGHBOURS >> np.arange(4)  # the scales at which a bottleneck is sought
WINDOWS = np.array([1 / 8, 1 / 4, 1 / 2])  # in which rows are counted, between two groups' medians
DIFFUSION_STEPS = 20
MIN_STRADDLE = 0.05  # less than this is chance: a row or two on the wrong side of a border


class Evidence(NamedTuple):
    """What speaks for a border."""

    communities: Array  # the log of their straddle
    mixtures: Array  # the same
    bottleneck: Array
    valley: Array
    # The log of the two groups' intrinsic dimension. Chance leaves gaps that pass for borders along
    # a curve, and hardly any in a cloud of many dimensions.
    dimension: Array
    contrast: Array  # the log ratio of the spacing of their rows
    imbalance: Array  # the log ratio of their sizes; chance cuts off a corner sooner than a half
    rows: Array  # the log of the table's, which counts the places where chance can make a border
    parted: Array  # how far the posterior keeps the groups apart; zero before it is sampled
    # From −1, if a warp of one or two dimensions always joins them, to 1 if it never does.
    warp: Array
    outline: Outline = Outline()  # measured only once the two groups have been chosen to merge

    def terms(self) -> dict[str, Array]:
        """The log odds are the product of these with `WEIGHTS`."""
        own = self._asdict() | self.outline._asdict()
        return {name: own[name] for name in WEIGHTS if name in own} | {
            "constant": 1.0,
            # Mixtures part a curve wherever it bends, so they count for more in a cloud.
            "mixtures in a cloud": self.mixtures * self.dimension,
            # A tail is sparser than its cluster too, so contrast counts only across a bottleneck.
            "contrast at a bottleneck": self.bottleneck * self.contrast,
            "log valley": np.log1p(self.valley),
            # Components tile a flat top, so the posterior's word counts for less across one.
            "parted, by kurtosis": self.parted * self.outline.kurtosis,
            # Where the groups lie well apart, it only repeats what the other terms have said.
            "parted, by separation": self.parted * self.outline.separation,
            # A warp follows a curve through its chance gaps, and cannot follow many dimensions.
            "warp along a curve": self.warp * np.exp(-2 * self.dimension),
        }

    def log_odds(self) -> np.ndarray:
        """That the two groups are different clusters."""
        return np.asarray(sum(WEIGHTS[name] * term for name, term in self.terms().items()))


# By maximum likelihood on tables with known classes: `python -m experiments.borders`.
WEIGHTS = {
    "constant": -6.79,
    "communities": -2.1,
    "mixtures": -0.82,
    "mixtures in a cloud": -2.32,
    "bottleneck": 0.67,
    "contrast at a bottleneck": 1.87,
    "log valley": 2.8,
    "dimension": 1.57,
    "imbalance": -1.44,
    "rows": -0.6,
    "kurtosis": 5.31,
    "bend": -5.52,
    "separation": 2.92,
    # A quick fit has no posterior, so these four were set by hand on 40 sampled fits: tables of
    # the tuning half, fresh ones, and iris, wine and pinwheel.
    "parted": 3.8,
    "parted, by kurtosis": 5.0,
    "parted, by separation": -6.0,
    "warp along a curve": 10.0,
}


class Straddles:
    """How evenly single components of the resampled fits lie across each pair of groups.

    A component that holds rows of both groups scores the lesser share that it holds of either,
    where half of the component counts as a full share. A border placed at random inside the
    components scores about a half, and one that all of them respect scores zero.
    """

    def __init__(self, runs: np.ndarray, groups: np.ndarray) -> None:
        """For the (runs, rows) labels of the fits, and each row's group."""
        edges = np.append(0, np.cumsum(runs.max(1) + 1))
        cells = groups * edges[-1] + runs + edges[:-1, None]
        shape = groups.max() + 1, edges[-1]
        self.counts = np.bincount(cells.ravel(), minlength=np.prod(shape)).reshape(shape)
        self.sizes = np.bincount(groups)
        self.halves = np.maximum(self.counts.sum(0) / 2, 0.5)
        self.filled = self.counts / np.minimum(self.sizes[:, None], self.halves)
        self.owners = np.repeat(np.eye(len(runs)), np.diff(edges), axis=0)

    def of(self, group: int) -> np.ndarray:
        """The straddle of `group` with every group, in each run: (groups, runs)."""
        held = np.flatnonzero(self.counts[group])
        weights = np.minimum(self.counts[group, held], self.counts[:, held])
        evenness = np.minimum(np.minimum(self.filled[group, held], 1), self.filled[:, held])
        owners = self.owners[held]
        return (weights * evenness) @ owners / np.maximum(weights @ owners, 1)

    def merge(self, kept: int, gone: int) -> None:
        """Add the rows of the group `gone` to `kept`."""
        self.counts[kept] += self.counts[gone]
        self.sizes[kept] += self.sizes[gone]
        self.filled[kept] = self.counts[kept] / np.minimum(self.sizes[kept], self.halves)


def full_bottleneck(sizes: np.ndarray) -> np.ndarray:
    """`bottleneck` where no edge joins the sides, of which the smaller has one of these sizes."""
    return np.sqrt(np.minimum(sizes, MAX_NEIGHBOURS) / 4)


def bottleneck(neighbours: Neighbours, first: np.ndarray, second: np.ndarray) -> float:
    """How much narrower the neighbour graph is between two sets of rows than inside either.

    Diffusion from the border orders the rows by their depth, and each depth cuts some edges.
    Divided by the degree, that is about a count of the rows on the cut, whose square root has a
    steady variance. The result is the border's shortfall from the widest cut of the narrower
    side, on that scale. It is near zero along a band, however that bends, and across one hump.
    """
    rows, split = np.append(first, second), len(first)
    places = np.full(len(neighbours.indices), -1)
    places[rows] = np.arange(len(rows))
    near = places[neighbours.indices[rows]]
    own, rank = np.nonzero(near >= 0)
    other, is_second = near[own, rank], np.arange(len(rows)) >= split

    starts = np.searchsorted(own, np.arange(len(rows) + 1))
    links = sparse.csr_matrix((1 / (rank + 2.0) ** 2, other, starts), (len(rows),) * 2)
    back, heat = links.T, np.where(is_second, 1.0, -1.0)
    totals = links @ np.abs(heat) + back @ np.abs(heat) + 1e-12
    for _ in range(DIFFUSION_STEPS):
        heat = (links @ heat + back @ heat) / totals
    arrived = 1 - np.where(is_second, heat, -heat) - 1e-9
    order = np.lexsort([np.where(is_second, -arrived, arrived), is_second])
    depth = np.argsort(order)
    low, high = np.minimum(depth[own], depth[other]), np.maximum(depth[own], depth[other])
    reached, best = arrived[order] > 0, 0.0
    for degree in DEGREES:
        used = rank < degree
        opened, closed = (np.bincount(ends[used], minlength=len(rows)) for ends in (low, high))
        widths = np.sqrt((opened - closed).cumsum() / degree)
        inside = np.where(reached, widths, 0)
        best = max(best, min(inside[:split].max(), inside[split - 1 :].max()) - widths[split - 1])
    return best


def valley(first: np.ndarray, second: np.ndarray) -> float:
    """How far the count of two sets of points dips between them, along Fisher's discriminant.

    Overlapping humps show this sooner than a bottleneck. Like that, it is a difference between
    the roots of counts. Each point is projected as if it had no say in the direction, since among
    many axes some direction parts any two sets.
    """
    sizes, means = np.array([len(first), len(second)]), np.array([first.mean(0), second.mean(0)])
    side = np.repeat([0, 1], sizes)
    offsets = np.vstack([first - means[0], second - means[1]])
    scatter = offsets.T @ offsets
    ridge = np.trace(scatter) / len(side) + 1e-9
    inverse = np.linalg.inv(scatter + ridge * np.eye(len(scatter)))
    direction, leverage = inverse @ (means[1] - means[0]), ((offsets @ inverse) * offsets).sum(1)
    own_pull = (2 * side - 1) * leverage / np.maximum(sizes - 1, 1)[side]
    along = (means @ direction)[side] + (offsets @ direction - own_pull) / (1 - leverage).clip(0.2)

    low, high = np.median(along[: len(first)]), np.median(along[len(first) :])
    if high <= low:
        return 0.0
    along, grid = np.sort((along - low) / (high - low)), np.linspace(-0.5, 1.5, 65)
    ends = np.searchsorted(along, grid + np.multiply.outer([-0.5, 0.5], WINDOWS)[..., None])
    roots = np.sqrt(ends[1] - ends[0] + 3 / 8)
    left, right = (np.maximum.accumulate(each, 1) for each in (roots, roots[:, ::-1]))
    return float((np.minimum(left, right[:, ::-1]) - roots)[:, (grid >= 0) & (grid <= 1)].max())
