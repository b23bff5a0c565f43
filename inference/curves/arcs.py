"""Polylines, as (points, columns) arrays, measured by arc length."""

import numpy as np
from scipy.interpolate import make_interp_spline

POINTS = 201  # of a path, at equal steps of arc length
PROJECTION_STEPS = 4  # of Gauss–Newton, from a point's own share of the length


def by_arc_length(path: np.ndarray, shares: np.ndarray | None = None) -> np.ndarray:
    """The points of a polyline at these `shares` of its length, or at `POINTS`."""
    lengths = arc_lengths(path)
    wanted = (np.linspace(0, 1, POINTS) if shares is None else shares) * lengths[-1]
    return np.column_stack([np.interp(wanted, lengths, column) for column in path.T])


def arc_lengths(path: np.ndarray) -> np.ndarray:
    return np.append(0, np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum())


def cross_sections(draws: np.ndarray, closed: bool) -> np.ndarray:
    """Where each draw passes each point of the draws' mean: (draws, points, columns).

    Draws differ in where they end, and so slide along one another at equal shares of their length.
    That says nothing of where the path lies. A draw that stops short keeps its last offset.
    """
    mean, points = draws.mean(0), np.arange(POINTS)
    line = make_interp_spline(points, mean, bc_type="periodic" if closed else "natural")
    slope, feet = line.derivative(), np.broadcast_to(points, draws.shape[:2]).astype(float)
    for _ in range(PROJECTION_STEPS):
        tangents = slope(feet)
        feet += ((draws - line(feet)) * tangents).sum(2) / (tangents**2).sum(2).clip(1e-300)
        feet = feet.clip(points - POINTS / 4, points + POINTS / 4)
        feet = feet if closed else feet.clip(0, POINTS - 1)
    offsets, tangents = draws - line(feet), slope(feet)
    # What is left along the tangent belongs to points beyond the mean's ends.
    offsets -= (
        tangents * ((offsets * tangents).sum(2) / (tangents**2).sum(2).clip(1e-300))[..., None]
    )
    period = POINTS - 1 if closed else None
    sections = [
        [np.interp(points, at, column, period=period) for column in own.T]
        for at, own in zip(np.maximum.accumulate(feet, 1), offsets, strict=True)
    ]
    return mean + np.swapaxes(sections, 1, 2)


def aligned(draws: np.ndarray) -> np.ndarray:
    """Draws of a loop, each turned to lie along the first. Its origin drifts as the chain runs."""
    spectra = np.fft.rfft(draws[:, :-1], axis=1)
    fine = 16 * POINTS
    shifts = np.fft.irfft((spectra * spectra[0].conj()).sum(2), fine).argmax(1) / fine
    shares = (np.arange(POINTS) % (POINTS - 1) / (POINTS - 1) + shifts[:, None]) % 1
    return np.array([by_arc_length(*pair) for pair in zip(draws, shares, strict=True)])


def oriented(draws: np.ndarray, closed: bool) -> np.ndarray:
    """So that positions rise with the first column that varies, and a loop starts at its least."""
    mean = draws.mean(0)
    spreads = mean.std(0)
    first, *others = np.flatnonzero(spreads >= spreads.max() / 4)
    if not closed:
        return draws if mean[0, first] <= mean[-1, first] else draws[:, ::-1]
    order = (np.arange(POINTS) + mean[:-1, first].argmin()) % (POINTS - 1)
    second = mean[order, others[0] if others else first]
    return draws[:, order if second[POINTS // 8] >= second[-POINTS // 8] else order[::-1]]
