"""Seeded tables of curved clusters in two columns.

Each function returns a (rows, 2) table and its (rows,) labels, with the clusters as equal in size
as they can be and the rows in random order. The shapes reach about one unit from the origin, and
`noise` is the standard deviation of the Gaussian noise on each cell.
"""

from collections.abc import Callable

import numpy as np

__all__ = ["circles", "example", "pinwheel", "semicircles", "spirals"]

Labelled = tuple[np.ndarray, np.ndarray]
Curves = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Takes labels and positions along the curves from 0 to 1, and gives points as complex numbers."""


def spirals(n_rows: int = 200, *, noise: float = 0.02, random_state: int | None = 0) -> Labelled:
    """Two spiral arms, each of which makes three quarters of a turn around the other."""

    def curves(arm: np.ndarray, along: np.ndarray) -> np.ndarray:
        # The square root keeps the outer end from being sparser than the inner.
        radius = np.sqrt(0.25**2 + (1 - 0.25**2) * along)
        return radius * np.exp(1j * np.pi * (arm + 2 * radius))

    return _draw(curves, 2, n_rows, noise, random_state)


def circles(n_rows: int = 200, *, noise: float = 0.02, random_state: int | None = 0) -> Labelled:
    """Two concentric circles."""

    def curves(ring: np.ndarray, along: np.ndarray) -> np.ndarray:
        return (1 - ring / 2) * np.exp(2j * np.pi * along)

    return _draw(curves, 2, n_rows, noise, random_state)


def semicircles(
    n_rows: int = 300, *, noise: float = 0.02, random_state: int | None = 0
) -> Labelled:
    """Three interlocking semicircles, the middle one upside down."""

    def curves(arc: np.ndarray, along: np.ndarray) -> np.ndarray:
        side = (-1.0) ** arc
        return 0.62 * (arc - 1) + 0.5 * np.exp(1j * np.pi * side * along) - 0.1j * side

    return _draw(curves, 3, n_rows, noise, random_state)


def pinwheel(n_rows: int = 250, *, noise: float = 0.02, random_state: int | None = 0) -> Labelled:
    """Five arms that bend as they leave the centre."""

    def curves(arm: np.ndarray, along: np.ndarray) -> np.ndarray:
        return (0.3 + 0.7 * along) * np.exp(1j * (2 * np.pi * arm / 5 + 1.1 * along**2))

    return _draw(curves, 5, n_rows, noise, random_state)


def example(n_rows: int = 210, *, noise: float = 0.02, random_state: int | None = 0) -> Labelled:
    """The table of ``wmm demo``: two nested arches above a wave, which k-means cuts across."""

    def curves(curve: np.ndarray, along: np.ndarray) -> np.ndarray:
        across = 2 * along - 1
        arch = (1 - 0.45 * curve) * np.exp(1j * np.pi * (0.5 + 0.45 * across)) - 0.2j
        wave = across + 1j * (0.17 * np.sin(np.pi * across) - 0.6)
        return np.where(curve < 2, arch, wave)

    return _draw(curves, 3, n_rows, noise, random_state)


def _draw(curves: Curves, count: int, n_rows: int, noise: float, seed: int | None) -> Labelled:
    if n_rows < count:
        raise ValueError(f"n_rows must be at least {count}, one for each cluster, not {n_rows}.")
    if not 0 <= noise < np.inf:
        raise ValueError(f"noise must be zero or a positive number, not {noise}.")
    rng = np.random.default_rng(seed)
    places, labels = np.divmod(rng.permutation(n_rows), count)
    # One row in each equal stretch of a curve, so that chance leaves no gap that splits it.
    points = curves(labels, (places + rng.random(n_rows)) / np.bincount(labels)[labels])
    return np.column_stack([points.real, points.imag]) + rng.normal(0, noise, (n_rows, 2)), labels
