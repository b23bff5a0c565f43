"""Rows that are scattered around the clusters, and would otherwise make clusters or bridges."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from wmm.inference.summaries.partitions import least_size
from wmm.inference.tree.graph import Neighbours
from wmm.inference.tree.islands import Islands

SPARSER = 2.5  # times the spacing of the table's upper quartile
MIN_EVENNESS = 0.7


def find_background(
    points: np.ndarray, neighbours: Neighbours, islands: Islands, rng: np.random.Generator
) -> np.ndarray:
    """Which rows are background: (rows,).

    The sparse rows are, unless they are a loose cluster or several. So they must lie around the
    other rows and not beside them, and be spread about as evenly as a Gaussian of their own shape.
    """
    spacing, nearest = neighbours.log_spacing(), np.log(neighbours.distances[:, 0])
    # A small island's rows reach far for their neighbours, but not for the nearest of them.
    sizes = np.bincount(islands.labels)[islands.labels]
    is_tight = ~is_sparse_for(np.bincount(islands.labels, nearest)[islands.labels] / sizes, nearest)
    is_remote_group = (islands.labels > 0) & (sizes < 3 * least_size(len(points))) & is_tight
    is_sparse = is_sparse_for(spacing, spacing) & ~is_remote_group
    if is_sparse.sum() < 2 * least_size(len(points)):
        return np.zeros(len(points), bool)
    centre = points[is_sparse].mean(0)
    sparse, dense = points[is_sparse] - centre, points[~is_sparse] - centre
    # Each axis is taken alone, since there may be fewer sparse rows than axes.
    is_around = np.mean((dense / (sparse.std(0) + 1e-12)) ** 2) < 1
    even = rng.standard_normal((len(sparse),) * 2) @ sparse / np.sqrt(len(sparse))
    is_even = _spacing(sparse) > MIN_EVENNESS * _spacing(even)
    return is_sparse & is_around & is_even


def is_sparse_for(log_distances: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Which of the distances are far above the `usual` ones."""
    return log_distances > np.quantile(usual, 0.75) + np.log(SPARSER)


def _spacing(points: np.ndarray) -> float:
    return float(np.median(NearestNeighbors(n_neighbors=1).fit(points).kneighbors()[0]))
