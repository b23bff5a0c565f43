"""Gaussian noise with one variance for all columns, or one for each."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from wmm.models.arrays import Array
from wmm.models.gtm.sheet import Sheet

PRIOR_SQUARE = 0.05  # a variance's prior is one more residual whose square is this
COOLING = 0.9  # the least share of a variance that one step keeps


class Moments(NamedTuple):
    """Sums over the seen cells, each weighted by a node's responsibility for it."""

    counts: np.ndarray  # (nodes, columns), or (nodes, 1) if all cells were seen
    sums: np.ndarray  # (nodes, columns)
    squares: np.ndarray  # (columns,), over all nodes

    def errors(self, means: np.ndarray) -> np.ndarray:
        """Σ r (y − mean)² for each column, about the (nodes, columns) means."""
        return self.squares + ((self.counts * means - 2 * self.sums) * means).sum(0)


class Gaussian(NamedTuple):
    """y_d | node k ~ N(f_d(x_k), σ_d²)."""

    columns: np.ndarray
    weights: np.ndarray
    outputs: np.ndarray
    variance: np.ndarray  # (columns,)
    floor: np.ndarray  # (columns,)
    is_tied: bool

    def log_likelihood(self, cells: np.ndarray) -> np.ndarray:
        seen, values = seen_and_values(cells)
        pulls = self.outputs / self.variance
        own = values**2 @ (1 / self.variance) + seen @ np.log(2 * np.pi * self.variance)
        squares = pulls * self.outputs
        if seen.all():
            seen, squares = seen[:, :1], squares.sum(1, keepdims=True)
        # All three terms of the square come from one product, with no pass over its result.
        by_node = np.column_stack([pulls, -0.5 * squares, np.full(len(pulls), -0.5)])
        return np.column_stack([values, seen, own]) @ by_node.T

    def tally(self, cells: np.ndarray, shares: np.ndarray) -> Moments:
        seen, values = seen_and_values(cells)
        both = shares.T @ np.column_stack([values, seen[:, :1] if seen.all() else seen])
        sums, counts = both[:, : cells.shape[1]], both[:, cells.shape[1] :]
        return Moments(counts, sums, shares @ np.ones(shares.shape[1]) @ values**2)

    def improved(self, tally: Moments, sheet: Sheet) -> "Gaussian":
        """The best weights given the variances, and then better variances given those.

        A variance that fell at once would freeze the sheet where it first lay. Any step towards
        the best value raises the objective, so a short one anneals the fit at no risk.
        """
        weights = sheet.regress(tally.counts, tally.sums, self.variance)
        outputs = sheet.features @ weights
        best, floor = best_variance(tally.errors(outputs), tally.counts.sum(0)), self.floor
        if self.is_tied:
            shares = np.broadcast_to(tally.counts.sum(0) + 1, best.shape)
            best = np.full_like(best, np.average(best, weights=shares))
            # A few coarse columns must not blur the others.
            floor = np.quantile(floor, 0.5, method="lower")
        variance = np.maximum(best, np.maximum(COOLING * self.variance, floor))
        return self._replace(weights=weights, outputs=outputs, variance=variance)

    def log_prior(self) -> float:
        return variance_log_prior(self.variance)

    def parameter_count(self) -> int:
        return self.weights.size + (1 if self.is_tied else len(self.columns))

    def means(self, outputs: np.ndarray) -> np.ndarray:
        return outputs

    def flattened(self, outputs: Array) -> Array:
        return outputs

    def draw(self, cells: np.ndarray, nodes: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
        return self.outputs[nodes] + np.sqrt(self.variance) * ndtri(uniforms)


def seen_and_values(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which cells are seen, and the cells with zero for the others."""
    seen = ~np.isnan(cells)
    return seen, np.where(seen, cells, 0)


def best_variance(errors: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The posterior mode, given the sum of squared errors and their number."""
    return (errors + PRIOR_SQUARE) / (counts + 1)


def variance_log_prior(variance: np.ndarray) -> float:
    """Up to a constant, for variances or the eigenvalues of a covariance."""
    return -0.5 * float((np.log(variance) + PRIOR_SQUARE / variance).sum())
