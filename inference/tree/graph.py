"""The rows' nearest neighbours, and over-clusterings by the communities of their graph."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

# The fewest and most neighbours that join a row to the graph. Fewer follow chance gaps, and more
# reach across small clusters.
MIN_DEGREE, MAX_DEGREE = 5, 12
# Subsamples and tests at larger scales look this far.
MAX_NEIGHBOURS = 4 * MAX_DEGREE
SUBSAMPLE = 0.6


class Neighbours(NamedTuple):
    """Each row's nearest others, nearest first: both are (rows, neighbours)."""

    distances: np.ndarray
    indices: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray) -> "Neighbours":
        """The neighbours among (rows, axes) points."""
        search = NearestNeighbors(n_neighbors=min(len(points) - 1, MAX_NEIGHBOURS)).fit(points)
        distances, indices = search.kneighbors()
        return cls(np.maximum(distances, 1e-12), indices)

    def log_spacing(self) -> np.ndarray:
        """The log of each row's distance to a near neighbour: (rows,)."""
        return np.log(self.distances[:, : MIN_DEGREE + 1][:, -1])

    def dimension(self) -> float:
        """Levina and Bickel's (2004) intrinsic dimension, from each row's nearest others."""
        logs = np.log(self.distances[:, : 2 * MIN_DEGREE])
        return max(1.0, 1 / max(float((logs[:, -1:] - logs).mean()), 1e-3))

    def log_growth(self) -> np.ndarray:
        """How fast each row's distances to its neighbours grow with their rank, on logs: (rows,).

        The inverse of its mean over some rows estimates their intrinsic dimension (Levina and
        Bickel, 2004). The nearest are left out, because their distances mostly measure noise.
        """
        logs = np.log(self.distances)
        start = logs.shape[1] // 4
        ranks = np.log(np.arange(1, logs.shape[1] + 1))
        return (logs[:, -1] - logs[:, start]) / max(ranks[-1] - ranks[start], 1e-9)


def communities(neighbours: Neighbours, rng: np.random.Generator) -> np.ndarray:
    """Louvain's communities of a subsample, spread to the other rows by their neighbours' vote."""
    from sknetwork.clustering import Louvain  # a tenth of a second that saved models do not need

    rows = len(neighbours.indices)
    degree = int(np.clip(rows // 15, MIN_DEGREE, MAX_DEGREE))
    kept, near = rng.permutation(rows) < SUBSAMPLE * rows, neighbours.indices[:, : 4 * degree]
    ranks = kept[near].cumsum(1)
    own, at = np.nonzero(kept[near] & (ranks <= degree))
    links = sparse.csr_matrix((1 / (1 + ranks[own, at]), (own, near[own, at])), (rows, rows))
    links = links[:, kept]
    inner = links[kept]
    louvain = Louvain(2 ** rng.uniform(-1, 1), "newman", return_probs=False, return_aggregate=False)
    found = louvain.fit_predict(inner + inner.T)
    labels = (links @ np.eye(found.max() + 1, dtype=np.float32)[found]).argmax(1)
    labels[kept] = found
    return labels
