"""Joining components between which the rows show no valley.

A flat-topped or skewed cluster takes several Gaussians, warped or not. So a *cluster* is a set of
components, joined wherever the rows are about as dense on their border as inside them.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from sklearn.neighbors import NearestNeighbors

from wmm.inference.layout import principal_components
from wmm.inference.partitions import by_size, least_size

NEIGHBOURS = 10
MOST_ROWS = 1200
MOST_COLUMNS = 40
LEAST_FLOW = 0.45  # across the border, as a share of that across the weaker side's middle
LEAST_LEVEL = 0.62  # density on the border, likewise, along the linear discriminant
MOST_CONTRAST = 2.0  # between the two sides' typical distances to their neighbours


@dataclass(frozen=True)
class Landscape:
    """The neighbour graph of a table's first `MOST_ROWS` rows."""

    table: np.ndarray
    edges: np.ndarray  # (2, edges)
    flow: np.ndarray  # (edges,): summed over a cut, proportional to the density along it
    reach: np.ndarray  # (rows,): the distance to the farthest neighbour
    paths: np.ndarray  # (rows, rows): distances along the graph

    @classmethod
    def of(cls, table: np.ndarray) -> Self:
        """Build the graph. The rows must be in random order."""
        table = table[:MOST_ROWS]
        if table.shape[1] > MOST_COLUMNS:
            table = principal_components(table, MOST_COLUMNS)
        count = max(1, min(NEIGHBOURS, len(table) // 8))
        lengths, ends = NearestNeighbors(n_neighbors=count).fit(table).kneighbors()
        reach = np.maximum(lengths[:, -1], 0.01 * lengths[:, -1].mean() + 1e-12)
        edges = np.stack([np.arange(len(table)).repeat(count), ends.ravel()])
        graph = csr_array((lengths.ravel() + 1e-12, edges), shape=(len(table),) * 2)
        paths = dijkstra(graph, directed=False).astype(np.float32)
        # An edge that is long for either of its ends crosses a gap, and carries nothing.
        flow = (lengths.ravel() <= 1.5 * reach[edges].min(0)) / reach[edges].max(0)
        return cls(table, edges, flow, reach, paths)

    def join(self, labels: np.ndarray) -> np.ndarray:
        """The clusters that the components `labels` form, numbered by size."""
        groups, known = labels[: len(self.table)].copy(), {}
        owner = np.arange(labels.max() + 1)
        while True:
            known = {
                pair: known.get(pair) or self.evenness(groups, *pair)
                for pair in self.borders(groups)
            }
            if not known or max(known.values()) < 1:
                return by_size(owner[labels])
            kept, gone = max(known, key=known.__getitem__)
            groups[groups == gone], owner[owner == gone] = kept, kept
            known = {pair: value for pair, value in known.items() if kept not in pair}

    def borders(self, groups: np.ndarray) -> list[tuple[int, int]]:
        """The pairs of groups that share an edge, from the most flow to the least."""
        ends, size = groups[self.edges], groups.max() + 1
        across = np.bincount(ends.min(0) * size + ends.max(0), self.flow * (ends[0] != ends[1]))
        order = np.argsort(-across, kind="stable")[: np.count_nonzero(across)]
        return [divmod(int(cell), size) for cell in order]

    def evenness(self, groups: np.ndarray, first: int, second: int) -> float:
        """At least one if the two groups are one cluster; the higher, the more surely."""
        flow, level, contrast, size = self.measures(groups, first, second)
        if size < least_size(len(groups)):
            return 1 + 1 / (1 + contrast)
        return min(flow / LEAST_FLOW, level / LEAST_LEVEL, MOST_CONTRAST / contrast) + 1e-9

    def measures(self, groups: np.ndarray, first: int, second: int) -> tuple[float, ...]:
        """The border's relative flow and level, the sides' contrast, and the smaller one's size."""
        sides = groups == first, groups == second
        middles = [self._across_middle(*sides), self._across_middle(*sides[::-1])]
        reaches = [np.median(self.reach[side]) for side in sides]
        return (
            self._across(*sides) / max(min(middles), 1e-12),
            _level(self.table[sides[0]], self.table[sides[1]]),
            max(reaches) / min(reaches),
            min(side.sum() for side in sides),
        )

    def _across(self, one: np.ndarray, other: np.ndarray) -> float:
        tail, head = self.edges
        return self.flow[(one[tail] & other[head]) | (other[tail] & one[head])].sum()

    def _across_middle(self, side: np.ndarray, other: np.ndarray) -> float:
        """The mean flow across three cuts through `side` that run parallel to its border."""
        depth = self.paths[other].min(0)
        ordered = np.sort(depth[side])
        cuts = ordered[(np.array([0.3, 0.5, 0.7]) * len(ordered)).astype(int)]
        return float(np.mean([self._across(side & (depth < c), side & (depth >= c)) for c in cuts]))


def _level(first: np.ndarray, second: np.ndarray) -> float:
    """Along Fisher's discriminant, the least density between the sides over the lower side's."""
    centred = np.vstack([first - first.mean(0), second - second.mean(0)])
    scatter = centred.T @ centred
    # Shrinkage keeps the discriminant from finding a gap by chance among many columns.
    scatter += np.eye(len(scatter)) * (np.trace(scatter) / len(centred) + 1e-12)
    direction = np.linalg.solve(scatter, second.mean(0) - first.mean(0))
    along = first @ direction, second @ direction
    width = 0.5 * min(along[0].std(), along[1].std()) + 1e-12
    grid = np.linspace(np.median(along[0]), np.median(along[1]), 13)
    density = np.exp(-0.5 * ((grid[:, None] - np.concatenate(along)) / width) ** 2).sum(1)
    return float(density.min() / max(min(density[0], density[-1]), 1e-300))
