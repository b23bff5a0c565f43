"""The other methods in the tables. Each tunes itself on the rows that it is given to fit."""

from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp
from scipy.stats import multivariate_t
from sklearn.mixture import BayesianGaussianMixture, GaussianMixture
from sklearn.neighbors import NearestNeighbors

from wmm.estimators.scaling import rounding_variance

MOST_COMPONENTS = 15
NEIGHBOURS = (2, 3, 5, 8, 12, 20, 32)
FLOORS = np.logspace(-7, 0, 22)  # as shares of the columns' mean variance


class ColumnKernelDensity:
    """A kernel density estimate with a bandwidth for each column, chosen by leave-one-out."""

    def fit(self, table: np.ndarray) -> Self:
        self.centres, squares = table, (table - table[:, None]) ** 2

        def loss(log_variances: np.ndarray) -> float:
            terms = _log_normal(np.exp(log_variances), squares, 0)
            np.fill_diagonal(terms, -np.inf)
            return -logsumexp(terms, axis=0).mean()

        # Tied values would drive a bandwidth to zero, so it gets the floor that our noise has.
        floors = np.log(np.maximum(rounding_variance(table), 1e-6 * table.var(0)))
        best = minimize(loss, np.log(table.var(0) / 10), bounds=[(low, None) for low in floors])
        self.variances = np.exp(best.x)
        return self

    def score_samples(self, rows: np.ndarray) -> np.ndarray:
        terms = _log_normal(self.variances, (rows - self.centres[:, None]) ** 2, 0)
        return logsumexp(terms, axis=0) - np.log(len(self.centres))


class MixtureByBIC:
    """The Gaussian mixture of 1 to 15 components that has the least BIC."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def fit(self, table: np.ndarray) -> Self:
        counts = range(1, min(MOST_COMPONENTS, len(table)) + 1)
        fits = (GaussianMixture(count, random_state=self.seed).fit(table) for count in counts)
        self.best = min(fits, key=lambda fit: fit.bic(table))
        return self

    def fit_predict(self, table: np.ndarray) -> np.ndarray:
        return self.fit(table).best.predict(table)

    def score_samples(self, rows: np.ndarray) -> np.ndarray:
        return self.best.score_samples(rows)


class BayesianMixture(BayesianGaussianMixture):
    """scikit-learn's variational mixture, scored by its Student-t predictive density.

    The inherited `score_samples` does not integrate to one.
    """

    def score_samples(self, X: np.ndarray) -> np.ndarray:
        dofs = self.degrees_of_freedom_ + 1 - X.shape[1]
        widening = (1 + 1 / self.mean_precision_) * self.degrees_of_freedom_ / dofs
        parts = zip(self.means_, self.covariances_ * widening[:, None, None], dofs, strict=True)
        terms = [multivariate_t(*part, allow_singular=True).logpdf(X) for part in parts]
        return logsumexp(np.column_stack(terms), b=self.weights_, axis=1)


class ManifoldParzen:
    """Vincent and Bengio's windows: on each row, a Gaussian shaped by its nearest neighbours.

    The number of neighbours and the variance added to all directions are chosen by leave-one-out.
    """

    def fit(self, table: np.ndarray) -> Self:
        self.centres, floors = table, FLOORS * table.var(0).mean()
        counts = [count for count in NEIGHBOURS if count + 1 < len(table)]
        scores = np.array([self._leave_one_out(count, floors) for count in counts])
        best_count, best_floor = np.unravel_index(scores.argmax(), scores.shape)
        self.floor, self.shapes = floors[best_floor], self._shapes(counts[best_count])[1][:, -1]
        return self

    def score_samples(self, rows: np.ndarray) -> np.ndarray:
        offsets = rows - self.centres[:, None]
        terms = _log_normal(*_along_axes(self.shapes, offsets), self.floor)
        return logsumexp(terms, axis=0) - np.log(len(self.centres))

    def _shapes(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Each row's `count` + 1 neighbours, and its covariance without each of them in turn."""
        near = NearestNeighbors(n_neighbors=count + 1).fit(self.centres).kneighbors()[1]
        offsets = self.centres[near] - self.centres[:, None]
        outer = offsets[..., :, None] * offsets[..., None, :]
        return near, (outer.sum(1, keepdims=True) - outer) / count

    def _leave_one_out(self, count: int, floors: np.ndarray) -> list[float]:
        near, shapes = self._shapes(count)
        offsets, own = self.centres - self.centres[:, None], np.arange(len(near))[:, None]
        to_all = _along_axes(shapes[:, -1], offsets)
        # A row that is left out must not shape the windows that score it.
        to_near = _along_axes(shapes, offsets[own, near][:, :, None])
        scores = []
        for floor in floors:
            terms = _log_normal(*to_all, floor)
            terms[own, near] = _log_normal(*to_near, floor)[..., 0]
            np.fill_diagonal(terms, -np.inf)
            scores.append(logsumexp(terms, axis=0).mean())
        return scores


def _along_axes(covariances: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variances along each covariance's axes, and the squares of its (n, columns) offsets."""
    variances, axes = np.linalg.eigh(covariances)
    return variances.clip(0)[..., None, :], (offsets @ axes) ** 2


def _log_normal(variances: np.ndarray, squares: np.ndarray, floor: float) -> np.ndarray:
    return -0.5 * (squares / (variances + floor) + np.log(2 * np.pi * (variances + floor))).sum(-1)
