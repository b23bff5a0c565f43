"""The shapes of two groups of rows, which tell two humps from two stretches of one band."""

from typing import NamedTuple

import numpy as np

HALVED_GAUSSIAN = np.sqrt(2 / (np.pi - 2))  # the separation of its halves
AXES = 3  # the principal axes in which a bend is sought
DEGREE = 3  # of the polynomial that follows it
# Tails far heavier than a Gaussian's throw out clumps by chance, and so count against a border.
KURTOSIS_TAPER = (-1, 0.3, 1, 2), (-1, 0.3, 0.3, -0.3)


class Outline(NamedTuple):
    """Each measure is zero for a Gaussian that is cut in half, or near it."""

    # The log of the groups' kurtosis along their own lengths, over a Gaussian's. A cluster thins
    # out towards its ends, and a stretch that chance has cut from a band does not.
    kurtosis: float = 0.0
    # −log(1 − R²) of one smooth curve through both. Mixtures part a band wherever it bends.
    bend: float = 0.0
    # The log of the distance between their means, over the sum of their spreads along it.
    separation: float = 0.0

    @classmethod
    def of(cls, first: np.ndarray, second: np.ndarray) -> "Outline":
        """For two sets of (rows, axes) points. The bounds keep any one measure from deciding."""
        sides, apart = (first, second), first.mean(0) - second.mean(0)
        kurtosis = np.average([_kurtosis(side) for side in sides], weights=list(map(len, sides)))
        ratio = apart @ apart / (sum((side @ apart).std() for side in sides) + 1e-12)
        return cls(
            float(np.interp(kurtosis, *KURTOSIS_TAPER)),
            float(np.clip(_bend(np.vstack(sides)), 0, 1.5)),
            float(np.log(np.clip(ratio, 0.5, 5) / HALVED_GAUSSIAN)),
        )


def _principal(points: np.ndarray) -> np.ndarray:
    centred = points - points.mean(0)
    return centred @ np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :AXES]


def _kurtosis(points: np.ndarray) -> float:
    squares = _principal(points)[:, 0] ** 2
    return float(np.log(max((squares**2).mean() / (squares.mean() ** 2 + 1e-300), 1) / 3))


def _bend(points: np.ndarray) -> float:
    along, across = np.hsplit(_principal(points), [1])
    powers = np.vander(along[:, 0] / (along.std() + 1e-12), DEGREE + 1)
    if len(points) < 2 * len(powers.T) or not across.any():
        return 0.0
    residuals = across - powers @ np.linalg.lstsq(powers, across)[0]
    left = (residuals**2).sum() / (len(points) - DEGREE - 1)
    return -float(np.log(left / across.var(0, ddof=1).sum() + 1e-9))
