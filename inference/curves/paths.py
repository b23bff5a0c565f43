"""The posterior of one cluster's path, by arc length, and the places of rows along it."""

from typing import NamedTuple

import numpy as np
from sklearn.impute import KNNImputer

from wmm.inference.curves import gibbs
from wmm.inference.curves.arcs import POINTS, aligned, by_arc_length, oriented
from wmm.inference.curves.starts import best_start
from wmm.models import curve

MIN_ROWS, MAX_ROWS = 10, 1000  # that a path needs, and that are worth the time
TRIAL_ROWS = 300  # on which the orderings are tried
WARMUP, DRAWS = 60, 300
CHUNK = 4096  # rows that are placed at once


class Paths(NamedTuple):
    """Draws of a path, each at equal shares of its own length. A loop's last point is its first."""

    draws: np.ndarray  # (draws, points, columns)
    closed: bool
    noise: np.ndarray  # (columns,): the squared scale of a row's Student-t scatter
    degrees: float
    evidence: float  # roughly, of the rows that were fitted, in their units

    def positions(self, rows: np.ndarray, coverage: float) -> np.ndarray:
        """The median and central interval of each row's share of the arc length: (rows, 3).

        The row is placed on the mean path, and that place is blurred by how far the draws slide
        along it. Around a loop, the interval may run below 0 or above 1.
        """
        origin = self.draws[0, 0]
        mean, count = self.draws.mean(0) - origin, POINTS - self.closed
        steps = np.gradient(mean, axis=0)
        # Rows without noise would otherwise fall on the points, and tie.
        noise = self.noise + (steps**2).mean(0) / 2
        pulls = steps / noise / (steps**2 / noise).sum(1, keepdims=True)
        slides = ((self.draws - origin - mean) * pulls).sum(2).std(0)[:count, None] + 1e-3
        apart = np.abs(np.arange(count) - np.arange(count)[:, None])
        blur = np.exp(
            -(((np.minimum(apart, count - apart) if self.closed else apart) / slides) ** 2) / 2
        )
        blur = np.where(blur > 1e-9, blur / blur.sum(1, keepdims=True), 0).astype(np.float32)
        found, levels = [], np.array([0.5, 0.5 - coverage / 2, 0.5 + coverage / 2])
        for some in np.split(rows - origin, range(CHUNK, len(rows), CHUNK)):
            distances = curve.squared_distances(some, mean[:count], noise)
            cells = (~np.isnan(some)).sum(1)
            shares = gibbs.place_shares(distances, cells, self.degrees, np.ones(count))[0]
            found.append(_quantiles(shares @ blur, levels, self.closed))
        return np.concatenate(found)


def fit_paths(rows: np.ndarray, rng: np.random.Generator, thickest: float = np.inf) -> Paths | None:
    """Sample the path of (rows, columns) in random order, from the ordering of best evidence.

    There is none if `best_start` finds that the rows are thicker than `thickest` about it.
    """
    centre, spread = np.nanmean(rows, 0), np.sqrt(np.nanvar(rows, 0).mean())
    rows = (rows - centre) / spread
    table = KNNImputer().fit_transform(rows)
    best = best_start(rows[:TRIAL_ROWS], table[:TRIAL_ROWS], thickest, rng)
    if best is None:
        return None
    places = curve.squared_distances(rows, best.path, best.noise).argmin(1)
    places[:TRIAL_ROWS] = best.places
    first = best._replace(places=places, precisions=np.ones(len(rows)), table=table)
    states = gibbs.run(first, rows, WARMUP + DRAWS, rng)[WARMUP:]
    draws = np.array([by_arc_length(state.used_path()) for state in states])
    draws = aligned(draws) if best.closed else draws
    noise = np.mean([state.noise for state in states], 0) * spread**2
    degrees = float(np.median([state.degrees for state in states]))
    evidence = np.mean([state.score for state in states]) - np.isfinite(rows).sum() * np.log(spread)
    draws = centre + spread * oriented(draws, best.closed)
    return Paths(draws, best.closed, noise, degrees, float(evidence))


def _quantiles(shares: np.ndarray, levels: np.ndarray, closed: bool) -> np.ndarray:
    """Of (rows, points) probabilities, each spread over its point's stretch of the path.

    Around a loop they are counted from the point opposite the row's likeliest.
    """
    count = shares.shape[1]
    starts = (shares.argmax(1, keepdims=True) - count // 2) * closed
    shares = np.take_along_axis(shares, (np.arange(count) + starts) % count, 1)
    totals = shares.cumsum(1)
    at = np.column_stack([(totals < level).sum(1) for level in levels]).clip(0, count - 1)
    total, share = (np.take_along_axis(part, at, 1) for part in (totals, shares))
    within = ((total - levels) / np.maximum(share, 1e-30)).clip(0, 1)
    found = starts + at + 0.5 - within
    if closed:
        return found / count - np.floor(found[:, :1] / count)
    # Each end point stands for half a stretch.
    return np.interp(
        found, [-0.5, 0.5, count - 1.5, count - 0.5], [0, 0.5, count - 1.5, count - 1]
    ) / (count - 1)
