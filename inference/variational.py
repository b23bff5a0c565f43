"""Minibatch variational inference, which keeps no parameter for each row.

The global factors q(W) and q(π, μ, R) are conjugate, so they are held as expected sufficient
statistics. Each step draws a minibatch's (x, z) from their posterior under the global factors, and
moves the statistics towards the minibatch's: a natural gradient step (Hoffman and Blei's structured
stochastic variational inference). The noise takes an EM step beside them; the other
hyperparameters and the inducing points stay where a chain on a subsample left them.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from wmm.inference.chain import Chain
from wmm.inference.gibbs import choose
from wmm.inference.predictive import Predictor, freeze, predict, predictor, student_mixture
from wmm.inference.runtime import compiled, pad
from wmm.inference.workers import Workers
from wmm.models import basis_gp, normal_wishart
from wmm.models.arrays import Array
from wmm.models.joint import Position, Target, mixture_points
from wmm.models.normal_wishart import Statistics
from wmm.models.priors import constrain

STEPS = 60
SHARD = 1024  # rows in one task
SHARDS = 2  # tasks in one minibatch


class Moments(NamedTuple):
    """Expected statistics for each row of the table. Those of the warp are None without one."""

    clusters: Statistics
    gram: Array | None = None  # φ φᵀ / v
    cross: Array | None = None  # φ yᵀ / v
    noise: Array | None = None  # the noise variance that EM proposes


def refine(
    chain: Chain, table: np.ndarray, slots: int, workers: Workers, rng: np.random.Generator
) -> tuple[Predictor, bool]:
    """The variational posterior for all of `table`, from a chain on its first rows.

    Returns it as one predictor, and whether all the steps fitted in the time budget.
    """
    frozen = None if chain.latent_dim is None else freeze(chain.latent_dim, rng)
    draw, standard = (
        predictor(chain.target, chain.state, frozen, slots=slots),
        chain.state.position.standard,
    )
    batches, moments = _minibatches(table, rng), None
    for step in range(STEPS):
        workers.report("Variational steps", 0.8 + 0.1 * step / STEPS)
        jobs = [(next(batches), shard_rng) for shard_rng in rng.spawn(SHARDS)]
        shards = workers.map(partial(_local_step, chain.target, standard, draw), jobs)
        fresh = jax.tree.map(lambda *parts: np.mean(parts, axis=0), *shards)
        # Large steps first leave the subsample behind; the second half is a plain average.
        rate = 1 / max(2, step - STEPS // 2 + 2)
        moments = jax.tree.map(
            lambda old, new, r=rate: old + r * (new - old), moments or fresh, fresh
        )
        draw = _global_step(chain.target, standard, draw, moments, float(len(table)))
        if workers.spent() > 0.8:
            break
    if draw.warped is not None and chain.latent_dim is not None:
        anchors = draw.warped.anchors
        moved = predict(draw, np.asarray(anchors.outputs * draw.warped.column_scale)).latent
        quick = freeze(chain.latent_dim, rng, quick=True)
        draw = draw._replace(
            warped=draw.warped._replace(anchors=anchors._replace(points=moved), frozen=quick)
        )
    return draw, step == STEPS - 1


def _minibatches(table: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    while True:
        order = rng.permutation(len(table))
        for first in range(0, max(len(table) - SHARD, 0) + 1, SHARD):
            yield table[order[first : first + SHARD]]


def _local_step(
    target: Target, standard: Array, draw: Predictor, job: tuple[np.ndarray, np.random.Generator]
) -> Moments:
    rows, rng = job
    if draw.warped is not None:
        frozen = freeze(draw.warped.anchors.points.shape[1], rng)
        draw = draw._replace(warped=draw.warped._replace(frozen=frozen))
    points = np.asarray(predict(draw, rows, rng.random((len(rows), 1))).drawn[:, 0])
    batch = target._replace(table=pad(rows, SHARD), mask=pad(np.ones(len(rows)), SHARD))
    position = Position(standard, None if draw.warped is None else pad(points, SHARD))
    return _measure(batch, position, draw, rng.random(SHARD))


@compiled
def _measure(batch: Target, position: Position, draw: Predictor, uniform: np.ndarray) -> Moments:
    points, blur = mixture_points(batch, position)
    weights, terms = batch.mask / batch.mask.sum(), draw.mixture.log_terms(points)
    membership = jax.nn.one_hot(choose(terms, jnp.asarray(uniform)), terms.shape[1])
    clusters = normal_wishart.statistics(points, membership * weights[:, None], blur)
    if draw.warped is None or batch.basis is None:
        return Moments(clusters)
    warp, outputs = draw.warped.warp, batch.table / draw.warped.column_scale
    unit, missed = basis_gp.unit_features(batch.basis, points)
    variance = warp.noise + warp.kernel.rbf * missed
    errors = ((outputs - warp.moments(points)[0]) ** 2).mean(1)
    # The fixed point of ∂/∂σ² Σ log N(y; mean, σ² + missed) = 0.
    noise = warp.noise * (weights @ (errors / variance**2)) / (weights @ (1 / variance))
    weighted = unit * (weights / variance)[:, None]
    return Moments(clusters, weighted.T @ unit, weighted.T @ outputs, noise)


@compiled
def _global_step(
    target: Target, standard: Array, draw: Predictor, moments: Moments, rows: float
) -> Predictor:
    # A component that is expected to hold less than one row has died.
    alive = rows * (rows * moments.clusters.size >= 1)
    seen = jax.tree.map(lambda part: (alive * part.T).T, moments.clusters)
    mixture = student_mixture(target, standard, seen)
    if draw.warped is None or target.basis is None:
        return Predictor(mixture, None)
    assert moments.gram is not None and moments.cross is not None and moments.noise is not None
    hypers = constrain(target.prior, standard)
    noise = jnp.maximum(moments.noise, jnp.max(target.prior.noise_floor / hypers.column_scale**2))
    amplitude = basis_gp.amplitudes(hypers.kernel, target.basis)
    fitted = basis_gp.regress(amplitude, rows * moments.gram, rows * moments.cross)
    warp = basis_gp.averaged(hypers.kernel, noise, target.basis, fitted)
    return Predictor(mixture, draw.warped._replace(warp=warp))
