"""Which leaves rows are in, in a form small enough to keep for every training row."""

from typing import NamedTuple

import numpy as np

from wmm.inference.tree.levels import Tree

KEPT_LEAVES = 5


class Memberships(NamedTuple):
    """Each row's likeliest leaves. What their weights leave over is shared out by leaves' sizes."""

    leaves: np.ndarray  # (rows, kept), likeliest first
    weights: np.ndarray  # (rows, kept)
    outlier: np.ndarray  # (rows,): the probability of being in no cluster

    @classmethod
    def of(cls, probabilities: np.ndarray, outlier: np.ndarray) -> "Memberships":
        """From (rows, leaves) probabilities.

        The kept ones are lowered by the next, so that nothing jumps where two change places.
        """
        order = np.argsort(-probabilities, axis=1)[:, : KEPT_LEAVES + 1]
        ranked = np.take_along_axis(probabilities, order, 1)
        weights = ranked[:, :KEPT_LEAVES] - ranked[:, KEPT_LEAVES:].sum(1, keepdims=True)
        return cls(order[:, :KEPT_LEAVES].astype(np.int16), weights, outlier)

    def times(self, tree: Tree, matrix: np.ndarray) -> np.ndarray:
        """The (rows, leaves) probabilities times a (leaves, n) matrix.

        An outlier keeps half of its weight where it is nearest, and tosses coins with the rest.
        """
        left_over = np.maximum(1 - self.weights.sum(1), 0)
        product = np.outer(left_over, tree.sizes @ matrix / tree.sizes.sum())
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
