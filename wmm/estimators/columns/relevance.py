"""Which columns cannot have to do with any clusters, and how much each has with those found."""

import numpy as np
import pandas as pd
from scipy.stats import chi2, entropy

from wmm.inference.tree.modality import SURE, find_valleys

MAX_COLUMNS, MAX_CELLS, MIN_ROWS = 1000, 200_000, 100  # that are tested; fewer rows show too little
SLIPS = 0.1  # about how many columns of noise pass each test by chance, however many there are
PLAIN = 1e-9  # the p-value at which a column plainly depends on others
MAX_BINS = 32


def find_idle(numbers: np.ndarray, flags: np.ndarray, rounding: np.ndarray) -> np.ndarray:
    """Which of (rows, columns) `numbers` have one mode, and depend on no other column or flag.

    None is called idle unless another is plainly not, since a few that passed by chance would then
    drown a weak signal that is spread over all.
    """
    columns = numbers.shape[1]
    if not 2 <= columns <= MAX_COLUMNS or len(numbers) < MIN_ROWS:
        return np.zeros(columns, bool)
    rows = slice(max(MAX_CELLS // columns, 5 * MIN_ROWS))
    # Otherwise every step of a coarse scale would be a valley.
    blur = np.random.default_rng(0).uniform(-0.5, 0.5, numbers[rows].shape)
    valleys = find_valleys(numbers[rows] + np.sqrt(12 * rounding) * blur).sureness
    chances = _chances_of_independence(numbers[rows], flags[rows])
    is_plain = (chances < PLAIN) | (valleys > SURE)
    level = SLIPS / columns
    return (chances > level) & (valleys < np.sqrt(-2 * np.log(level))) & is_plain.any()


def _chances_of_independence(numbers: np.ndarray, flags: np.ndarray) -> np.ndarray:
    """For each column, a p-value from the correlations of its ranks and of their squares.

    It is the lesser of two: for the strongest correlation, and for all of them together.
    """
    count = numbers.shape[1]
    ranks = pd.DataFrame(numbers).rank(pct=True).to_numpy()
    ranks = ranks - np.nanmean(ranks, 0)
    terms = np.hstack([ranks, ranks**2, flags])
    is_seen = ~np.isnan(terms)
    terms = np.nan_to_num(terms - np.nanmean(terms, 0))
    terms /= np.sqrt(np.maximum((terms**2).sum(0) / is_seen.sum(0), 1e-12))
    own, owners = slice(2 * count), np.append(np.tile(range(count), 2), np.full(flags.shape[1], -1))
    shared = 1.0 * is_seen[:, own].T @ is_seen
    squares = (terms[:, own].T @ terms) ** 2 / np.maximum(shared, 1)
    squares[owners[own, None] == owners] = 0
    squares = np.hstack(np.split(squares, 2))
    tests = squares.shape[1] - 4
    return 2 * np.minimum(tests * chi2.sf(squares.max(1), 1), chi2.sf(squares.sum(1), tests))


def relevance(table: np.ndarray, labels: np.ndarray, is_named: np.ndarray) -> np.ndarray:
    """The share of the entropy of the rows' cluster `labels` that each column alone removes.

    A column is cut at its quantiles, unless it `is_named` and so holds the codes of a category.
    """
    bins = int(np.clip(np.sqrt(len(table)) / 1.5, 2, MAX_BINS))
    ranks = pd.DataFrame(table).rank(method="min", pct=True).to_numpy()
    found = np.zeros(table.shape[1])
    for at, cells in enumerate(np.where(is_named, table, np.ceil(bins * ranks)).T):
        is_seen = ~np.isnan(cells)
        own, clusters = cells[is_seen].astype(int), labels[is_seen]
        if len(np.unique(clusters)) > 1:
            both = _entropy(own * (labels.max() + 1) + clusters)
            found[at] = 1 + (_entropy(own) - both) / _entropy(clusters)
    return found.clip(0, 1)


def _entropy(codes: np.ndarray) -> float:
    """With Miller's correction, without which noise would seem to tell something."""
    counts = np.bincount(codes)
    return float(entropy(counts) + (np.count_nonzero(counts) - 1) / (2 * len(codes)))
