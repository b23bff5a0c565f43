"""Running one draw forwards: rows at latent points, and rows whose missing cells are drawn."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import jax
import numpy as np
from scipy.special import gammaincinv, ndtri, softmax
from scipy.stats import qmc

from wmm.inference.predictive.integrals import BATCH, BLOCK, predict
from wmm.inference.predictive.predictors import Predictor, StudentMixture, freeze
from wmm.inference.runtime.compilation import compiled, pad
from wmm.models.arrays import Array
from wmm.models.warps.posterior import WarpPosterior

PICKS = 16  # completions of a row from one set of importance samples

Result = TypeVar("Result")

_moments, _jacobian = compiled(WarpPosterior.moments), compiled(WarpPosterior.jacobian)
_given = compiled(StudentMixture.given)


def in_batches(task: Callable[[np.ndarray], Result], rows: np.ndarray, size: int = BATCH) -> Result:
    """Apply a compiled, row by row `task` to any number of rows, in batches of one shape."""
    parts = [task(pad(rows[at : at + size], size)) for at in range(0, max(len(rows), 1), size)]
    return jax.tree.map(lambda *arrays: np.concatenate(arrays)[: len(rows)], *parts)


def warp_at(draw: Predictor, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of each column at (n, latent) points."""
    if draw.warped is None:
        return points, np.zeros_like(points)
    mean, variance = moments_at(draw.warped.warp, points)
    scale = np.asarray(draw.warped.column_scale)
    return np.asarray(mean) * scale, np.outer(variance, scale**2)


def moments_at(warp: WarpPosterior, points: np.ndarray) -> tuple[Array, Array]:
    """`WarpPosterior.moments`, for code outside a compiled function."""
    return in_batches(partial(_moments, warp), points)


def slopes_at(warp: WarpPosterior, points: np.ndarray) -> np.ndarray:
    """`WarpPosterior.jacobian`, for code outside a compiled function."""
    return np.asarray(in_batches(partial(_jacobian, warp), points))


def complete(draw: Predictor, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draws of the cells that are NaN, given the others: (rows, `PICKS`, columns)."""
    cube = qmc.LatinHypercube(rows.shape[1] + 2, rng=rng).random(PICKS).clip(1e-9, 1 - 1e-9)
    if draw.warped is None:
        parts = np.split(rows, range(BLOCK, len(rows), BLOCK))
        drawn = np.vstack([_from_mixture(draw.mixture, part, cube) for part in parts])
    else:
        latent_dim = draw.mixture.shapes.mean.shape[1]
        fresh = draw._replace(warped=draw.warped._replace(frozen=freeze(latent_dim, rng)))
        points = np.asarray(predict(fresh, rows, np.tile(cube[:, 0], (len(rows), 1))).drawn)
        moments = warp_at(draw, points.reshape(-1, latent_dim))
        mean, variance = (part.reshape(len(rows), PICKS, -1) for part in moments)
        drawn = mean + np.sqrt(variance) * ndtri(cube[:, 2:])
    return np.where(np.isnan(rows)[:, None], drawn, rows[:, None])


def _from_mixture(mixture: StudentMixture, rows: np.ndarray, cube: np.ndarray) -> np.ndarray:
    """A Student-t given k cells is one with k more degrees of freedom, as wide as they are far."""
    terms, known = jax.tree.map(np.asarray, in_batches(partial(_given, mixture), rows, BLOCK))
    owners = (softmax(terms, axis=1).cumsum(1)[:, None, :-1] <= cube[:, :1]).sum(2)
    at, dof = (np.arange(len(rows))[:, None], owners), np.asarray(mixture.dof)[owners]
    squares = 2 * gammaincinv(0.5 * (dof + (~np.isnan(rows)).sum(1, keepdims=True)), cube[:, 1])
    radii = np.sqrt((dof + known.distances[at]) / np.maximum(squares, 1e-12))
    offsets = np.einsum("npij,pj->npi", known.spread[at], ndtri(cube[:, 2:]))
    return known.mean[at] + radii[..., None] * offsets
