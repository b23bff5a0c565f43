"""Finding blocks of columns whose noise is correlated."""

import numpy as np
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.spatial.distance import squareform


def find_groups(covariance: np.ndarray, rows: int) -> np.ndarray:
    """The block of each column, given the noise's full covariance as estimated from `rows` rows.

    Columns are joined by their mean absolute correlation, and the joining stops where BIC is least.
    """
    if len(covariance) == 1:
        return np.zeros(1, int)
    deviations = np.sqrt(np.diag(covariance))
    correlation = covariance / np.outer(deviations, deviations)
    distances = squareform(np.maximum(1 - np.abs(correlation), 0), checks=False)

    def criterion(groups: np.ndarray) -> float:
        pairs = groups[:, None] == groups
        return rows * np.linalg.slogdet(correlation * pairs)[1] + pairs.sum() / 2 * np.log(rows)

    return min(cut_tree(linkage(distances, "average")).T, key=criterion)
