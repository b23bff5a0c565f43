"""Joining components between which the rows show no valley.

A flat-topped, skewed or heavy-tailed cluster takes several Gaussians, warped or not. So a *cluster*
is a set of components, joined wherever the rows are about as dense on their border as beside it.
The rows are asked, and not the fitted density, which ripples wherever Gaussians tile a flat top.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from sklearn.neighbors import NearestNeighbors

from wmm.inference import labelled
from wmm.inference.layout import principal_components
from wmm.inference.partitions import by_size, centres_of, evenly, least_size
from wmm.models.arrays import Array

NEIGHBOURS = 10
MOST_ROWS = 1024
MOST_COLUMNS = 40
PATCHES, PATCH_SIZES = 8, (15, 40)  # places along a border, and rows a side at each
LEAST_LEVEL = 0.5  # of the density on the border, over that on the lower side
GAUSSIAN_LEVEL, GAUSSIAN_ROWS, GAUSSIAN_SKEW, GAUSSIAN_KURTOSIS = 0.85, 80, 0.15, 2.5
MOST_CONTRAST = 2.5  # between the two sides' spacings
FRINGE_SHARE, FRINGE_CONTRAST = 0.2, 1.25


@dataclass(frozen=True)
class Landscape:
    """The neighbour graph of a table's first `MOST_ROWS` rows."""

    table: np.ndarray
    edges: np.ndarray  # (2, edges), shortest first
    close: np.ndarray  # (edges,): whether the edge is short for both of its ends
    spacing: np.ndarray  # (rows,): the distance to a near neighbour
    dimension: float  # Levina and Bickel's estimate, from how distances to neighbours grow
    classes: np.ndarray | None  # (rows,): known labels, across which nothing is joined

    @classmethod
    def of(cls, table: np.ndarray, classes: np.ndarray | None = None) -> Self:
        """Build the graph. The rows must be in random order."""
        table, classes = table[:MOST_ROWS], None if classes is None else classes[:MOST_ROWS]
        if table.shape[1] > MOST_COLUMNS:
            table = principal_components(table, MOST_COLUMNS)
        count = max(2, min(NEIGHBOURS, len(table) // 8))
        lengths, ends = NearestNeighbors(n_neighbors=count).fit(table).kneighbors()
        apart = lengths > 0
        growth = np.log(np.broadcast_to(lengths[:, -1:], lengths.shape)[apart] / lengths[apart])
        lengths = np.maximum(lengths, 0.01 * lengths.mean() + 1e-12)
        edges = np.stack([np.arange(len(table)).repeat(count), ends.ravel()])
        close = lengths.ravel() <= 1.5 * lengths[edges, -1].min(0)
        order = np.argsort(lengths.ravel(), kind="stable")
        dimension = max(apart.sum(), 1) / max(growth.sum(), 1e-3)
        return cls(table, edges[:, order], close[order], lengths[:, count // 3], dimension, classes)

    def join(self, labels: np.ndarray, latent: Array | None = None) -> np.ndarray:
        """The clusters that the components `labels` form, numbered by size.

        Under a warp, valleys are sought among the `latent` points, where clusters lie straight.
        """
        if latent is not None:
            points = _whitened(np.asarray(latent)[: len(self.table)], labels[: len(self.table)])
            return replace(self, table=points).join(labels)
        groups, owner = labels[: len(self.table)].copy(), np.arange(labels.max() + 1)
        sizes, least = np.bincount(labels), least_size(len(labels))
        known: dict[tuple[int, int], float] = {}

        def evenness(pair: tuple[int, int]) -> float:
            has_strays = min(sizes[owner == group].sum() for group in pair) < least
            return self._evenness(groups == pair[0], groups == pair[1], has_strays)

        while True:
            known = {
                pair: known[pair] if pair in known else evenness(pair)
                for pair in self.borders(groups)
            }
            if max(known.values(), default=0) < 1:
                return by_size(owner[labels])
            kept, gone = max(known, key=known.__getitem__)
            groups[groups == gone], owner[owner == gone] = kept, kept
            known = {pair: value for pair, value in known.items() if kept not in pair}

    def borders(self, groups: np.ndarray) -> list[tuple[int, int]]:
        """The pairs of groups that share an edge, from the longest border to the shortest."""
        ends, size = groups[self.edges], int(groups.max()) + 1
        across = np.bincount(ends.min(0) * size + ends.max(0), ends[0] != ends[1])
        order = np.argsort(-across, kind="stable")[: np.count_nonzero(across)]
        return [divmod(int(cell), size) for cell in order]

    def _evenness(self, one: np.ndarray, other: np.ndarray, has_strays: bool) -> float:
        """At least one if the two sets of rows are one cluster; the higher, the more surely."""
        if self.classes is not None and labelled.differ(self.classes[one], self.classes[other]):
            return 0.0
        tail, head = self.edges
        crossing = (one[tail] & other[head]) | (other[tail] & one[head])
        small, large = sorted([one, other], key=np.count_nonzero)
        contrast = np.median(self.spacing[small]) / np.median(self.spacing[large])
        # Strays and a thin fringe go last, and to the side that they touch most.
        attached = 1 + 1e-3 * crossing.sum() / (NEIGHBOURS * small.sum())
        if has_strays:
            return attached
        if not (crossing & self.close).any():
            return 0.0
        if small.sum() < min(NEIGHBOURS, FRINGE_SHARE * large.sum()):
            return attached
        whole = _profile(self.table[small], self.table[large])
        if small.sum() < FRINGE_SHARE * large.sum() and contrast > FRINGE_CONTRAST:
            return attached if whole.level > 0.5 * LEAST_LEVEL else 0.0
        # Two Gaussians may overlap further, if their outer flanks lack a flat top's sharp edges.
        gaussian = small.sum() >= GAUSSIAN_ROWS and whole.gaussian
        evenness = whole.level / (GAUSSIAN_LEVEL if gaussian else LEAST_LEVEL)
        if evenness < 1 or max(contrast, 1 / contrast) > MOST_CONTRAST:
            return 0.0
        # A winding valley does not show along one direction, but does in patches along the border.
        border = self.edges[:, crossing & self.close]
        centres = self.table[border[:, evenly(border.shape[1], PATCHES)]].mean(0)
        sides = [self.table[side] for side in (small, large)]
        nearest = [[s[np.argsort(((s - at) ** 2).sum(1))] for s in sides] for at in centres]
        levels = [np.mean([_profile(a[:n], b[:n]).level for a, b in nearest]) for n in PATCH_SIZES]
        return float(np.min([whole.level, *levels]) / LEAST_LEVEL)


def _whitened(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """`points` in units of their spread within components, since latent axes have no scale."""
    within = points - centres_of(points, labels)[labels]
    values, axes = np.linalg.eigh(within.T @ within)
    return points @ axes / np.sqrt(values + 1e-9 * values[-1] + 1e-300) * len(points) ** 0.5


class _Profile(NamedTuple):
    """Two sets of rows, seen along Fisher's discriminant."""

    level: float  # the least density between them, over the lower of their peaks
    gaussian: bool  # whether they are neither skewed towards each other nor flat-topped


def _profile(first: np.ndarray, second: np.ndarray) -> _Profile:
    means = first.mean(0), second.mean(0)
    centred = np.vstack([first - means[0], second - means[1]])
    scatter = centred.T @ centred
    # Shrinkage keeps the discriminant from finding a gap by chance among many columns.
    scatter += np.eye(len(scatter)) * (np.trace(scatter) / len(centred) + 1e-12)
    direction = np.linalg.solve(scatter, means[1] - means[0])
    left, right = np.split(centred @ direction, [len(first)])
    spreads = np.sqrt([left @ left / len(left), right @ right / len(right)]) + 1e-12
    gap = (means[1] - means[0]) @ direction
    # Few rows need a wider kernel, or chance alone would dig a valley.
    width = spreads.min() * max(0.5, 1.6 * min(len(left), len(right)) ** -0.3)
    offsets = np.linspace(0, gap, 13)[:, None] - np.concatenate([left, right + gap])
    density = np.exp(-0.5 * (offsets / width) ** 2).sum(1) + 1e-300
    peaks = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
    left, right = left / spreads[0], right / spreads[1]
    skew, kurtosis = ((left**3).mean() - (right**3).mean()) / 2, np.mean(np.r_[left, right] ** 4)
    return _Profile(
        (density / peaks).min(), abs(skew) < GAUSSIAN_SKEW and kurtosis > GAUSSIAN_KURTOSIS
    )
