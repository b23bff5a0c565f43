"""Joining components between which the rows show no valley.

A flat-topped, skewed or heavy-tailed cluster takes several Gaussians, warped or not. So a *cluster*
is a set of components, joined wherever the rows are about as dense on their border as beside it.
The rows are asked, and not the fitted density, which ripples wherever Gaussians tile a flat top.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.neighbors import NearestNeighbors

from wmm.inference.joining import Joining, nearest_group
from wmm.inference.modes.embeddings import principal_components
from wmm.inference.summaries.partitions import by_size, centres_of, least_size
from wmm.models.arrays import Array

NEIGHBOURS = 10
MOST_ROWS = 1024
MOST_COLUMNS = 40
SCATTERED = 1.6  # how much sparser a row must be than a neighbour to lean on it
LEANING, MOST_SCATTERED = 0.45, 0.25  # the shares of its edges, and of all rows, in a background


@dataclass(frozen=True)
class Landscape:
    """The neighbour graph of a table's first `MOST_ROWS` rows."""

    table: np.ndarray
    edges: np.ndarray  # (2, edges), shortest first
    close: np.ndarray  # (edges,): whether the edge is short for both of its ends
    spacing: np.ndarray  # (rows,): the distance to a near neighbour
    dimension: float  # Levina and Bickel's estimate, from how distances to neighbours grow
    irregularity: float  # one if the rows are spaced as by chance, and less if they keep apart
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
        graph = edges[:, order], close[order], lengths[:, count // 3]
        return cls(table, *graph, dimension, _irregularity(lengths), classes)

    def join(self, labels: np.ndarray, latent: Array | None = None) -> np.ndarray:
        """The clusters that the components `labels` form, numbered by size.

        Under a warp, valleys are sought among the `latent` points, where clusters lie straight.
        Strays go with their nearest neighbours, and join nothing.
        """
        strays, groups = self.strays(labels), labels[: len(self.table)]
        points = self.table
        if latent is not None:
            points = _in_units_of_components(np.asarray(latent)[: len(groups)], groups)
        loose = strays[groups]
        graph = self.edges[:, self.close], self.spacing, self.classes, self.irregularity
        owner = Joining(points, np.where(loose, -1, groups), *graph).run(len(strays))
        hosts = self.table[~loose], groups[~loose], self.spacing[~loose]
        found = owner[nearest_group(self.table[loose], *hosts)]
        votes = np.zeros((len(strays),) * 2)
        np.add.at(votes, (groups[loose], found), 1)
        clusters = np.where(votes.any(1), votes.argmax(1), owner)[labels]
        # The tail of one cluster stays whole, and a background is shared among many.
        shared = is_background(votes)[groups[loose]]
        clusters[np.flatnonzero(loose)[shared]] = found[shared]
        return by_size(clusters)

    def strays(self, labels: np.ndarray) -> np.ndarray:
        """Whether each component is too small for a cluster, or is scattered among denser ones."""
        sizes, (tail, head) = np.bincount(labels), self.edges
        groups = labels[: len(self.table)]
        leaning = (groups[tail] != groups[head]) & (
            self.spacing[tail] > SCATTERED * self.spacing[head]
        )
        leans, edges = (np.bincount(groups[tail], w, len(sizes)) for w in (leaning, None))
        scattered = (leans > LEANING * edges) & (sizes < MOST_SCATTERED * len(labels))
        strays = (sizes < least_size(len(labels))) | scattered
        strays[np.bincount(groups).argmax()] = False
        return strays

    def borders(self, groups: np.ndarray) -> list[tuple[int, int]]:
        """The pairs of groups that share an edge, from the longest border to the shortest."""
        ends, size = groups[self.edges], int(groups.max()) + 1
        across = np.bincount(ends.min(0) * size + ends.max(0), ends[0] != ends[1])
        order = np.argsort(-across, kind="stable")[: np.count_nonzero(across)]
        return [divmod(int(cell), size) for cell in order]


def is_background(shares: np.ndarray) -> np.ndarray:
    """Whether no one cluster takes most of each component's (components, clusters) strays."""
    return shares.max(-1) < 0.6 * shares.sum(-1)


def _irregularity(lengths: np.ndarray) -> float:
    """From (rows, neighbours) distances. By chance, E log(d_{j+1}/d_j) = 1 / (j · dimension)."""
    if lengths.shape[1] < NEIGHBOURS:
        return 1.0
    growth = np.diff(np.log(lengths)).mean(0) * np.arange(1, NEIGHBOURS)
    return float(growth[:2].mean() / max(growth[3:].mean(), 1e-9))


def _in_units_of_components(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """`points` in units of their spread within components, since latent axes have no scale."""
    within = points - centres_of(points, labels)[labels]
    values, axes = np.linalg.eigh(within.T @ within)
    return points @ axes / np.sqrt(values + 1e-9 * values[-1] + 1e-300) * len(points) ** 0.5
