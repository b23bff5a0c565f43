"""Fitting probabilistic PCA (Tipping and Bishop), and answering for new rows with it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.special import ndtri
from scipy.stats import qmc
from sklearn.utils.extmath import svd_flip

from wmm.inference.protocols import Answer
from wmm.models.linear import Factors

TOLERANCE = 1e-7  # nats a cell that a step of EM must gain
BLOCK = 8192  # rows whose latent covariances are held at once


class LinearFit(NamedTuple):
    """A fitted model, which meets `protocols.Generative`."""

    factors: Factors
    iterations: int
    converged: bool
    objective: float | None = None  # the log likelihood of the fitted rows, in the user's units

    def answer(self, rows: np.ndarray) -> Answer:
        """The density of each row's observed cells, and its expected latent point."""
        beliefs = self.factors.given(rows)
        return Answer(beliefs.log_density[:, None], np.ones((len(rows), 1)), beliefs.mean)

    def locate(self, rows: np.ndarray) -> np.ndarray:
        """Each row's expected latent point."""
        return self.factors.given(rows).mean

    def doubt(self, rows: np.ndarray) -> np.ndarray:
        """The standard deviation of each row's latent point, axis by axis."""
        return np.sqrt(np.diagonal(self.factors.given(rows).covariance, axis1=1, axis2=2))

    def unlocate(self, latent: np.ndarray) -> np.ndarray:
        """The expected rows at (n, latent) points."""
        return self.factors.at(latent)

    def sample(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """New rows, all of one cluster."""
        rows = self.factors.at(rng.standard_normal((count, len(self.factors.loadings))))
        return rows + rng.normal(0, np.sqrt(self.factors.noise), rows.shape), np.zeros(count, int)

    def complete(self, rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draws of each row given its observed cells: (rows, count, columns)."""
        beliefs, latent = self.factors.given(rows), len(self.factors.loadings)
        cube = qmc.LatinHypercube(latent + rows.shape[1], rng=rng).random(count)
        white, noise = np.split(ndtri(cube.clip(1e-9, 1 - 1e-9)), [latent], axis=1)
        points = beliefs.mean[:, None] + white @ np.linalg.cholesky(beliefs.covariance).mT
        drawn = self.factors.at(points) + np.sqrt(self.factors.noise) * noise
        return np.where(np.isnan(rows)[:, None], drawn, rows[:, None])


def fit_linear(
    table: np.ndarray,
    latent_dim: int,
    floor: float,
    max_steps: int,
    *,
    start: Factors | None = None,
    is_late: Callable[[], bool] = bool,
) -> LinearFit:
    """Maximise the likelihood of the seen cells, with the noise variance at least `floor`.

    The covariance is then widened by rows/(rows − 1), as a sample covariance is.
    """
    missing, steps, converged = np.isnan(table), 0, True
    if missing.any():
        filled = np.where(missing, np.nansum(table, 0) / np.maximum((~missing).sum(0), 1), table)
        factors, before, converged = start or closed_form(filled, latent_dim, floor), -np.inf, False
        while not converged and steps < max_steps and not (steps and is_late()):
            factors, value = em_step(factors, table, floor)
            converged, before, steps = (
                value - before < TOLERANCE * (~missing).sum(),
                value,
                steps + 1,
            )
    else:
        factors = closed_form(table, latent_dim, floor)
    _, lengths, axes = np.linalg.svd(factors.loadings, full_matrices=False)
    widening = len(table) / (len(table) - 1)
    loadings = np.sqrt(widening) * lengths[:, None] * svd_flip(None, axes, False)[1]
    return LinearFit(Factors(factors.mean, loadings, widening * factors.noise), steps, converged)


def closed_form(table: np.ndarray, latent_dim: int, floor: float) -> Factors:
    """W = (Λ − σ²)^½ Uᵀ for the leading eigenvectors, and σ² the mean of the other eigenvalues."""
    (rows, columns), mean = table.shape, table.mean(0)
    centred = (table - mean) / np.sqrt(rows)
    values, axes = leading_axes(centred, latent_dim)
    noise = max(((centred**2).sum() - values.sum()) / max(columns - latent_dim, 1), floor)
    loadings = (axes * np.sqrt(np.maximum(values - noise, 0))).T
    return Factors(mean, np.pad(loadings, [(0, latent_dim - len(values)), (0, 0)]), float(noise))


def leading_axes(matrix: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest eigenvalues of MᵀM and their (columns, count) axes, by way of MMᵀ if smaller."""
    is_wide = matrix.shape[1] > len(matrix)
    gram = matrix @ matrix.T if is_wide else matrix.T @ matrix
    values, axes = eigh(gram, subset_by_index=[max(len(gram) - most, 0), len(gram) - 1])
    values = np.maximum(values, 1e-14 * values[-1] + 1e-300)
    return values[::-1], (matrix.T @ axes / np.sqrt(values) if is_wide else axes)[:, ::-1]


def em_step(factors: Factors, table: np.ndarray, floor: float) -> tuple[Factors, float]:
    """Better factors, and the log likelihood of the given ones.

    Each column is regressed on (x, 1) over the rows that have it. The mean and covariance of x are
    fitted too and folded into μ and W (parameter expansion), or EM would crawl at low noise.
    """
    size, columns = len(factors.loadings) + 1, table.shape[1]
    grams, cross = np.zeros((columns, size, size)), np.zeros((columns, size))
    overall, value, squares = np.zeros((size, size)), 0.0, 0.0
    for rows in np.split(table, range(BLOCK, len(table), BLOCK)):
        beliefs, offsets = factors.given(rows), np.nan_to_num(rows - factors.mean)
        first = np.column_stack([beliefs.mean, np.ones(len(rows))])
        second = first[:, :, None] * first[:, None]
        second[:, :-1, :-1] += beliefs.covariance
        grams += np.tensordot(~np.isnan(rows), second, (0, 0))
        cross += offsets.T @ first
        overall += second.sum(0) / len(table)
        value, squares = value + beliefs.log_density.sum(), squares + (offsets**2).sum()
    # The ridge is for a column that a fold leaves empty.
    solved = np.linalg.solve(grams + 1e-12 * np.eye(size), cross[..., None])[..., 0]
    noise = max((squares - (solved * cross).sum()) / grams[:, -1, -1].sum(), floor)
    root = np.linalg.cholesky(overall[:-1, :-1] - np.outer(overall[-1, :-1], overall[-1, :-1]))
    mean = factors.mean + solved @ overall[-1]
    return Factors(mean, root.T @ solved[:, :-1].T, float(noise)), float(value)
