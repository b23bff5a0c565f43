"""Columns of amounts whose spread grows with their size, which are fitted on a log scale.

The map is asinh(y / width): the logarithm for large amounts, and a line through zero, so that
zeros and new negative values keep a density. It is kept this stiff because a free monotone map
would make every column Gaussian, and fill in the valleys between clusters.
"""

from typing import NamedTuple

import numpy as np
from scipy.stats import skew

from wmm.inference.tree.gaussians import e_step, indicators, m_step, monomials

MIN_SKEWNESS = 1.0
MIN_GAIN = 3.0  # nats by which the log scale must win
MAX_ROWS = 1000  # that are examined
STEPS_IN_WIDTH = 4  # of rounding; with fewer, the map would open gaps between the small values


class Skews(NamedTuple):
    """u = (asinh((y − origin) / width) − centre) / spread, in some of the columns."""

    columns: np.ndarray  # (skewed,): among the fitted ones
    origin: np.ndarray  # where the user's zero lies
    width: np.ndarray
    centre: np.ndarray
    spread: np.ndarray

    def forward(self, rows: np.ndarray) -> np.ndarray:
        """u for standardised (..., fitted columns) rows."""
        rows, own = rows.copy(), (rows[..., self.columns] - self.origin) / self.width
        rows[..., self.columns] = (np.arcsinh(own) - self.centre) / self.spread
        return rows

    def inverse(self, rows: np.ndarray) -> np.ndarray:
        """The inverse of `forward`."""
        rows, own = rows.copy(), np.sinh(self._angles(rows))
        rows[..., self.columns] = self.origin + self.width * own
        return rows

    def log_slopes(self, rows: np.ndarray) -> np.ndarray:
        """log du/dy for the mapped rows: (rows, skewed)."""
        return -np.log(np.cosh(self._angles(rows)) * self.width * self.spread)

    def _angles(self, rows: np.ndarray) -> np.ndarray:
        # A heavy-tailed draw could overflow.
        return np.clip(rows[..., self.columns] * self.spread + self.centre, -50, 50)


def find_skews(table: np.ndarray, origins: np.ndarray, rounding: np.ndarray) -> Skews | None:
    """The skewed columns of a standardised table, in which the user's zeros lie at `origins`.

    Unequal clusters skew a column too. So each scale is judged by its best mixture, in which the
    log wins only if it suits the clusters themselves.
    """
    found = []
    for at, column in enumerate(table.T):
        amounts = column[~np.isnan(column)] - origins[at]
        some = amounts[:MAX_ROWS]
        positive = some[some > 1e-9]
        if amounts.min(initial=0) < -1e-9 or len(np.unique(positive)) < 10:
            continue
        if skew(some) < MIN_SKEWNESS:
            continue
        # Zeros belong just below the small amounts, and the more there are, the closer.
        width = np.quantile(positive, np.clip(1 - len(positive) / len(some), 0.05, 0.5))
        width = max(width, STEPS_IN_WIDTH * np.sqrt(12 * rounding[at]))
        jacobian = -np.log(np.hypot(positive, width)).sum()
        if _evidence(np.arcsinh(positive / width)) + jacobian > _evidence(positive) + MIN_GAIN:
            angles = np.arcsinh(amounts / width)
            found.append((at, origins[at], width, angles.mean(), angles.std()))
    return Skews(*map(np.array, zip(*found, strict=True))) if found else None


def _evidence(values: np.ndarray) -> float:
    """Schwarz's approximation, for the best mixture of up to three Gaussians."""
    features = monomials(((values - values.mean()) / values.std())[:, None])
    ranks, best = np.argsort(np.argsort(values)), -np.inf
    for count in 1, 2, 3:
        shares = indicators(ranks * count // len(values))
        for _ in range(15 if count > 1 else 1):
            shares, log_density = e_step(m_step(shares, features, 1).log_terms(features))
        best = max(best, log_density.sum() - 1.5 * count * np.log(len(values)))
    return float(best - len(values) * np.log(values.std()))
