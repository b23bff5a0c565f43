"""One draw of a table's missing numbers, on which its clusters can be sought.

Expected values would not do: a row that could be of two clusters would lie between them, and such
rows would make a bridge or a cluster of their own.
"""

import numpy as np
from sklearn.impute import KNNImputer

from wmm.inference.tree.bagging import Bag
from wmm.inference.tree.encoding import Columns
from wmm.inference.tree.factors import Fold, one_hot
from wmm.inference.tree.gaussians import k_means

MAX_DONORS = 1024
ROUNDS = 3
DRAWS = 32  # all rows share these, and each takes another than its neighbours in the table


def with_drawn_numbers(
    table: np.ndarray, columns: Columns, rounding: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Start from each row's nearest donor, and go on by stochastic EM for a mixture."""
    numbers, filled = columns.numbers(table), table.copy()
    if not len(wanting := np.flatnonzero(np.isnan(numbers).any(1))):
        return filled
    numeric = np.flatnonzero(columns.n_levels == 0)
    donors = KNNImputer(n_neighbors=1, keep_empty_features=True).fit(numbers[:MAX_DONORS])
    filled[:, numeric] = donors.transform(numbers)
    count = int(np.sqrt(len(table)) // 2) + 1
    for turn in range(ROUNDS):
        is_used = np.arange(len(table)) % ROUNDS != turn
        labels = k_means(columns.numbers(filled[is_used]), count, rng)
        mixture = Fold.of(filled, columns, rounding, is_used).fit(one_hot(labels, count), ROUNDS)
        for rows in np.array_split(wanting, 1 + len(wanting) // 256):
            drawn = Bag.of([mixture], columns).complete(table[rows], DRAWS, rng)
            own = np.arange(len(rows))
            filled[np.ix_(rows, numeric)] = columns.numbers(drawn[own, own % DRAWS])
    return filled
