"""Which leaves rows are in, in a form small enough to keep for every training row."""

from typing import NamedTuple

import numpy as np

from wmm.inference.tree.levels import Tree

KEPT_LEAVES = 5


class Memberships(NamedTuple):
    """Each row's likeliest leaves, and the clusters in which the rest of its probability lies.

    Within each of those, the rest is shared out by the leaves' sizes.
    """

    leaves: np.ndarray  # (rows, kept), likeliest first
    weights: np.ndarray  # (rows, kept)
    outlier: np.ndarray  # (rows,): the probability of being in no cluster
    rest: np.ndarray  # (rows, clusters): in proportion, at the level that has this many

    @classmethod
    def of(
        cls, probabilities: np.ndarray, outlier: np.ndarray, tree: Tree | None = None
    ) -> "Memberships":
        """From (rows, leaves) probabilities. Nothing is lost down to the `tree`'s likeliest level.

        The kept ones are lowered by the next, so that nothing jumps where two change places.
        """
        order = np.argsort(-probabilities, axis=1)[:, : KEPT_LEAVES + 1]
        ranked = np.take_along_axis(probabilities, order, 1)
        weights = ranked[:, :KEPT_LEAVES] - ranked[:, KEPT_LEAVES:].sum(1, keepdims=True)
        leaves, rest = order[:, :KEPT_LEAVES], probabilities.copy()
        np.put_along_axis(rest, leaves, ranked[:, :KEPT_LEAVES] - weights, 1)
        clusters = np.zeros(rest.shape[1], int) if tree is None else tree.cut(tree.likeliest())
        rest = rest @ np.eye(clusters.max() + 1)[clusters]
        return cls(leaves.astype(np.int16), weights, outlier, rest.astype(np.float32))

    def times(self, tree: Tree, matrix: np.ndarray) -> np.ndarray:
        """The (rows, leaves) probabilities times a (leaves, n) matrix.

        An outlier keeps half of its weight where it is nearest, and tosses coins with the rest.
        """
        members = np.eye(self.rest.shape[1])[:, tree.cut(self.rest.shape[1])] * tree.sizes
        product = self.rest @ (members @ matrix / members.sum(1, keepdims=True))
        # The rest was kept in single precision, and the whole must still sum to one.
        left_over = np.maximum(1 - self.weights.sum(1), 0)
        product *= (left_over / np.maximum(self.rest.sum(1, float), 1e-300))[:, None]
        for leaves, weights in zip(self.leaves.T, self.weights.T, strict=True):
            product += weights[:, None] * matrix[leaves]
        doubt = self.outlier[:, None] / 2
        product *= 1 - doubt
        product += doubt * (tree.indifference() @ matrix)
        return product

    def probabilities(self, tree: Tree, clusters: np.ndarray) -> np.ndarray:
        """P(cluster | row), with the doubt about borders, given each leaf's cluster."""
        shares = self.times(tree, tree.leakage() @ np.eye(clusters.max() + 1)[clusters])
        # Rounding could leave one just above one.
        return np.minimum(shares, 1, out=shares)

    def coclustering(self, tree: Tree) -> np.ndarray:
        """The belief that each two rows share a cluster, over all levels: (rows, rows)."""
        return self.times(tree, tree.together()) @ self.times(tree, np.eye(len(tree.sizes))).T
