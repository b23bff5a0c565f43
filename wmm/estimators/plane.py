"""The two-dimensional map of an embedding."""

import numpy as np
from scipy.linalg import eigh

from wmm.inference.summaries.partitions import centres_of


def best_plane(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The (latent, 2) projection that best shows the clusters: Fisher's, filled in by variance."""
    latent = points.shape[1]
    if latent <= 2:
        return np.eye(latent, 2)
    total, within = np.cov(points.T), np.cov((points - centres_of(points, labels)[labels]).T)
    ridge = 0.01 * np.trace(within) / latent + 1e-12
    shown = total - within + 0.01 * total @ total / np.trace(total)
    return eigh(shown, within + ridge * np.eye(latent))[1][:, :-3:-1]
