"""Known labels in the search. Classes are numbered from zero, with −1 where there is no label."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra, minimum_spanning_tree
from scipy.spatial.distance import pdist, squareform


def spread(table: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Each row's class, from the labelled row that dense regions lead it to soonest."""
    tree = minimum_spanning_tree(csr_array(squareform(pdist(table)) + 1e-9))
    # With a high power, a path is about as long as its widest gap.
    lengths = (tree / tree.max()).power(4)
    labelled = np.flatnonzero(classes >= 0)
    return classes[dijkstra(lengths, False, labelled, return_predecessors=True, min_only=True)[2]]


def parted(table: np.ndarray, classes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The partition `labels`, with each cluster that holds several classes divided among them."""
    parts = np.zeros(len(labels), int)
    for label in np.unique(labels):
        inside = labels == label
        if len(np.unique(classes[inside & (classes >= 0)])) > 1:
            parts[inside] = spread(table[inside], classes[inside])
    return np.unique(labels * (parts.max() + 1) + parts, return_inverse=True)[1]


def differ(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two sets of rows both have labels, and their commonest classes are not the same."""
    sides = [side[side >= 0] for side in (first, second)]
    return len({np.bincount(side).argmax() for side in sides if len(side)}) == 2
