"""The leaves of the tree: groups of rows that most of the resampled fits keep together."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from sklearn.metrics import pairwise_distances_argmin

from wmm.inference.summaries.partitions import least_size
from wmm.inference.tree.gaussians import indicators, k_means

MAX_CONSENSUS = 120  # leaves, before any are halved
MAX_LINKED_ROWS = 1200  # whose co-association matrix is built
SPARE_LEVELS = 12


def consensus(runs: np.ndarray) -> np.ndarray:
    """Average linkage on how often the (runs, rows) labels agree (Fred and Jain, 2005)."""
    members = np.vstack([indicators(run).astype(np.float32) for run in runs]).T
    first = members[:MAX_LINKED_ROWS]
    links = linkage(squareform(1 - first @ first.T / len(runs), checks=False), "average")
    labels = fcluster(links, 0.5, "distance")
    if labels.max() > MAX_CONSENSUS:
        labels = fcluster(links, MAX_CONSENSUS, "maxclust")
    groups = indicators(labels).astype(np.float32)
    return (members @ (groups @ first / groups.sum(1, keepdims=True)).T).argmax(1)


def refined(labels: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The groups that both partitions keep together, numbered from zero."""
    return np.unique(labels * (others.max() + 2) + others + 1, return_inverse=True)[1]


def without_outliers(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Give the rows of any group too small for a cluster to the nearest row's group."""
    is_large = np.bincount(labels)[labels] >= least_size(len(labels))
    if not is_large.any():
        return np.zeros_like(labels)
    return np.unique(spread(points, labels, is_large), return_inverse=True)[1]


def halved(
    points: np.ndarray, leaves: np.ndarray, wanted: int, rng: np.random.Generator
) -> np.ndarray:
    """Halve the largest leaves, so that there are `wanted` and levels beyond any likely one."""
    leaves, count = leaves.copy(), leaves.max() + 1
    spare = min(count + SPARE_LEVELS, len(leaves) // (3 * least_size(len(leaves))))
    for new in range(count, max(wanted, spare)):
        rows = np.flatnonzero(leaves == np.bincount(leaves).argmax())
        halves = k_means(points[rows], 2, rng) > 0
        if min(halves.sum(), (~halves).sum()) < len(rows) / 4:
            # A few outlying rows would make a poor level, so the cut goes through the middle.
            own = points[rows] - points[rows].mean(0)
            along = own @ np.linalg.svd(own, full_matrices=False)[2][0]
            halves = np.argsort(np.argsort(along)) < len(rows) // 2
        leaves[rows[halves]] = new
    return leaves


def by_class(points: np.ndarray, leaves: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Part each leaf among the known classes in it, by each row's nearest labelled one."""
    guessed = classes.copy()
    for leaf in np.unique(leaves[classes >= 0]):
        rows = leaves == leaf
        guessed[rows] = spread(points[rows], classes[rows], classes[rows] >= 0)
    return refined(leaves, guessed)


def spread(points: np.ndarray, labels: np.ndarray, is_kept: np.ndarray) -> np.ndarray:
    """`labels`, in which each row but those that are kept takes the nearest kept row's."""
    labels = labels.copy()
    if not is_kept.all():
        nearest = pairwise_distances_argmin(points[~is_kept], points[is_kept])
        labels[~is_kept] = labels[is_kept][nearest]
    return labels
