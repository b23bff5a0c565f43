"""EM for mixtures of Gaussians, in which each step is one product with the rows' monomials."""

from typing import NamedTuple

import numpy as np

MIN_VARIANCE = 1e-6  # of standardised rows; it keeps ties from buying an infinite density


class Gaussians(NamedTuple):
    """Weighted components."""

    weights: np.ndarray  # (components,)
    means: np.ndarray  # (components, axes)
    covariances: np.ndarray  # (components, axes, axes)

    def log_terms(self, features: np.ndarray) -> np.ndarray:
        """log π_c N(x | μ_c, Σ_c) for the `monomials` of some rows: (components, rows)."""
        axes = self.means.shape[1]
        precisions = np.linalg.inv(self.covariances)
        linear = (precisions @ self.means[:, :, None])[:, :, 0]
        volume = np.linalg.slogdet(self.covariances)[1] + axes * np.log(2 * np.pi)
        constant = np.log(self.weights) - (volume + (linear * self.means).sum(1)) / 2
        first, second = np.triu_indices(axes)
        quadratic = -precisions[:, first, second] * np.where(first == second, 0.5, 1)
        return np.column_stack([constant, linear, quadratic]) @ features


def monomials(points: np.ndarray) -> np.ndarray:
    """1, x and the upper triangle of xxᵀ for each of (rows, axes) points: (monomials, rows)."""
    axes = np.ascontiguousarray(points.T)
    squares = (axes[at] * axes[at:] for at in range(len(axes)))
    return np.vstack([np.ones(len(points)), axes, *squares])


def e_step(log_terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (components, rows) responsibilities, in place of `log_terms`, and the log densities."""
    highest = log_terms.max(0)
    log_terms -= highest
    # Subnormal numbers would slow every later product many times over.
    shares = np.exp(np.maximum(log_terms, -100, out=log_terms), out=log_terms)
    totals = shares.sum(0)
    shares /= totals
    return shares, highest + np.log(totals)


def m_step(shares: np.ndarray, features: np.ndarray, axes: int) -> Gaussians:
    """The components for (components, rows) responsibilities, their covariances shrunk together.

    Each has the mean covariance as an inverse-Wishart prior, worth half a row for each axis. The
    prior's own correlations are shrunk in turn, as far as there are few rows to estimate them.
    """
    sums = shares @ features.T
    sizes = sums[:, 0]
    means = sums[:, 1 : axes + 1] / sizes[:, None]
    first, second = np.triu_indices(axes)
    scatters = np.empty((len(sums), axes, axes))
    scatters[:, first, second] = scatters[:, second, first] = sums[:, axes + 1 :]
    scatters -= sizes[:, None, None] * means[:, :, None] * means[:, None]
    pooled, worth = scatters.sum(0) / sizes.sum(), axes / 2 + 1
    doubt = axes**2 / (axes**2 + 4 * sizes.sum())
    pooled = (1 - doubt) * pooled + doubt * np.diag(np.diag(pooled))
    covariances = (scatters + worth * pooled) / (sizes + worth)[:, None, None]
    return Gaussians(sizes / sizes.sum(), means, covariances + MIN_VARIANCE * np.eye(axes))


def k_means(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Labels after greedy k-means++ seeding and three of Lloyd's steps; some may be unused.

    On such small inputs, scikit-learn's checks cost several times the arithmetic.
    """
    squares = (points**2).sum(1)
    seeds, nearest = [], np.full(len(points), np.inf)
    tries = rng.integers(len(points), size=1)
    for _ in range(count):
        after = np.clip(squares + squares[tries, None] - 2 * points[tries] @ points.T, 0, nearest)
        best = after.sum(1).argmin()
        seeds.append(tries[best])
        nearest = after[best]
        reach = nearest.cumsum()
        tries = np.searchsorted(reach, rng.random(3) * reach[-1])
    means = points[seeds]
    for _ in range(3):
        labels = ((means**2).sum(1) - 2 * points @ means.T).argmin(1)
        members = indicators(labels)
        means = members @ points / members.sum(1, keepdims=True)
    return labels


def indicators(labels: np.ndarray) -> np.ndarray:
    """One row of zeros and ones for each label that is used: (labels, rows)."""
    return (labels == np.unique(labels)[:, None]).astype(float)
