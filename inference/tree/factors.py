"""A mixture for whole rows: Gaussians in a subspace, noise in each column, and categories.

    c ~ π      z ~ N(μ_c, Σ_c)      y = m + W z + N(0, diag ψ)      each category ~ θ_c

With few columns W is the identity, and ψ is only their rounding. Missing cells are integrated out.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from wmm.inference.tree.encoding import Columns, principal_axes
from wmm.inference.tree.gaussians import MIN_VARIANCE, Gaussians, e_step, m_step, monomials

MAX_RANK = 32
# The last components are a background for outliers, with these multiples of the table's covariance.
BACKGROUNDS = np.array([2.0, 100.0])
# The prior on their weights: half a row each, among this many rows of the other components.
PRIOR_OUTLIERS, PRIOR_MEMBERS = 0.5, 20
MIN_ROWS = 1.5  # in a component, so that no outlier gets one to itself
RIVAL_STEPS = 2  # of EM, for the mixture that does without the nearer background


class _View(NamedTuple):
    """What some observed columns say of z: u = R z + N(0, I)."""

    axes: np.ndarray  # (observed, rank): orthonormal, from the whitened cells to u
    root: np.ndarray  # R
    gaussians: Gaussians  # of u


class FactorMixture(NamedTuple):
    """One such mixture."""

    centre: np.ndarray  # (numeric columns,)
    loadings: np.ndarray  # (numeric columns, rank)
    noise: np.ndarray  # (numeric columns,)
    gaussians: Gaussians
    log_shares: np.ndarray  # (components, levels)

    def log_terms(self, numbers: np.ndarray, flags: np.ndarray) -> np.ndarray:
        """log π_c p(observed cells | c): (components, rows)."""
        terms = self.log_shares @ flags.T
        for rows, seen in patterns(numbers):
            view, white = self._view(seen), self._whitened(numbers[rows], seen)
            inside, spare = white @ view.axes, seen.sum() - len(view.root)
            outside = ((white - inside @ view.axes.T) ** 2).sum(1) if spare else 0
            rest = outside + spare * np.log(2 * np.pi) + np.log(self.noise[seen]).sum()
            terms[:, rows] += view.gaussians.log_terms(monomials(inside)) - rest / 2
        return terms

    def expected(self, numbers: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """`numbers` with missing cells as expected under (components, rows) responsibilities."""
        filled = numbers.copy()
        for rows, seen in patterns(numbers):
            if not seen.all():
                means = self._conditional(numbers[rows], seen)[0]
                points = np.einsum("cr,crq->rq", shares[:, rows], means)
                filled[rows] = np.where(seen, numbers[rows], self.centre + points @ self.loadings.T)
        return filled

    def draw(self, numbers: np.ndarray, owners: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draws of the numbers, from the (rows, draws) components `owners`: (rows, draws, columns).

        All rows share one set of random numbers. Each draw from the prior is moved by the gain
        times its misfit, which makes it a draw given the observed cells (Matheron's rule).
        """
        count, (columns, rank) = owners.shape[1], self.loadings.shape
        white, errors = rng.standard_normal((2, count, rank))
        noise = np.sqrt(self.noise) * rng.standard_normal((count, columns))
        prior = white @ np.linalg.cholesky(self.gaussians.covariances).mT
        drawn = np.empty((*owners.shape, columns))
        for rows, seen in patterns(numbers):
            means, gains, root = self._conditional(numbers[rows], seen)
            offsets = prior - (prior @ root.T + errors[:, : len(root)]) @ gains
            own = owners[rows]
            points = means[own, np.arange(len(own))[:, None]] + offsets[own, np.arange(count)]
            cells = self.centre + points @ self.loadings.T + noise
            drawn[rows] = np.where(seen, numbers[rows][:, None], cells)
        return drawn

    def _whitened(self, numbers: np.ndarray, seen: np.ndarray) -> np.ndarray:
        return (numbers[:, seen] - self.centre[seen]) / np.sqrt(self.noise[seen])

    def _view(self, seen: np.ndarray) -> _View:
        axes, root = np.linalg.qr(self.loadings[seen] / np.sqrt(self.noise[seen, None]))
        weights, means, covariances = self.gaussians
        covariances = root @ covariances @ root.T + np.eye(len(root))
        return _View(axes, root, Gaussians(weights, means @ root.T, covariances))

    def _conditional(self, numbers: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, ...]:
        """E[z | cells, c] as (components, rows, rank), the gains that give it, and R."""
        view = self._view(seen)
        gains = np.linalg.solve(view.gaussians.covariances, view.root @ self.gaussians.covariances)
        misfits = self._whitened(numbers, seen) @ view.axes - view.gaussians.means[:, None]
        return self.gaussians.means[:, None] + misfits @ gains, gains, view.root


def patterns(numbers: np.ndarray) -> Iterator[tuple[np.ndarray | slice, np.ndarray]]:
    """The rows that lack the same cells, with the columns that they have."""
    seen = ~np.isnan(numbers)
    if seen.all():
        yield slice(None), np.ones(numbers.shape[1], bool)
        return
    kinds = pd.Series([row.tobytes() for row in np.packbits(seen, axis=1)])
    for rows in kinds.groupby(kinds).indices.values():
        yield rows, seen[rows[0]]


class Fold(NamedTuple):
    """Some rows of a table, in their own principal subspace."""

    centre: np.ndarray
    loadings: np.ndarray  # orthogonal, and as long as the widest column's spread
    floor: np.ndarray  # each column's noise from rounding, which is added to the cells
    residual: np.ndarray  # and the noise that the cells already hold
    features: np.ndarray  # the monomials of the rows' points
    flags: np.ndarray
    columns: Columns
    weights: np.ndarray  # of the rows, with a mean of one

    @classmethod
    def of(
        cls,
        table: np.ndarray,
        columns: Columns,
        rounding: np.ndarray,
        is_used: np.ndarray,
        weights: np.ndarray | None = None,
    ) -> "Fold":
        """The rows `is_used`. The others show how much noise lies outside the subspace."""
        numbers = columns.numbers(table)
        centre, unit = numbers[is_used].mean(0), numbers.std(0).max(initial=0) or 1.0
        numbers, axes, residual = numbers - centre, np.eye(len(centre)), np.zeros(len(centre))
        if len(centre) > MAX_RANK:
            axes = principal_axes(numbers[is_used], min(MAX_RANK, 1 + len(table) // 4))
            residual = _residual_noise(numbers[~is_used], axes)
        floor = columns.numbers(rounding[None])[0] + MIN_VARIANCE * unit**2
        cells = monomials(numbers[is_used] @ axes / unit), columns.flags(table[is_used])
        weights = np.ones(is_used.sum()) if weights is None else weights[is_used]
        return cls(centre, axes * unit, floor, residual, *cells, columns, weights / weights.mean())

    def fit(self, shares: np.ndarray, steps: int) -> FactorMixture:
        """EM from (components, rows) responsibilities, of which the last are `BACKGROUNDS`'.

        The nearer background can stand in for the tails of one Gaussian, and EM is slow to undo
        that. So it keeps its rows only if that fits better than starting again without them.
        """
        found, log_shares = self._em(shares, steps)
        if steps:
            terms = self._log_terms(found, log_shares)
            score = e_step(terms.copy())[1] @ self.weights
            terms[-len(BACKGROUNDS)] = -np.inf
            rival = self._em(e_step(terms)[0], RIVAL_STEPS)
            if e_step(self._log_terms(*rival))[1] @ self.weights > score:
                found, log_shares = rival
        found = found._replace(covariances=self._without_residual(found.covariances))
        noise = self.floor + self.residual
        return FactorMixture(self.centre, self.loadings, noise, found, log_shares)

    def _em(self, shares: np.ndarray, steps: int) -> tuple[Gaussians, np.ndarray]:
        """The components of the rows' points, and their log shares of each level."""
        rank, count = self.loadings.shape[1], len(shares) - len(BACKGROUNDS)
        whole = m_step(np.ones((1, len(self.flags))), self.features, rank)
        wide = BACKGROUNDS[:, None, None] * (whole.covariances + self._projected(self.floor))
        for step in range(steps + 1):
            shares = shares * self.weights + 1e-9  # so that no component vanishes
            found = m_step(shares[:count], self.features, rank)
            members = found.weights * (shares[:count].sum() + PRIOR_MEMBERS)
            sizes = np.append(members, shares[count:].sum(1) + PRIOR_OUTLIERS)
            means = np.vstack([found.means, whole.means.repeat(len(BACKGROUNDS), 0)])
            found = Gaussians(sizes / sizes.sum(), means, np.vstack([found.covariances, wide]))
            log_shares = self._log_shares(shares)
            if step < steps:
                shares = e_step(self._log_terms(found, log_shares))[0]
                held = shares[:count].sum(1)
                shares[:count][held < min(MIN_ROWS, held.max())] = 0
        return found, log_shares

    def _log_terms(self, found: Gaussians, log_shares: np.ndarray) -> np.ndarray:
        blurred = found._replace(covariances=found.covariances + self._projected(self.floor))
        return blurred.log_terms(self.features) + log_shares @ self.flags.T

    def _log_shares(self, shares: np.ndarray) -> np.ndarray:
        """Each component's share of each level, with one row's worth of the whole table's."""
        owners = self.columns.owners()
        starts, places = np.unique(owners, return_index=True, return_inverse=True)[1:]

        def normalised(counts: np.ndarray) -> np.ndarray:
            return counts / np.add.reduceat(counts, starts, axis=-1)[..., places]

        counts = shares @ self.flags
        # A background with levels of its own could become a cluster.
        counts[-len(BACKGROUNDS) :] = 0
        return np.log(normalised(counts + normalised(self.flags.sum(0) + 0.5)))

    def _projected(self, noise: np.ndarray) -> np.ndarray:
        """The covariance that each column's `noise` gives to the points."""
        inverse = self.loadings / (self.loadings**2).sum(0)
        return (inverse.T * noise) @ inverse

    def _without_residual(self, covariances: np.ndarray) -> np.ndarray:
        """The part of the points' covariances that the columns' noise does not account for."""
        if not self.residual.any():
            return covariances
        rank = covariances.shape[-1]
        root = np.linalg.cholesky(self._projected(self.residual) + MIN_VARIANCE * np.eye(rank))
        inverse = np.linalg.inv(root)
        ratios, axes = np.linalg.eigh(inverse @ covariances @ inverse.T)
        signal = root @ axes * np.sqrt(np.maximum(ratios - 1, 0))[:, None]
        return signal @ signal.mT + MIN_VARIANCE * np.eye(rank)


def _residual_noise(rows: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Each column's noise variance, from centred rows that had no say in the orthonormal `axes`.

    The share of a column that lies in the subspace hides as much of its noise. The estimates are
    shrunk to their mean, which is worth one row.
    """
    squares = ((rows - rows @ axes @ axes.T) ** 2).sum(0)
    freedom = len(rows) * (1 - (axes**2).sum(1))
    return (squares + squares.sum() / freedom.sum()) / (freedom + 1)


def one_hot(labels: np.ndarray, count: int) -> np.ndarray:
    """Responsibilities for `count` components and the empty background: (components, rows)."""
    return 1.0 * (labels == np.arange(count + len(BACKGROUNDS))[:, None])
