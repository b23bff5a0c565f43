"""Whether the values along one axis fall into groups, with a valley between them."""

from typing import NamedTuple

import numpy as np

BINS = 64
WIDTHS = (2, 4, 8, 12)  # of the windows that are compared, in bins
SURE = 5.0  # standard errors; the best valley of an even spread has under three, and seldom four


class Valleys(NamedTuple):
    """For each axis, the window that most surely has fewer values than one on either side."""

    sureness: np.ndarray  # (axes,): the difference of the counts, in standard errors
    height: np.ndarray  # its count over the lesser of theirs


def find_valleys(points: np.ndarray, min_share: float = 0.0) -> Valleys:
    """For (rows, axes) points, with NaN for a missing cell. Each side must hold `min_share`."""
    low, high = np.fmin.reduce(points), np.fmax.reduce(points)
    places = (points - low) / np.where(high > low, high - low, 1) * BINS
    bins = np.nan_to_num(places.clip(max=BINS - 1), nan=BINS).astype(int)
    counts = np.array([np.bincount(axis, minlength=BINS + 1)[:BINS] for axis in bins.T])
    below, sureness, heights = np.pad(counts.cumsum(1), [(0, 0), (1, 0)]), [], []
    for width in WIDTHS:
        windows = below[:, width:] - below[:, :-width]
        left = np.maximum.accumulate(windows, 1)
        right = np.maximum.accumulate(windows[:, ::-1], 1)[:, ::-1]
        sides = np.minimum(below[:, :-width], below[:, -1:] - below[:, width:])
        peaks = np.where(sides >= min_share * below[:, -1:], np.minimum(left, right), windows)
        # The root of a Poisson count has a variance of a quarter, whatever its mean.
        sureness.append(np.sqrt(2) * (np.sqrt(peaks + 0.375) - np.sqrt(windows + 0.375)))
        heights.append(windows / np.maximum(peaks, 1))
    best = np.arange(len(counts)), np.hstack(sureness).argmax(1)
    return Valleys(np.hstack(sureness)[best], np.hstack(heights)[best])
