"""Rows that count several times, because they repeat or because they have weights.

Borders are drawn among the distinct rows, so that no tie can make a cluster. The counts then enter
the density: the unwarped mixtures are fitted again, and a posterior's components are reweighted.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax, softmax

from wmm.estimators.checks import FEWEST_ROWS
from wmm.estimators.preparation import Prepared
from wmm.inference.predictive.ensemble import Ensemble
from wmm.inference.predictive.integrals import predict
from wmm.inference.tree.bagging import Bag
from wmm.inference.tree.factors import Fold
from wmm.inference.tree.gaussians import e_step
from wmm.inference.tree.quick import FOLDS, STEPS
from wmm.inference.tree.survey import MAX_ROWS

MAX_REPEATED_CELLS = 5_000_000  # that weights may add to a table


def read_weights(sample_weight: ArrayLike, rows: int) -> np.ndarray:
    """The weights of a table's `rows`, which must be counts."""
    try:
        weights = np.asarray(sample_weight, float)
    except (TypeError, ValueError):
        raise ValueError("sample_weight must be numbers.") from None
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight must have shape ({rows},), not {weights.shape}.")
    if not (is_count := (weights >= 0) & (weights < 2**53) & (weights == weights.round())).all():
        row = is_count.argmin()
        raise ValueError(
            f"The weight of row {row} is {weights[row]:g}, but weights are counts: scale and round "
            "them to whole numbers from 0."
        )
    if np.count_nonzero(weights) < FEWEST_ROWS:
        raise ValueError(f"A fit needs at least {FEWEST_ROWS} rows whose weight is above zero.")
    return weights


def repeats(weights: np.ndarray, columns: int) -> np.ndarray:
    """Each row's position as often as its weight, or proportionally less if that is too many."""
    share = min(1.0, MAX_REPEATED_CELLS / columns / weights.sum())
    return np.repeat(np.arange(len(weights)), np.ceil(share * weights).astype(int))


def collapsed(prepared: Prepared, table: np.ndarray, rows: np.ndarray) -> Prepared:
    """What was `prepared` from ``table[rows]``, in terms of the `table` itself."""
    places = np.full(len(table), -1)
    places[rows] = prepared.places
    return prepared._replace(original=table, order=rows[prepared.order], places=places)


def counts_of(prepared: Prepared, weights: np.ndarray | None) -> np.ndarray | None:
    """How many rows each fitted one stands for, unless it stands only for itself."""
    is_fitted = prepared.places >= 0
    # Rows that are alike by rounding are all in the table, as often as they occur.
    if len(np.unique(prepared.places[is_fitted])) < len(prepared.table):
        return None
    own = None if weights is None else weights[is_fitted]
    counts = np.bincount(prepared.places[is_fitted], own)
    return counts if np.ptp(counts) else None


def weighted_bag(
    bag: Bag, table: np.ndarray, rounding: np.ndarray, counts: np.ndarray, rng: np.random.Generator
) -> Bag:
    """The `bag` after more steps of EM, in which the table's rows have these `counts`."""
    rest, weights = _thinned(counts[MAX_ROWS:], rng)
    table = bag.filled(np.vstack([table[:MAX_ROWS], table[MAX_ROWS + rest]]))
    weights, members = np.append(counts[:MAX_ROWS], weights), []
    for at, terms in enumerate(bag.log_terms(table)):
        is_used = np.arange(len(table)) % FOLDS != at
        fold = Fold.of(table, bag.columns, rounding, is_used, weights)
        members.append(fold.fit(e_step(terms[:, is_used])[0], STEPS // 2))
    return Bag.of(members, bag.columns)


def weighted_ensemble(
    ensemble: Ensemble, numbers: np.ndarray, counts: np.ndarray, rng: np.random.Generator
) -> Ensemble:
    """The `ensemble`, whose components have gained the further `counts` of the rows in them."""
    rows, extra = _thinned(counts / counts.min() - 1, rng)
    mixture = ensemble.predictors.mixture
    sizes = len(counts) * np.exp(mixture.log_weights)
    for at, own in enumerate(sizes):
        own += extra @ softmax(np.asarray(predict(ensemble.draw(at), numbers[rows]).log_terms), 1)
    with np.errstate(divide="ignore"):
        mixture = mixture._replace(log_weights=log_softmax(np.log(sizes), 1))
    return ensemble._replace(predictors=ensemble.predictors._replace(mixture=mixture))


def _thinned(weights: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """At most `MAX_ROWS` positions, and weights under which they stand for all."""
    if len(rows := np.flatnonzero(weights)) <= MAX_ROWS:
        return rows, weights[rows]
    times = rng.multinomial(MAX_ROWS, weights / weights.sum())
    return np.flatnonzero(times), times[times > 0] * weights.sum() / MAX_ROWS
