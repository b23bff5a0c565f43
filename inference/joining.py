"""Joining groups of rows between which there is no valley, the most even border first."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from wmm.inference.modes import labelled
from wmm.inference.summaries.partitions import evenly

# A level is the density on a border, over that on its lower side.
LEAST_LEVEL, GAUSSIAN_LEVEL, FRINGE_LEVEL = 0.5, 0.85, 0.4
# Chance digs shallower valleys among evenly spaced rows, as on a grid, so a lesser dip counts.
IRREGULARITIES, PATCH_LEVELS = (0.4, 0.7), (0.65, LEAST_LEVEL)
PATCHES, PATCH_SIZES = 8, (15, 40)  # places along a border, and rows a side at each
GAUSSIAN_ROWS, GAUSSIAN_SKEW, GAUSSIAN_KURTOSIS = 80, 0.2, 2.5
MOST_CONTRAST = 2.5  # between the two sides' spacings
HOSTS = 5  # rows of a group, by which its distance from a stray is measured
SMALL = 0.35  # a group's rows, as a share of its neighbour's
FRINGE_CONTRAST, FEW = 1.2, 10  # a small group is a fringe if it is this sparse, or this few


class Joining:
    """One run of the greedy joining.

    Parameters
    ----------
    points : (rows, columns)
        Where the valleys are sought.
    groups : (rows,)
        Each row's group; those of −1 take no part.
    edges : (2, edges)
        The pairs of rows that touch.
    spacing : (rows,)
        Each row's distance to a near neighbour.
    classes : (rows,)
        Known labels, across which nothing is joined.
    irregularity
        One if the rows are spaced as by chance, and less if they keep apart.
    """

    def __init__(
        self,
        points: np.ndarray,
        groups: np.ndarray,
        edges: np.ndarray,
        spacing: np.ndarray,
        classes: np.ndarray | None,
        irregularity: float,
    ) -> None:
        self.points, self.groups, self.spacing, self.classes = points, groups, spacing, classes
        self.patch_level = np.interp(irregularity, IRREGULARITIES, PATCH_LEVELS)
        ends = groups[edges]
        self.border = edges[:, (ends[0] != ends[1]) & (ends.min(0) >= 0)]
        self.members: dict[int, np.ndarray] = {}
        self.sparseness: dict[int, float] = {}
        for group in np.unique(groups[self.border]).tolist():
            self._survey(group)

    def run(self, count: int) -> np.ndarray:
        """The group that each of `count` ends in."""
        owner, evenness = np.arange(count), {pair: self._across(*pair) for pair in self._pairs()}
        examined: set[tuple[int, int]] = set()
        while evenness and evenness[pair := max(evenness, key=evenness.__getitem__)] >= 1:
            # The patches cost most and can only lower the evenness, so they wait until it matters.
            if pair not in examined and not self._is_fringe(*pair):
                examined.add(pair)
                evenness[pair] = min(evenness[pair], self._in_patches(*pair))
                continue
            kept, gone = pair
            self.groups[self.members[gone]], owner[owner == gone] = kept, kept
            self._survey(kept)
            examined = {other for other in examined if kept not in other}
            evenness = {
                other: self._across(*other) if kept in other else evenness[other]
                for other in self._pairs()
            }
        return owner

    def _survey(self, group: int) -> None:
        rows = self.members[group] = np.flatnonzero(self.groups == group)
        self.sparseness[group] = np.sort(self.spacing[rows])[len(rows) // 2]

    def _pairs(self) -> list[tuple[int, int]]:
        """The groups that touch, the one of lower number first."""
        ends, size = self.groups[self.border], self.groups.max().item() + 1
        cells = np.unique((ends.min(0) * size + ends.max(0))[ends[0] != ends[1]])
        return [divmod(cell, size) for cell in cells.tolist()]

    def _shared(self, one: int, other: int) -> np.ndarray:
        ends = self.groups[self.border]
        return self.border[:, (ends.min(0) == one) & (ends.max(0) == other)]

    def _by_size(self, one: int, other: int) -> list[int]:
        return sorted([one, other], key=lambda group: len(self.members[group]))

    def _home(self, group: int) -> int:
        """The only group that a small one may join: that to which most of its rows are nearest."""
        others = (self.groups >= 0) & (self.groups != group)
        hosts = self.points[others], self.groups[others], self.spacing[others]
        return int(np.bincount(nearest_group(self.points[self.members[group]], *hosts)).argmax())

    def _is_fringe(self, one: int, other: int) -> bool:
        small, large = self._by_size(one, other)
        rows = len(self.members[small])
        is_thin = self.sparseness[small] > FRINGE_CONTRAST * self.sparseness[large]
        return rows < SMALL * len(self.members[large]) and (rows < FEW or is_thin)

    def _across(self, one: int, other: int) -> float:
        """At least one if two groups may be one cluster; the higher, the more surely."""
        first, second = self.members[one], self.members[other]
        if self.classes is not None and labelled.differ(self.classes[first], self.classes[second]):
            return 0.0
        small, large = self._by_size(one, other)
        fewest = len(self.members[small])
        if fewest < SMALL * len(self.members[large]) and self._home(small) != large:
            return 0.0
        whole = _profile(self.points[first], self.points[second])
        if self._is_fringe(one, other):
            # A fringe goes last.
            return float(fewest < FEW or whole.level > FRINGE_LEVEL)
        dense, sparse = sorted([self.sparseness[one], self.sparseness[other]])
        # Two Gaussians may overlap further, if their outer flanks lack a flat top's sharp edges.
        least = GAUSSIAN_LEVEL if fewest >= GAUSSIAN_ROWS and whole.gaussian else LEAST_LEVEL
        if whole.level < least or sparse > MOST_CONTRAST * dense:
            return 0.0
        return float(whole.level / LEAST_LEVEL)

    def _in_patches(self, one: int, other: int) -> float:
        """A winding valley does not show along one direction, but does in patches along it."""
        border = self._shared(one, other)
        centres = self.points[border[:, evenly(border.shape[1], PATCHES)]].mean(0)
        sides = (self.points[self.members[group]] for group in (one, other))
        first, second = (s[cdist(centres, s).argsort(1)[:, : max(PATCH_SIZES)]] for s in sides)
        levels = [_profile(first[:, :size], second[:, :size]).level.mean() for size in PATCH_SIZES]
        return float(min(levels) / self.patch_level)


def nearest_group(
    points: np.ndarray, rows: np.ndarray, groups: np.ndarray, spacing: np.ndarray
) -> np.ndarray:
    """The group whose nearest few `rows` are closest to each point.

    Distances are in those rows' own `spacing`, since a sparse cluster reaches far. Among many
    columns, the one nearest row is largely a matter of chance.
    """
    distances, names = cdist(points, rows) / spacing, np.unique(groups)
    means = [np.sort(distances[:, groups == name])[:, :HOSTS].mean(1) for name in names]
    return names[np.argmin(means, axis=0)]


class _Profile(NamedTuple):
    """Two sets of rows, seen along Fisher's discriminant."""

    level: np.ndarray  # the least density between them, over the lower of their peaks
    gaussian: np.ndarray  # whether they are neither skewed towards each other nor flat-topped


def _profile(first: np.ndarray, second: np.ndarray) -> _Profile:
    """For two sets of (..., rows, columns)."""
    means = first.mean(-2, keepdims=True), second.mean(-2, keepdims=True)
    centred, apart = np.concatenate([first - means[0], second - means[1]], -2), means[1] - means[0]
    scatter, (rows, columns), split = centred.mT @ centred, centred.shape[-2:], first.shape[-2]
    # Shrinkage keeps the discriminant from finding a gap by chance among many columns.
    scatter += np.eye(columns) * ((centred**2).sum((-2, -1), keepdims=True) / rows + 1e-12)
    direction = np.linalg.solve(scatter, apart.mT)
    along, gap = (centred @ direction).mT, apart @ direction
    left, right = along[..., :split], along[..., split:]
    spreads = [np.sqrt(side @ side.mT / side.shape[-1]) + 1e-12 for side in (left, right)]
    # Few rows need a wider kernel, or chance alone would dig a valley.
    width = np.minimum(*spreads) * max(0.5, 1.6 * min(split, rows - split) ** -0.3)
    offsets = (
        np.linspace(0, 1, 13)[:, None] * gap - np.concatenate([left, right + gap], -1)
    ) / width
    density = np.exp(-0.5 * offsets * offsets).sum(-1) + 1e-300
    from_right = np.maximum.accumulate(density[..., ::-1], -1)[..., ::-1]
    peaks = np.minimum(np.maximum.accumulate(density, -1), from_right)
    left, right = left / spreads[0], -right / spreads[1]
    both = np.concatenate([left, right], -1)
    squares = both * both
    skew, kurtosis = (squares * both).mean((-2, -1)), (squares * squares).mean((-2, -1))
    gaussian = (np.abs(skew) < GAUSSIAN_SKEW) & (kurtosis > GAUSSIAN_KURTOSIS)
    return _Profile((density / peaks).min(-1), gaussian)
