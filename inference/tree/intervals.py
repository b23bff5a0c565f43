"""The probability of cells that only say in which interval their value lies.

A Gaussian's mass in a box has no closed form. So the columns are taken in turn, and each has the
mass of its interval given the points that stand for the cells before it. Every factor sums to one
over its own column, and so the product does over whole rows.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from wmm.inference.tree.factors import FactorMixture, patterns

BLOCK = 48  # columns that are conditioned on at once; each block costs their square for a row
NEGLIGIBLE = 20.0  # nats below a row's best component, beyond which another is not worked out


class Intervals(NamedTuple):
    """Standardised rows. The ends are NaN for a cell that is exact, missing or a category."""

    points: np.ndarray  # (rows, columns)
    lower: np.ndarray
    upper: np.ndarray
    is_coarse: np.ndarray  # (columns,): those that are taken last

    def exact(self) -> np.ndarray:
        """The rows without the cells that are intervals."""
        return np.where(np.isnan(self.lower), self.points, np.nan)

    def take(self, rows: slice) -> "Intervals":
        """Some of the rows."""
        return Intervals(self.points[rows], self.lower[rows], self.upper[rows], self.is_coarse)


def with_intervals(mixture: FactorMixture, terms: np.ndarray, cells: Intervals) -> np.ndarray:
    """The (components, rows) log `terms` of the points, with masses for the intervals' densities.

    `cells` has only the numeric columns.
    """
    is_live = terms > terms.max(0) - NEGLIGIBLE
    terms, order = np.where(is_live, terms, -np.inf), np.argsort(cells.is_coarse, kind="stable")
    for rows, seen in patterns(cells.points):
        _, means, covariances = mixture.gaussians
        means, columns, live = means[:, None], order[seen[order]], is_live[:, rows]
        gains = np.zeros(live.shape)
        for start in range(0, len(columns), BLOCK):
            own = columns[start : start + BLOCK]
            points, lower, upper = (part[rows][:, own] for part in cells[:3])
            loadings = mixture.loadings[own]
            shared = loadings @ covariances
            root = np.linalg.cholesky(shared @ loadings.T + np.diag(mixture.noise[own]))
            inverse = np.linalg.inv(root)
            # Each cell's misfit to what the earlier ones predict, in its own standard deviations.
            white = (points - mixture.centre[own] - means @ loadings.T) @ inverse.mT
            components, at = np.nonzero(live)
            spread, centre = root.diagonal(0, 1, 2)[components], white[components, at]
            ends = (centre + (end - points)[at] / spread for end in (lower, upper))
            gain = _log_mass(*ends) + np.log(spread * np.sqrt(2 * np.pi)) + centre**2 / 2
            gains[components, at] += np.nansum(gain, 1)
            if start + BLOCK < len(columns):
                update = inverse @ shared
                means, covariances = means + white @ update, covariances - update.mT @ update
        terms[:, rows] += gains
    return terms


def _log_mass(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """log P(lower < z < upper) for a standard normal z, taken in the tail that keeps its digits."""
    is_high = lower > -upper
    far, near = (
        log_ndtr(np.where(is_high, -upper, lower)),
        log_ndtr(np.where(is_high, -lower, upper)),
    )
    # An interval that is too narrow to tell its ends apart keeps the least mass that can be told.
    return near + np.log(-np.expm1(np.minimum(far - near, -1e-16)))
