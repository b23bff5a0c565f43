"""Groups that empty space surrounds, which may be too small or too thin for the resampled fits.

They end at the inconsistent edges of the minimum spanning tree (Zahn, 1971).
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.stats import mode

from wmm.inference.summaries.partitions import least_size
from wmm.inference.tree.graph import Neighbours

MIN_REMOTENESS = 3.0  # which the tail of one population seldom reaches


class Islands(NamedTuple):
    """Rows that are on no island have the label zero."""

    labels: np.ndarray  # (rows,): the smallest island that holds each row
    log_odds: np.ndarray  # (labels,): that each is a cluster of its own


def find_islands(neighbours: Neighbours) -> Islands:
    """The groups of single linkage whose gap to the rest is wide by three measures together.

    The gap is compared with the group's own longest edge, with the reach of the row across it, and
    with the table's usual reach. A row's reach is its distance to a third of its neighbours.
    """
    distances, indices = neighbours
    rows, width = indices.shape
    starts = np.arange(0, rows * width + 1, width)
    graph = sparse.csr_matrix((distances.ravel(), indices.ravel(), starts), (rows, rows))
    edges = minimum_spanning_tree(graph).tocoo()
    reach = distances[:, width // 3]
    usual, groups, longest = np.median(reach), DisjointSet(range(rows)), distances[:, 0].copy()
    labels, log_odds, fewest = np.zeros(rows, int), [-np.inf], least_size(rows)
    for at in np.argsort(edges.data):
        gap, ends = edges.data[at], (int(edges.row[at]), int(edges.col[at]))
        sizes = [groups.subset_size(end) for end in ends]
        for own, other, size, other_size in (*ends, *sizes), (*ends[::-1], *sizes[::-1]):
            # A gap to a few stragglers says nothing of where the group ends.
            if gap <= reach[other] or min(size, other_size) < fewest:
                continue
            # A few rows are often close by chance, so their tightness counts for less.
            tightness = min(gap / longest[groups[own]], 2) ** (min(size - 1, 8) / 3)
            remoteness = tightness * gap**2 / (reach[other] * usual)
            if remoteness > MIN_REMOTENESS:
                members = np.array(list(groups.subset(own)))
                labels[members[labels[members] == 0]] = len(log_odds)
                log_odds.append(0.5 + 2 * np.log(remoteness / MIN_REMOTENESS))
        groups.merge(*ends)
        longest[groups[ends[0]]] = gap
    return Islands(_with_stragglers(labels, indices), np.array(log_odds))


def _with_stragglers(labels: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Put each row that is on no island with the island, if any, that holds most of its nearest."""
    loose = np.flatnonzero(labels == 0)
    near = labels[indices[loose, : indices.shape[1] // 3 + 1]]
    labels[loose] = mode(near, axis=1).mode
    return labels
