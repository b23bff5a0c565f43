"""A probabilistic principal curve (Tibshirani): rows scattered about a smooth path.

    tᵢ ~ a histogram on [0, 1]          its bins' weights ~ Dirichlet(1, …, 1)
    f_c ~ GP(0, a_c² Matérn-5/2)        for each column c, and periodic if the path is closed
    yᵢ | tᵢ ~ Student-t_ν(f(tᵢ), diag σ²)
    a_c ~ log-normal(a),  σ_c² ~ scaled inverse χ²(s²),  and a, s and ν are log-uniform

The parameter t takes the values of a fine grid, so that it can be summed out.
"""

from functools import cache

import numpy as np
from scipy.special import gammaln
from sklearn.gaussian_process.kernels import Matern

GRID, BASIS = 256, 48
# The bins' edges. They are close at the ends, where rows may thin out or stop at once.
EDGES = np.array([0, 4, 10, 20, 36, 64, 96, 128, 160, 192, 220, 236, 246, 252, GRID])
LOOP_EDGES = np.arange(0, GRID + 1, 32)
# How many rows' worth of evidence draws a column's noise to the others'. With none, the path could
# pass exactly through the cells of any column in which it is monotone.
NOISE_POOLING = 4.0
AMPLITUDES = np.geomspace(0.1, 1e5, 60)  # the values of a, for rows of unit spread
AMPLITUDE_LOG_SD = 0.7  # of a column's amplitude, about the columns' common one
DEGREES = 2.0 ** np.arange(1, 8)  # those of ν


@cache
def basis(closed: bool) -> np.ndarray:
    """The (grid, basis) matrix Φ of leading eigenfunctions, so that ΦΦᵀ is the kernel's matrix.

    The lengthscale is the whole path's. A Matérn process is then nearly a smoothing spline, and its
    amplitude alone says how much it bends.
    """
    places = (np.arange(GRID) + 0.5) / GRID
    circle = np.column_stack([np.cos(2 * np.pi * places), np.sin(2 * np.pi * places)])
    values, vectors = np.linalg.eigh(Matern(nu=2.5)(circle / 4 if closed else places[:, None]))
    # A loop's eigenfunctions are a constant and then pairs, of which none may be parted.
    kept = slice(-BASIS - closed, None)
    return vectors[:, kept] * np.sqrt(values[kept])


def squared_distances(rows: np.ndarray, path: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Σ_c (y_c − f_c)² / σ_c² over each row's observed cells: (rows, points of the path)."""
    seen, rows, path = ~np.isnan(rows), np.nan_to_num(rows) / noise**0.5, path / noise**0.5
    left = np.column_stack([rows, seen, (rows**2).sum(1)])
    return left @ np.column_stack([-2 * path, path**2, np.ones(len(path))]).T


def log_kernel(distances: np.ndarray, cells: np.ndarray, degrees: np.ndarray | float) -> np.ndarray:
    """The part of a Student-t log density that depends on the squared distance."""
    return np.log1p(distances / degrees) * (-(degrees + cells) / 2)


def log_constant(cells: np.ndarray, degrees: np.ndarray | float) -> np.ndarray:
    """The rest, for a row of that many observed cells, at unit scale."""
    ratio = gammaln((degrees + cells) / 2) - gammaln(degrees / 2)
    return ratio - cells / 2 * np.log(np.pi * degrees)
