"""Placing inducing points, and choosing how many an embedding needs."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.spatial.distance import cdist

from wmm.models.kernels import Correlation
from wmm.models.warps.fitc import FITC

JITTER = 1e-9
MAX_CANDIDATES = 1500
# Points drift after the basis is fixed, so it covers their surroundings too, as its size allows.
MARGINS, IMPORTANCE = (0.15, 0.5, 1.5), (0.3, 1e-2, 1e-5)
SIZES = (64, 96, 128, 192)
TOLERANCE = 0.05  # the variance that a basis may miss, as a share of the noise
MAX_WORK = 9e6  # rows × size², to which a gradient's cost is proportional


def place(
    points: np.ndarray, size: int, correlation: Correlation, rng: np.random.Generator
) -> tuple[FITC, np.ndarray]:
    """Choose `size` inducing points greedily, each where the earlier ones explain least.

    This is a pivoted Cholesky factorisation that stops early, which LAPACK's cannot do without the
    whole matrix. Returns the warp, and the mean share of κ at `points` that the first 1, 2, …
    `size` inducing points miss.
    """

    def correlations(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.asarray(correlation.value(cdist(left, right, "sqeuclidean")))

    points = points[rng.permutation(len(points))[:MAX_CANDIDATES]]
    around = np.resize(points, (max(len(points), 4 * size), points.shape[1]))
    margins = np.resize(MARGINS, len(around))
    candidates = np.vstack([points, around + margins[:, None] * rng.standard_normal(around.shape)])
    importance = np.concatenate([np.ones(len(points)), np.resize(IMPORTANCE, len(around))])
    missed, factor = np.ones(len(candidates)), np.zeros((size, len(candidates)))
    chosen, history = np.zeros(size, int), np.zeros(size)
    for turn in range(size):
        chosen[turn] = pivot = np.argmax(missed * importance)
        column = (
            correlations(candidates[[pivot]], candidates)[0] - factor[:turn, pivot] @ factor[:turn]
        )
        factor[turn] = column / np.sqrt(max(missed[pivot], 0) + JITTER)
        missed -= factor[turn] ** 2
        importance[pivot] = 0
        history[turn] = missed[: len(points)].mean()
    inducing = candidates[chosen]
    upper = cholesky(correlations(inducing, inducing) + JITTER * np.eye(size))
    return FITC(inducing, solve_triangular(upper, np.eye(size))), history


def needed_size(
    points: np.ndarray, rbf_over_noise: float, correlation: Correlation, rng: np.random.Generator
) -> int:
    """The smallest of `SIZES` that misses little of the kernel, or else the largest affordable."""
    sizes = [size for size in SIZES if size == SIZES[0] or len(points) * size**2 <= MAX_WORK]
    missed = place(points, sizes[-1], correlation, rng)[1] * rbf_over_noise
    return next((size for size in sizes if missed[size - 1] <= TOLERANCE), sizes[-1])
