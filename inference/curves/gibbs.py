"""A blocked Gibbs sampler for `models.curve`, on rows that are centred and of unit spread."""

from typing import NamedTuple

import numpy as np

from wmm.models import curve
from wmm.models.curve import GRID

WINDOW = 6  # amplitudes among which a sweep chooses
MIN_NOISE = 1e-8  # a variance, which keeps the arithmetic finite for rows exactly on a line


class State(NamedTuple):
    """One draw."""

    closed: bool
    places: np.ndarray  # (rows,): each one's point of the grid
    precisions: np.ndarray  # (rows,): the gamma variables that make the noise a Student-t
    table: np.ndarray  # (rows, columns), with missing cells drawn
    noise: np.ndarray  # (columns,): σ²
    degrees: float
    path: np.ndarray  # (grid, columns)
    amplitudes: np.ndarray | None = None  # (columns,): their places among `curve.AMPLITUDES`
    score: float = -np.inf  # the log likelihood less the path's divergence: nearly an ELBO

    def used_path(self) -> np.ndarray:
        """A loop back to its start, or an open path from its first row to its last."""
        if self.closed:
            return np.vstack([self.path, self.path[:1]])
        return self.path[self.places.min() : self.places.max() + 1]


def initial_state(table: np.ndarray, places: np.ndarray, noise: np.ndarray, closed: bool) -> State:
    """From a complete `table`, with `places` from 0 to 1. The first sweep draws the path."""
    points = (places * GRID).astype(int).clip(0, GRID - 1)
    path, noise = np.zeros((GRID, table.shape[1])), noise.clip(MIN_NOISE)
    return State(closed, points, np.ones(len(table)), table, noise, curve.DEGREES[-1], path)


def run(state: State, rows: np.ndarray, sweeps: int, rng: np.random.Generator) -> list[State]:
    """The state after each sweep, without its table."""
    states = []
    for _ in range(sweeps):
        state = sweep(state, rows, rng)
        states.append(state._replace(table=np.zeros(0)))
    return states


def sweep(state: State, rows: np.ndarray, rng: np.random.Generator) -> State:
    """Draw the path, the noise, the histogram, and then all that belongs to each of the `rows`."""
    seen = ~np.isnan(rows)
    cells, (path, amplitudes, divergence) = seen.sum(1), draw_path(state, rng)
    squares = np.nan_to_num(rows - path[state.places]) ** 2
    noise = _draw_noise(state.precisions @ squares, seen.sum(0), state.noise, rng)
    counts, degrees = np.bincount(cells)[:, None], curve.DEGREES
    logs = curve.log_kernel((squares @ (1 / noise))[:, None], cells[:, None], degrees).sum(0)
    constants = counts * curve.log_constant(np.arange(len(counts))[:, None], degrees)
    nu = float(degrees[_choose(logs + constants.sum(0), rng)])

    edges = curve.LOOP_EDGES if state.closed else curve.EDGES
    weights = rng.dirichlet(1 + np.histogram(state.places, edges)[0])
    prior = (weights / np.diff(edges)).repeat(np.diff(edges))
    distances = curve.squared_distances(rows, path, noise)
    shares, log_totals = place_shares(distances, cells, nu, prior)
    places = (shares.cumsum(1) < rng.random((len(rows), 1), np.float32)).sum(1).clip(0, GRID - 1)
    own = distances[np.arange(len(rows)), places].clip(0)
    precisions = rng.gamma((nu + cells) / 2, 2 / (nu + own))
    drawn = path[places] + rng.normal(size=rows.shape) * np.sqrt(noise / precisions[:, None])

    fit = log_totals.sum() + constants.sum(0)[degrees == nu][0] - seen.sum(0) @ np.log(noise) / 2
    table = np.where(seen, rows, drawn)
    return State(
        state.closed, places, precisions, table, noise, nu, path, amplitudes, fit - divergence
    )


def place_shares(
    distances: np.ndarray, cells: np.ndarray, degrees: float, prior: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """P(each point | row), and the log of what normalises it, from (rows, points) `distances`."""
    # These are the sampler's largest arrays, and single precision halves its time.
    narrow = distances.astype(np.float32).clip(0), cells[:, None].astype(np.float32)
    logs = curve.log_kernel(*narrow, degrees)
    highest = logs.max(1, keepdims=True)
    # The floor avoids subnormal numbers, whose arithmetic is slow.
    shares = np.exp((logs - highest).clip(-50)) * prior.astype(np.float32)
    totals = shares.sum(1, keepdims=True)
    return shares / totals, (np.log(totals) + highest)[:, 0].astype(float)


def draw_path(state: State, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, float]:
    """The amplitudes with the path integrated out, and then the path: (grid, columns).

    One eigendecomposition of ΦᵀWΦ makes the weights independent, for every column and amplitude.
    Also returns the Kullback–Leibler divergence of their conditional from their prior.
    """
    design = curve.basis(state.closed)[state.places]
    weighted = design.T * state.precisions
    values, vectors = np.linalg.eigh(weighted @ design)
    information = values.clip(0)[:, None] / state.noise
    pulls = vectors.T @ (weighted @ state.table) / state.noise
    chosen = _draw_amplitudes(state.amplitudes, information, pulls, rng)
    prior = curve.AMPLITUDES[chosen] ** 2
    variance = prior / (1 + prior * information)
    mean = variance * pulls
    divergence = ((variance + mean**2) / prior - 1 - np.log(variance / prior)).sum() / 2
    weights = mean + np.sqrt(variance) * rng.normal(size=mean.shape)
    return curve.basis(state.closed) @ (vectors @ weights), chosen, float(divergence)


def _draw_amplitudes(
    present: np.ndarray | None, information: np.ndarray, pulls: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Their common mean and then each column's, or at the start one for all."""
    logs, columns = np.log(curve.AMPLITUDES), np.arange(pulls.shape[1])

    def log_likelihood(choices: np.ndarray) -> np.ndarray:
        variances = curve.AMPLITUDES[choices][:, None] ** 2
        gains = 1 + variances * information
        return (variances * pulls**2 / gains - np.log(gains)).sum(1) / 2

    if present is None:
        return np.full(
            len(columns), _choose(log_likelihood(np.arange(len(logs))[:, None]).sum(1), rng)
        )
    common = rng.normal(logs[present].mean(), curve.AMPLITUDE_LOG_SD / len(columns) ** 0.5)
    # A window that is laid at random over the present value leaves the posterior invariant.
    window = present - rng.integers(WINDOW, size=len(columns)) + np.arange(WINDOW)[:, None]
    choices = window.clip(0, len(logs) - 1)
    scores = log_likelihood(choices) - ((logs[choices] - common) / curve.AMPLITUDE_LOG_SD) ** 2 / 2
    scores[choices != window] = -np.inf
    return choices[(scores + rng.gumbel(size=scores.shape)).argmax(0), columns]


def _draw_noise(
    squares: np.ndarray, counts: np.ndarray, noise: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The columns' common scale s² given their `noise`, and then their new σ²."""
    pooling = curve.NOISE_POOLING
    common = rng.gamma(pooling * len(noise) / 2, 2 / (pooling / noise).sum())
    return ((squares + pooling * common) / rng.chisquare(counts + pooling)).clip(MIN_NOISE)


def _choose(logs: np.ndarray, rng: np.random.Generator) -> int:
    return int(np.argmax(logs + rng.gumbel(size=len(logs))))
