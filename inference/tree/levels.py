"""A tree of clusters, and how much belief each of its levels has."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

IMPOSSIBLE = -1e3  # the log odds of a border that a limit on the clusters rules out
# A row whose border is surely false is as well off on either side of it. A third, and not a half,
# of its probability goes across, so that such a level can still label its rows.
MAX_LEAK = 1 / 3


class Border(NamedTuple):
    """The border that makes a level from the one above it."""

    n_clusters: int
    support: float
    first: np.ndarray  # the leaves on one side
    second: np.ndarray


class Tree(NamedTuple):
    """Nested groups of leaves. The level of k clusters undoes the last k − 1 merges."""

    merges: np.ndarray  # (leaves − 1, 2): nodes, numbered as in SciPy's linkage matrix
    log_odds: np.ndarray  # (leaves − 1,): that each merge joins different clusters
    sizes: np.ndarray  # (leaves,): in rows
    log_growth: np.ndarray  # (leaves,): the mean of `Neighbours.log_growth`

    def belief(self) -> np.ndarray:
        """P(k clusters) for k = 1, …, leaves: independent borders, given that they make a level."""
        return softmax(np.append(0, np.cumsum(self.log_odds[::-1])))

    def likeliest(self) -> int:
        """The default number of clusters."""
        return int(self.belief().argmax()) + 1

    def limited(self, max_clusters: int | None) -> "Tree":
        """The same tree, with no belief in more than `max_clusters`."""
        counts = np.arange(len(self.sizes), 1, -1)
        is_beyond = counts > (max_clusters or np.inf)
        return self._replace(log_odds=np.where(is_beyond, IMPOSSIBLE, self.log_odds))

    def supports(self) -> np.ndarray:
        """For each merge, the belief in the levels at which it is undone. They never fall."""
        return np.minimum(np.cumsum(self.belief()[::-1])[:-1], 1)

    def borders(self) -> Iterator[Border]:
        """From the finest to the coarsest."""
        nodes = [np.array([leaf]) for leaf in range(len(self.sizes))]
        for at, ((left, right), support) in enumerate(
            zip(self.merges, self.supports(), strict=True)
        ):
            yield Border(len(self.sizes) - at, float(support), nodes[left], nodes[right])
            nodes.append(np.append(nodes[left], nodes[right]))

    def cut(self, n_clusters: int) -> np.ndarray:
        """Each leaf's cluster at that level, numbered from zero: (leaves,)."""
        clusters = np.arange(len(self.sizes))
        for border in self.borders():
            if border.n_clusters > n_clusters:
                clusters[border.second] = clusters[border.first[0]]
        return np.unique(clusters, return_inverse=True)[1]

    def linkage(self) -> np.ndarray:
        """SciPy's matrix over the leaves, with the supports as heights."""
        # Equal heights would leave `fcluster` unable to give some levels.
        heights = self.supports() + 1e-9 * np.arange(1, len(self.sizes))
        counts = [len(border.first) + len(border.second) for border in self.borders()]
        return np.column_stack([self.merges, heights, counts])

    def together(self) -> np.ndarray:
        """The belief that each two leaves are in one cluster: (leaves, leaves)."""
        together = np.ones((len(self.sizes),) * 2)
        for _, support, first, second in self.borders():
            together[np.ix_(first, second)] = together[np.ix_(second, first)] = 1 - support
        return together

    def leakage(self) -> np.ndarray:
        """Where a row of each leaf belongs, given the doubt about borders: (leaves, leaves).

        At any level, a row then keeps 1 − `MAX_LEAK` × (1 − support) for its cluster's weakest
        border. Since this acts on leaves, the probabilities of nested clusters still add up.
        """
        shares, leaked = np.zeros((len(self.sizes),) * 2), np.zeros(len(self.sizes))
        for _, support, first, second in reversed(list(self.borders())):
            total = MAX_LEAK * (1 - support)
            for own, other in (first, second), (second, first):
                spread = self.sizes[other] / self.sizes[other].sum()
                shares[np.ix_(own, other)] = np.outer(total - leaked[own], spread)
                leaked[own] = total
        return shares + np.diag(1 - leaked)

    def indifference(self) -> np.ndarray:
        """The (leaves,) probabilities of a row that tosses a coin at every border."""
        shares = np.ones(len(self.sizes))
        for _, _, first, second in self.borders():
            shares[np.append(first, second)] /= 2
        return shares

    def dimensions(self, clusters: np.ndarray) -> np.ndarray:
        """The intrinsic dimension of each cluster, given each leaf's."""
        growth = np.bincount(clusters, self.sizes * self.log_growth)
        return np.bincount(clusters, self.sizes) / np.maximum(growth, 1e-9)
