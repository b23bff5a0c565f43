"""Gaussian noise that is correlated within groups of columns: block GTM."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from wmm.models.arrays import Array
from wmm.models.gtm.gaussian import PRIOR_SQUARE, seen_and_values, variance_log_prior
from wmm.models.gtm.sheet import Sheet


class Scatter(NamedTuple):
    """Sums over the rows, in which a gap counts as its distribution given the node and the row."""

    counts: np.ndarray  # (nodes, 1)
    sums: np.ndarray  # (nodes, columns)
    products: np.ndarray  # (columns, columns): Σ r y yᵀ, which is right within blocks

    def errors(self, means: np.ndarray) -> np.ndarray:
        """Σ r (y − mean)(y − mean)ᵀ about the (nodes, columns) means."""
        cross = (self.sums - 0.5 * self.counts * means).T @ means
        return self.products - cross - cross.T


class Blocks(NamedTuple):
    """y | node k ~ N(f(x_k), Σ), where Σ is zero between columns of different groups."""

    columns: np.ndarray
    weights: np.ndarray
    outputs: np.ndarray
    covariance: np.ndarray  # (columns, columns)
    floor: np.ndarray  # (columns,): Σ − diag(floor) stays positive semidefinite
    groups: np.ndarray  # (columns,): the number of each one's block

    def log_likelihood(self, cells: np.ndarray) -> np.ndarray:
        seen, values = seen_and_values(cells)
        precision, log_determinant = self._precisions(seen)
        pulls, (pairs, products) = _times(precision, values), self._products()
        own = np.vecdot(pulls, values) + log_determinant + seen.sum(1) * np.log(2 * np.pi)
        return pulls @ self.outputs.T - 0.5 * (own[:, None] + precision[:, pairs] @ products.T)

    def tally(self, cells: np.ndarray, shares: np.ndarray) -> Scatter:
        """With P the precision of a row's seen cells and u = P (y − f), its whole residual has
        mean Σ u and covariance Σ − Σ P Σ.
        """
        seen, values = seen_and_values(cells)
        counts, totals = shares.sum(0)[:, None], shares.sum(1)
        if seen.all():
            return Scatter(counts, shares.T @ values, (totals * values.T) @ values)
        precision, (pairs, products) = self._precisions(seen)[0], self._products()
        by_node = np.zeros((len(counts), *pairs.shape))
        by_node[:, pairs] = shares.T @ precision[:, pairs]
        pulls = shares.T @ _times(precision, values) - _times(by_node, self.outputs)
        sums = counts * self.outputs + pulls @ self.covariance

        cross = (
            values[:, :, None] * (0.5 * totals[:, None] * values - shares @ self.outputs)[:, None]
        )
        by_row = cross + cross.mT
        by_row[:, pairs] += shares @ products
        inner = (precision @ by_row @ precision - totals[:, None, None] * precision).sum(0)
        errors = self.covariance @ inner @ self.covariance + totals.sum() * self.covariance
        return Scatter(
            counts, sums, errors - Scatter(counts, sums, 0 * errors).errors(self.outputs)
        )

    def improved(self, tally: Scatter, sheet: Sheet) -> "Blocks":
        # The weights' prior is round, so along Σ's own axes the outputs are separate problems.
        variance, axes = np.linalg.eigh(self.covariance)
        weights = sheet.regress(tally.counts, tally.sums @ axes, variance) @ axes.T
        outputs, pairs = sheet.features @ weights, self._pairs()
        scatter = tally.errors(outputs) * pairs + PRIOR_SQUARE * np.eye(len(pairs))
        units = np.sqrt(np.outer(self.floor, self.floor))
        variance, axes = np.linalg.eigh(scatter / (tally.counts.sum() + 1) / units)
        covariance = (axes * np.maximum(variance, 1)) @ axes.T * units * pairs
        return self._replace(weights=weights, outputs=outputs, covariance=covariance)

    def log_prior(self) -> float:
        return variance_log_prior(np.linalg.eigvalsh(self.covariance))

    def parameter_count(self) -> int:
        return self.weights.size + int(np.triu(self._pairs()).sum())

    def means(self, outputs: np.ndarray) -> np.ndarray:
        return outputs

    def flattened(self, outputs: Array) -> Array:
        return outputs

    def draw(self, cells: np.ndarray, nodes: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
        """A free draw, moved by the regression of its gaps on its errors in the seen cells."""
        seen, values = seen_and_values(cells)
        free = self.outputs[nodes] + ndtri(uniforms) @ np.linalg.cholesky(self.covariance).T
        return free + (values[:, None] - free) @ self._precisions(seen)[0] @ self.covariance

    def _pairs(self) -> np.ndarray:
        return self.groups[:, None] == self.groups

    def _products(self) -> tuple[np.ndarray, np.ndarray]:
        """Which pairs of columns share a block, and f_i f_j for each: (nodes, pairs)."""
        first, second = np.nonzero(pairs := self._pairs())
        return pairs, self.outputs[:, first] * self.outputs[:, second]

    def _precisions(self, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each row, or once if none has gaps: the inverse of its seen cells' covariance,
        with zeros for the gaps, and that covariance's log determinant.
        """
        seen = seen[:1] if seen.all() else seen
        both = seen[:, :, None] & seen[:, None]
        padded = np.where(both, self.covariance, np.eye(seen.shape[1]))
        return np.linalg.inv(padded) * both, np.linalg.slogdet(padded)[1]


def _times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return (matrices @ vectors[:, :, None])[:, :, 0]
