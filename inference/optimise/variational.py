"""Minibatch variational inference, which keeps no parameter for each row.

The global factors q(W) and q(π, μ, R) are conjugate, so they are held as expected sufficient
statistics. Each step draws W from its factor, then a minibatch's (x, z) from their posterior, and
moves the statistics towards the minibatch's: a natural gradient step (Hoffman and Blei's structured
stochastic variational inference). The noise takes an EM step beside them; the other
hyperparameters and the inducing points stay where a fit to a subsample left them.

A missing cell (NaN) is one more local unknown of its row.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from wmm.inference.mcmc.chain import Chain
from wmm.inference.mcmc.gibbs import choose
from wmm.inference.predictive.generation import PICKS, complete
from wmm.inference.predictive.integrals import predict
from wmm.inference.predictive.predictors import (
    Predictor,
    StudentMixture,
    freeze,
    predictor,
    student_mixture,
)
from wmm.inference.protocols import Locator
from wmm.inference.runtime.compilation import as_key, compiled, new_seed, pad
from wmm.inference.runtime.workers import Workers
from wmm.models.arrays import Array
from wmm.models.joint import Target
from wmm.models.latent import normal_wishart
from wmm.models.latent.normal_wishart import Statistics
from wmm.models.warps.fitc import FITC, regress
from wmm.models.warps.posterior import WarpPosterior

MIN_STEPS, MAX_STEPS, ROWS_A_STEP = 10, 40, 128  # a small table has little left to teach
SHARD = 1024  # rows in one task
SHARDS = 2  # tasks in one minibatch


class Fixed(NamedTuple):
    """What the steps leave alone."""

    basis: FITC | None  # None without a warp
    noise_floor: Array  # (columns,)
    locator: Locator | None = None  # gives the latent points, if they are not to be drawn


class Moments(NamedTuple):
    """Expected statistics for each row of the table. Those of the warp are None without one."""

    clusters: Statistics
    gram: Array | None = None  # φ φᵀ / v
    cross: Array | None = None  # φ yᵀ / v
    noise: Array | None = None  # the noise variance that EM proposes


def refine(
    chain: Chain, table: np.ndarray, slots: int, workers: Workers, rng: np.random.Generator
) -> tuple[Predictor, bool]:
    """The mixture's variational posterior for all of `table`, from a chain on its first rows."""
    target, standard = chain.target, chain.state.position.standard
    frozen = None if chain.latent_dim is None else freeze(chain.latent_dim, rng)
    draw = predictor(target, chain.state, frozen, slots=slots)
    latent_prior = partial(_mixture_given, target, standard, float(len(table)))
    return take_steps(
        draw, Fixed(target.basis, target.prior.noise_floor), latent_prior, table, workers, rng
    )


def take_steps(
    draw: Predictor,
    fixed: Fixed,
    latent_prior: Callable[[Statistics], StudentMixture],
    table: np.ndarray,
    workers: Workers,
    rng: np.random.Generator,
) -> tuple[Predictor, bool]:
    """Carry `draw` to all of `table`. `latent_prior` is given the statistics of an average row.

    Returns the posterior as one predictor, and whether all the steps fitted in the time budget.
    """
    batches, moments, given = _minibatches(table, rng), None, draw
    steps = int(np.clip(len(table) // ROWS_A_STEP, MIN_STEPS, MAX_STEPS))
    for step in range(steps):
        workers.report("Variational steps", 0.8 + 0.1 * step / steps)
        jobs = [(next(batches), shard_rng) for shard_rng in rng.spawn(SHARDS)]
        shards = workers.map(partial(_local_step, fixed, given), jobs)
        fresh = jax.tree.map(lambda *parts: np.mean(parts, axis=0), *shards)
        # Large steps first leave the subsample behind; the second half is a plain average.
        rate = 1 / max(2, step - steps // 2 + 2)
        moments = jax.tree.map(
            lambda old, new, r=rate: old + r * (new - old), moments or fresh, fresh
        )
        draw = given = draw._replace(mixture=latent_prior(moments.clusters))
        if draw.warped is not None and fixed.basis is not None:
            floor = np.asarray(np.max(fixed.noise_floor / draw.warped.column_scale**2))
            warped, seed = draw.warped, new_seed(rng)
            warps = _warps_given(seed, warped.warp, fixed.basis, floor, moments, float(len(table)))
            draw, given = (draw._replace(warped=warped._replace(warp=warp)) for warp in warps)
        if workers.spent() > 0.8:
            break
    if draw.warped is not None:
        anchors = draw.warped.anchors
        moved = predict(draw, np.asarray(anchors.outputs * draw.warped.column_scale)).latent
        quick = freeze(moved.shape[1], rng, "quick")
        draw = draw._replace(
            warped=draw.warped._replace(anchors=anchors._replace(points=moved), frozen=quick)
        )
    return draw, step == steps - 1


def _minibatches(table: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    while True:
        order = rng.permutation(len(table))
        for first in range(0, max(len(table) - SHARD, 0) + 1, SHARD):
            yield table[order[first : first + SHARD]]


def _local_step(
    fixed: Fixed, draw: Predictor, job: tuple[np.ndarray, np.random.Generator]
) -> Moments:
    rows, rng = job
    if draw.warped is not None:
        frozen = freeze(draw.warped.anchors.points.shape[1], rng)
        draw = draw._replace(warped=draw.warped._replace(frozen=frozen))
    points = _draw_points(draw, rows, rng) if fixed.locator is None else fixed.locator.locate(rows)
    rows, points, mask = (pad(part, SHARD) for part in (rows, points, np.ones(len(rows))))
    return _measure(fixed._replace(locator=None), draw, rows, points, mask, rng.random(SHARD))


def _draw_points(draw: Predictor, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """x | y. Without a warp that is the row itself, with its missing cells drawn."""
    uniform = rng.random((len(rows), 1))
    if draw.warped is not None:
        return np.asarray(predict(draw, rows, uniform).drawn[:, 0])
    points, wanting = rows.copy(), np.isnan(rows).any(1)
    if wanting.any():
        picks = (PICKS * uniform[wanting, 0]).astype(int)
        points[wanting] = complete(draw, rows[wanting], rng)[np.arange(len(picks)), picks]
    return points


@compiled
def _measure(
    fixed: Fixed, draw: Predictor, rows: Array, points: Array, mask: Array, uniform: Array
) -> Moments:
    blur = fixed.noise_floor if draw.warped is None else jnp.zeros(points.shape[1])
    weights, terms = mask / mask.sum(), draw.mixture.log_terms(points)
    membership = jax.nn.one_hot(choose(terms, jnp.asarray(uniform)), terms.shape[1])
    clusters = normal_wishart.statistics(points, membership * weights[:, None], blur)
    if draw.warped is None or fixed.basis is None:
        return Moments(clusters)
    warp, missing = draw.warped.warp, jnp.isnan(rows)
    unit, missed = fixed.basis.unit_features(warp.kernel, points)
    variance, mean = warp.noise + warp.kernel.rbf * missed, warp.moments(points)[0]
    # The statistics are linear in y, so a missing cell's expected value stands for it exactly.
    outputs = jnp.where(missing, mean, rows / draw.warped.column_scale)
    errors, counts = ((outputs - mean) ** 2).sum(1), (~missing).sum(1)
    # The fixed point of ∂/∂σ² Σ log N(y; mean, σ² + missed) = 0, over the seen cells.
    noise = warp.noise * (weights @ (errors / variance**2)) / (weights @ (counts / variance))
    weighted = unit * (weights / variance)[:, None]
    return Moments(clusters, weighted.T @ unit, weighted.T @ outputs, noise)


@compiled
def _mixture_given(
    target: Target, standard: Array, rows: float, clusters: Statistics
) -> StudentMixture:
    # A component that is expected to hold less than one row has died.
    alive = rows * (rows * clusters.size >= 1)
    seen = jax.tree.map(lambda part: (alive * part.T).T, clusters)
    return student_mixture(target, standard, seen)


@compiled
def _warps_given(
    seed: np.ndarray, warp: WarpPosterior, basis: FITC, floor: Array, moments: Moments, rows: float
) -> tuple[WarpPosterior, WarpPosterior]:
    """The warp averaged over q(W), which predicts, and at one draw of W, for the next step.

    Under the average, the rows' points would be too vague and their residuals too small.
    """
    assert moments.gram is not None and moments.cross is not None and moments.noise is not None
    fitted = regress(basis.amplitudes(warp.kernel), rows * moments.gram, rows * moments.cross)
    rest = warp.kernel, jnp.maximum(moments.noise, floor)
    return basis.averaged(*rest, fitted), basis.given_weights(*rest, fitted.draw(as_key(seed)))
