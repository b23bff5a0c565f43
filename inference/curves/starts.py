"""Choosing the ordering that the sampler starts from, and with it whether the path is closed."""

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.spatial.distance import cdist
from scipy.stats import rankdata
from sklearn.neighbors import NearestNeighbors

from wmm.inference.curves import gibbs
from wmm.inference.curves.arcs import arc_lengths, by_arc_length
from wmm.inference.curves.gibbs import State
from wmm.inference.curves.orderings import Ordering, agreement, factors_of, orderings
from wmm.models import curve

SWEEPS = 16  # with which each ordering is tried
MAX_FOLDED = 0.05  # the share of a curve's rows that may lie beside another stretch of it
# Nats in favour of a closed path with rows all round it. An open one fits those rows as well, but
# its ends would seldom meet by chance.
CLOSING = 10.0
SAME_ROUTE = 0.97  # the circular rank correlation of two paths that differ only in being closed
MIN_HOLE = 4.0  # between two stretches of a path, in standard deviations of the noise
GAP_CHANCE = 0.002  # a gap among a loop's rows that is less likely than this opens it


def best_start(
    rows: np.ndarray, table: np.ndarray, thickest: float, rng: np.random.Generator
) -> State | None:
    """The short chain of best evidence. `table` is `rows` with any missing cells filled.

    If `thickest` is finite, there is none for a cluster of more `thickness` about that chain's
    path, or for one that the path fills by folding.
    """
    guesses = orderings(table, factors := factors_of(table))
    residuals = (_residuals(table, guess) for guess in guesses)
    # Most clusters are plainly no curves, and are spared the sampler.
    thinnest = min(thickness(table, each, _variances(each)) for each in residuals)
    if thinnest > 1.5 * thickest:
        return None
    # Each column has a path of its own, so a bend that many columns share would be charged for many
    # times over. The guesses are therefore judged among the factors.
    is_wide = factors is not table
    scores = factors / np.sqrt(factors.var(0).mean()) if is_wide else table
    trials = []
    for guess in guesses:
        states = _short_chain(scores if is_wide else rows, scores, guess, rng)
        if not guess.closed or _is_loop(states[-1]):
            trials.append(states[-1]._replace(score=float(np.mean([one.score for one in states]))))
    best = max(trials, key=lambda trial: trial.score)
    loops = [one for one in trials if one.closed and _closes(one, best)]
    best = best if best.closed else max(loops, key=lambda loop: loop.score, default=best)
    if is_wide:
        best = _short_chain(rows, table, Ordering(best.places / curve.GRID, best.closed), rng)[-1]
    is_thin = thickness(table, table - best.path[best.places], best.noise) <= thickest
    return best if is_thin and (np.isinf(thickest) or _folded(table, best) <= MAX_FOLDED) else None


def _short_chain(
    rows: np.ndarray, table: np.ndarray, guess: Ordering, rng: np.random.Generator
) -> list[State]:
    """Its second half."""
    noise = _variances(_residuals(table, guess))
    first = gibbs.initial_state(table, guess.places, noise, guess.closed)
    return gibbs.run(first, rows, SWEEPS, rng)[SWEEPS // 2 :]


def thickness(table: np.ndarray, residuals: np.ndarray, noise: np.ndarray) -> float:
    """The widest spread of the `residuals` over that of the rows, in units of each column's noise.

    Among many columns some direction is wide by chance, and Marchenko and Pastur's edge says how.
    """
    across, along = (
        np.linalg.norm(each / noise**0.5, 2) for each in (residuals, table - table.mean(0))
    )
    return float(across / (1 + np.sqrt(table.shape[1] / len(table))) / along)


def _folded(table: np.ndarray, state: State) -> float:
    """The share of rows that have a near neighbour which is far from them along the path."""
    points, lengths = table / state.noise**0.5, arc_lengths(state.path / state.noise**0.5)
    direct, neighbours = NearestNeighbors(n_neighbors=5).fit(points).kneighbors()
    along = np.abs(lengths[state.places][neighbours] - lengths[state.places, None])
    along = np.minimum(along, lengths[-1] - along) if state.closed else along
    return float((along > 2 * direct + MIN_HOLE).any(1).mean())


def _residuals(table: np.ndarray, guess: Ordering) -> np.ndarray:
    """About a running mean of the rows in this order."""
    order, mode = np.argsort(guess.places), "wrap" if guess.closed else "nearest"
    means = uniform_filter1d(table[order], max(5, len(table) // 25) | 1, axis=0, mode=mode)
    return table - means[np.argsort(order)]


def _variances(residuals: np.ndarray) -> np.ndarray:
    """With a floor, since rows in the order of one column leave it no residuals."""
    variances = (residuals**2).mean(0)
    return np.maximum(variances, np.median(variances) / 10) + gibbs.MIN_NOISE


def _closes(loop: State, other: State) -> bool:
    """Whether a loop takes the rows in the order that the `other` does, and fits nearly as well."""
    turns = (Ordering(rankdata(one.places) / len(one.places), True) for one in (loop, other))
    return loop.score > other.score - CLOSING and agreement(*turns) > SAME_ROUTE


def _is_loop(state: State) -> bool:
    """Whether a closed path has a hole, and rows all round it.

    One can also fit an open curve, by running out and back or by crossing from end to end. Among
    rows at random, a gap is to the sum of the k on either side as a Lomax variable of shape 2k.
    """
    points = by_arc_length(state.used_path() / state.noise**0.5)[:-1]
    steps = np.abs(np.arange(len(points)) - np.arange(len(points))[:, None])
    is_far = np.minimum(steps, len(points) - steps) >= len(points) / 4
    if np.median(np.where(is_far, cdist(points, points), np.inf).min(1)) < MIN_HOLE:
        return False
    lengths = arc_lengths(state.used_path())
    places = np.sort(lengths[state.places])
    gaps, side = np.diff(places, append=places[0] + lengths[-1]), min(15, len(places) // 3)
    beside = sum(np.roll(gaps, step) for step in range(-side, side + 1) if step)
    ratio = (gaps / (beside + lengths[-1] / curve.GRID)).max()
    return bool(len(gaps) * (1 + ratio) ** (-2 * side) > GAP_CHANCE)
