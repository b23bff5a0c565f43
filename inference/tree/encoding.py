"""Rows of numbers and categories as points, between which distances mean something."""

from typing import NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from wmm.inference.tree.modality import SURE, find_valleys

MAX_AXES = 50
# An axis is made as wide as the first if it has a valley this low, with this share on either side.
# Fewer rows already lie many standard deviations from the rest.
MAX_HEIGHT, MIN_SIDE = 0.2, 0.25
MIN_SHARED = 0.01  # of a category's variance; it keeps a lone category from vanishing
MAX_REGRESSIONS = 32  # beyond this many categories, several are predicted together from the rest


class Columns(NamedTuple):
    """Which of a table's columns are categories, whose cells are codes from zero."""

    n_levels: np.ndarray  # (columns,): zero for a column of numbers

    def numbers(self, rows: np.ndarray) -> np.ndarray:
        """The (rows, numeric columns) cells."""
        return rows[:, self.n_levels == 0]

    def owners(self) -> np.ndarray:
        """The column of each level of every category: (levels,)."""
        return np.repeat(np.arange(len(self.n_levels)), self.n_levels)

    def flags(self, rows: np.ndarray) -> np.ndarray:
        """One for each row's own levels, and so all zeros for a missing cell: (rows, levels)."""
        owners = self.owners()
        codes = np.arange(len(owners)) - np.searchsorted(owners, owners)
        return 1.0 * (rows[:, owners].round() == codes)

    def rows(self, numbers: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Whole rows from their numbers and (..., levels) scores, of which the highest is taken."""
        rows, owners = np.empty((*numbers.shape[:-1], len(self.n_levels))), self.owners()
        rows[..., self.n_levels == 0] = numbers
        for column in np.flatnonzero(self.n_levels):
            rows[..., column] = scores[..., owners == column].argmax(-1)
        return rows


class Encoding(NamedTuple):
    """A linear map from a row's numbers and flags to its point."""

    columns: Columns
    centre: np.ndarray  # (numeric columns + levels,)
    axes: np.ndarray  # (numeric columns + levels, latent)

    def points(self, rows: np.ndarray) -> np.ndarray:
        """For (rows, columns), in which a missing cell is taken to be at the centre."""
        flags = np.where(np.isnan(rows[:, self.columns.owners()]), np.nan, self.columns.flags(rows))
        return (
            np.nan_to_num(np.hstack([self.columns.numbers(rows), flags]) - self.centre) @ self.axes
        )

    def rows(self, points: np.ndarray) -> np.ndarray:
        """The rows at (n, latent) points, with the likeliest level of each category."""
        cells = points @ np.linalg.pinv(self.axes) + self.centre
        return self.columns.rows(*np.split(cells, [(self.columns.n_levels == 0).sum()], axis=1))


def encode(
    table: np.ndarray, columns: Columns, rounding: np.ndarray, rng: np.random.Generator
) -> tuple[Encoding, np.ndarray]:
    """The encoding of a table with no missing numbers, and the points on which to seek clusters.

    Those points are principal components, after each cell has moved to a random place in its
    rounding interval. Otherwise every step of a coarse scale would be a border.
    """
    numbers, flags, owners = columns.numbers(table), columns.flags(table), columns.owners()
    is_seen = ~np.isnan(table[:, owners])
    shares = flags.sum(0) / np.maximum(is_seen.sum(0), 1)
    centre = np.append(np.zeros(numbers.shape[1]), shares)
    cells = np.hstack([numbers, is_seen * (flags - shares)])
    # Two levels lie as far apart as the halves of an even flag that was standardised.
    steps = np.append(np.sqrt(12 * columns.numbers(rounding[None])[0]), np.ones(len(owners)))
    weights = np.append(np.ones(numbers.shape[1]), _category_weights(cells, owners))
    blur = steps * rng.uniform(-0.5, 0.5, cells.shape)
    pairs = numbers.shape[1] + np.flatnonzero(columns.n_levels[owners] == 2)
    blur[:, pairs[1::2]] = -blur[:, pairs[::2]]
    points = (cells + blur) * weights
    points -= points.mean(0)
    axes = principal_axes(points, MAX_AXES)
    shown = np.diag(weights) if len(weights) <= MAX_AXES else weights[:, None] * axes
    points = points @ axes
    # An axis with no spread comes from a column that is an exact function of others.
    points = points[:, points.std(0) > 1e-6 * points[:, 0].std()]
    # Long clusters that lie side by side differ only along a narrow axis.
    valleys = find_valleys(points, MIN_SIDE)
    is_parted = (valleys.sureness > SURE) & (valleys.height < MAX_HEIGHT)
    points = points * np.where(is_parted, points[:, 0].std() / points.std(0), 1)
    return Encoding(columns, centre, shown), points / np.sqrt(points.var(0).mean())


def principal_axes(centred: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` directions of most variance, as columns."""
    if centred.shape[1] > 8 * count:
        return randomized_svd(centred, count, random_state=0)[2].T
    return np.linalg.eigh(centred.T @ centred)[1][:, : -count - 1 : -1]


def _category_weights(cells: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """The root of the share of each category's variance that the other columns explain.

    Rows are always far apart across a category, so one that has nothing to do with the other
    columns would still cut every cluster. The weight √2 puts two levels two units apart.
    """
    places = np.unique(owners, return_inverse=True)[1]
    start, batches = cells.shape[1] - len(owners), places % MAX_REGRESSIONS
    left = np.empty(len(owners))
    for batch in np.unique(batches):
        own = start + np.flatnonzero(batches == batch)
        flags, others = cells[:, own], np.delete(cells, own, axis=1)
        if others.shape[1] > (most := min(MAX_AXES, max(1, len(cells) // 4))):
            others = others @ principal_axes(others, most)
        slopes, _, rank, _ = np.linalg.lstsq(others, flags)
        left[own - start] = ((flags - others @ slopes) ** 2).sum(0) / (1 - rank / len(cells))
    total = np.bincount(places, (cells[:, start:] ** 2).sum(0))
    # A category with very rare levels may not vary among these rows, which are a sample.
    explained = (total - np.bincount(places, left)) / np.where(total > 0, total, 1)
    return np.sqrt(2 * np.maximum(explained, MIN_SHARED))[places]
