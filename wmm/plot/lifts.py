"""From points of the map back to the latent points that they stand for."""

from typing import Any

import numpy as np
from scipy.stats import multivariate_normal


def projected(mean: np.ndarray, covariance: np.ndarray, projection: np.ndarray) -> Any:
    """A latent Gaussian as the map sees it, N(μP, PᵀΣP), as one of SciPy's distributions."""
    return multivariate_normal(mean @ projection, projection.T @ covariance @ projection)


def lift(covariance: np.ndarray, projection: np.ndarray) -> np.ndarray:
    """(PᵀΣP)⁻¹PᵀΣ, which takes an offset on the map to the latent offset expected under Σ."""
    return np.linalg.solve(projection.T @ covariance @ projection, projection.T @ covariance)


def lifted(points: np.ndarray, embedding: np.ndarray, projection: np.ndarray) -> np.ndarray:
    """The latent points that the `embedding`'s spread makes likeliest at points of its map."""
    covariance = np.atleast_2d(np.cov(embedding.T))
    # The ridge keeps the lift defined when the rows lie along one line.
    covariance += 1e-9 * (np.trace(covariance) or 1) * np.eye(len(covariance))
    centre = embedding.mean(0)
    return centre + (points - centre @ projection) @ lift(covariance, projection)


def lifted_by_mixture(
    points: np.ndarray, gaussians: tuple[np.ndarray, ...], projection: np.ndarray
) -> np.ndarray:
    """The latent points that a mixture's weights, means and covariances expect at map points."""
    expected, total = np.zeros((len(points), len(projection))), np.full(len(points), -np.inf)
    for weight, mean, covariance in zip(*gaussians[:3], strict=True):
        image = projected(mean, covariance, projection)
        term = np.log(weight) + image.logpdf(points)
        total = np.logaddexp(total, term)
        own = mean + (points - image.mean) @ lift(covariance, projection)
        expected += np.exp(term - total)[:, None] * (own - expected)
    return expected
