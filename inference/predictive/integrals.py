"""The distribution of a new row under one draw: p(y) = ∫ N(y; mean(x), var(x)) p(x | X, z) dx.

The integral is importance sampled. Drawing x from the mixture alone fails at low noise and above
two latent dimensions, so Student-t proposals at each row's pre-images are mixed in. All random
numbers are frozen in the `Predictor`, so a row's result never depends on the rows beside it.

NaN is a missing cell, which drops out of the product over columns.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.nn import logsumexp

from wmm.inference.mcmc.gibbs import choose
from wmm.inference.predictive.predictors import PROPOSAL_DOF, Predictor, StudentMixture, Warped
from wmm.inference.runtime.compilation import compiled, pad
from wmm.models.arrays import Array
from wmm.models.latent.normal_wishart import student
from wmm.models.likelihoods.gaussian import noise_log_density
from wmm.models.linalg import inverse_root, invert_triangle, log_diagonal

NEWTON_STEPS = 3
BLOCK = 16  # rows worked on together, few enough to stay in the processor's cache
BATCH = 512  # rows in one compiled call


class Prediction(NamedTuple):
    """What one draw says of each row."""

    log_terms: Array  # (rows, slots): log p(y, component)
    latent: Array  # (rows, latent): the likeliest pre-image
    drawn: Array  # (rows, picks, latent): draws from p(x | y), under a warp


def predict(draw: Predictor, rows: np.ndarray, uniform: np.ndarray | None = None) -> Prediction:
    """Integrate each of the standardised (rows, columns); `uniform` (rows, picks) picks `drawn`."""
    uniform = np.full((len(rows), 1), 0.5) if uniform is None else uniform
    parts = []
    for first in range(0, len(rows), BATCH):
        batch, picks = rows[first : first + BATCH], pad(uniform[first : first + BATCH], BATCH)
        # Without a warp, missing cells cost a factorisation for each row and component.
        task = _predict_whole if draw.warped is None and not np.isnan(batch).any() else _predict
        result = task(draw, pad(batch, BATCH), picks, -(-len(batch) // BLOCK))
        parts.append([part[: len(batch)] for part in result])
    return Prediction(*(np.concatenate(column) for column in zip(*parts, strict=True)))


@compiled
def _predict_whole(draw: Predictor, rows: Array, uniform: Array, blocks: int) -> Prediction:
    return Prediction(draw.mixture.log_terms(rows), rows, rows[:, None])


@compiled
def _predict(draw: Predictor, rows: Array, uniform: Array, blocks: int) -> Prediction:
    mixture, warped = draw
    rows, picks = (jnp.reshape(part, (-1, BLOCK, part.shape[1])) for part in (rows, uniform))
    wide = None if warped is None else _wide_points(mixture, warped)

    def fill(block: Array, results: Prediction) -> Prediction:
        if warped is None or wide is None:
            terms, known = mixture.given(rows[block])
            expected = (jax.nn.softmax(terms)[..., None] * known.mean).sum(1)
            result = Prediction(terms, expected, expected[:, None])
        else:
            result = _integrate(mixture, warped, wide, rows[block], picks[block])
        return jax.tree.map(lambda whole, part: whole.at[block].set(part), results, result)

    slots, latent = mixture.shapes.mean.shape
    shapes = (slots,), (latent,), (1 if warped is None else picks.shape[2], latent)
    empty = Prediction(*(jnp.zeros((len(rows), BLOCK, *shape)) for shape in shapes))
    results = jax.lax.fori_loop(0, blocks, fill, empty)
    return Prediction(*(part.reshape(-1, *part.shape[2:]) for part in results))


class _Wide(NamedTuple):
    """Points shared by all rows, from a heavy-tailed copy of the mixture."""

    log_weights: Array  # (slots,), of that copy
    points: Array
    mean: Array
    variance: Array
    shares: Array  # (points, slots): p(x, component) / (points · q(x))
    log_proposal: Array  # log(points · q(x))


def _shares(
    mixture: StudentMixture, log_weights: Array, count: int, points: Array
) -> tuple[Array, Array]:
    """`_Wide.shares` and `_Wide.log_proposal` at any points."""
    distances, log_scale = mixture.shapes.distances(points), log_diagonal(mixture.shapes.root)
    latent = points.shape[1]
    proposal = logsumexp(log_weights + log_scale + student(distances, PROPOSAL_DOF, latent), axis=1)
    proposal += jnp.log(count)
    terms = mixture.log_weights + log_scale + student(distances, mixture.dof, latent)
    return jnp.exp(terms - proposal[:, None]), proposal


def _wide_points(mixture: StudentMixture, warped: Warped) -> _Wide:
    # Flatter weights favour the new cluster, which alone explains rows far from the data.
    log_weights = jax.nn.log_softmax(0.3 * mixture.log_weights)
    owners = choose(log_weights, warped.frozen.uniform)
    points = mixture.shapes.scatter(owners, warped.frozen.wide)
    shares = _shares(mixture, log_weights, len(points), points)
    return _Wide(log_weights, points, *warped.warp.moments(points), *shares)


def _starting_anchors(
    mixture: StudentMixture, warped: Warped, outputs: Array, seen: Array
) -> Array:
    """For each row, near anchors that lie well apart in the latent space: (rows, pre-images)."""
    anchors, chosen = warped.anchors, []
    distances = seen @ (anchors.outputs**2).T - 2 * outputs @ anchors.outputs.T
    white = jnp.einsum("aq,aqr->ra", anchors.points, mixture.shapes.root[anchors.labels])
    for _ in range(len(warped.frozen.local)):
        chosen.append(nearest := distances.argmin(1))
        apart = sum((axis - axis[nearest][:, None]) ** 2 for axis in white)
        alike = (anchors.labels == anchors.labels[nearest][:, None]) & (apart < 0.5 * len(white))
        distances = jnp.where(alike, distances + 1e6, distances)
    return jnp.column_stack(chosen)


def _pre_images(
    mixture: StudentMixture, warped: Warped, outputs: Array, seen: Array
) -> tuple[Array, Array]:
    """Gauss–Newton modes of p(x | y), and the roots of their covariances, start by start."""
    starts = _starting_anchors(mixture, warped, outputs, seen).ravel()
    labels = warped.anchors.labels[starts]
    goals, counted = (part.repeat(len(warped.frozen.local), 0) for part in (outputs, seen))
    centres = mixture.shapes.mean[labels]
    pulls = (mixture.shapes.root @ mixture.shapes.root.mT)[labels]

    def step(_: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        points = carry[0]
        (mean, variance), slope = warped.warp.moments(points), warped.warp.jacobian(points)
        slope *= counted[:, None]
        root = inverse_root(slope @ slope.mT / variance[:, None, None] + pulls)
        gradient = (slope * (goals - mean)[:, None]).sum(2) / variance[:, None]
        gradient -= (pulls * (points - centres)[:, None]).sum(2)
        change = (root * (root * gradient[:, :, None]).sum(1)[:, None]).sum(2)
        # The warp is not linear over more than a length scale, unless it is linear everywhere.
        reach = 1 + jnp.sqrt(((points - centres) ** 2).sum(1, keepdims=True))
        length = jnp.sqrt((change**2).sum(1, keepdims=True))
        return points + change / jnp.maximum(1, length / reach), root

    return jax.lax.fori_loop(0, NEWTON_STEPS, step, (warped.anchors.points[starts], pulls))


def _integrate(
    mixture: StudentMixture, warped: Warped, wide: _Wide, table: Array, uniform: Array
) -> Prediction:
    """Weigh the local and wide points together, by the balance heuristic."""
    (rows, columns), (starts, each, latent) = table.shape, warped.frozen.local.shape
    outputs, seen = jnp.nan_to_num(table) / warped.column_scale, 1.0 - jnp.isnan(table)
    modes, roots = _pre_images(mixture, warped, outputs, seen)
    whiteners = invert_triangle(roots)
    modes, roots, whiteners = (
        p.reshape(rows, starts, *p.shape[1:]) for p in (modes, roots, whiteners)
    )
    local = modes[:, :, None] + jnp.einsum("nsqr,spr->nspq", roots, warped.frozen.local)
    local = local.reshape(rows, starts * each, latent)
    mean, variance = warped.warp.moments(local.reshape(-1, latent))
    shares, by_wide = _shares(
        mixture, wide.log_weights, len(wide.points), local.reshape(-1, latent)
    )

    def beside(of_local: Array, of_wide: Array) -> Array:
        shared = jnp.broadcast_to(of_wide, (rows, of_wide.shape[-1]))
        return jnp.hstack([of_local.reshape(rows, -1), shared])

    points = jnp.stack([beside(local[..., q], wide.points[:, q]) for q in range(latent)], axis=1)
    white = jnp.einsum("nsqr,nsrp->nsqp", whiteners, points[:, None] - modes[..., None])
    by_local = student((white**2).sum(2), PROPOSAL_DOF, latent) - log_diagonal(roots)[..., None]
    relative = each * jnp.exp(
        jnp.minimum(by_local - beside(by_wide, wide.log_proposal)[:, None], 600)
    )
    errors = beside(
        ((outputs[:, None] - seen[:, None] * mean.reshape(rows, -1, columns)) ** 2).sum(2),
        (outputs**2).sum(1, keepdims=True) - 2 * outputs @ wide.mean.T + seen @ (wide.mean**2).T,
    )
    variances = beside(variance, wide.variance)
    log_weights = noise_log_density(errors, variances, seen.sum(1, keepdims=True))
    log_weights -= jnp.log(1 + relative.sum(1)) + (seen @ jnp.log(warped.column_scale))[:, None]
    top = log_weights.max(1, keepdims=True)
    of_local, of_wide = jnp.split(jnp.exp(log_weights - top), [starts * each], axis=1)
    masses = of_local[..., None] * shares.reshape(rows, starts * each, -1)
    total = masses.sum(1) + of_wide @ wide.shares
    best = masses.reshape(rows, starts, -1).sum(2).argmax(1)
    running = jnp.cumsum(jnp.hstack([masses.sum(2), of_wide * wide.shares.sum(1)]), axis=1)
    picked = (running[:, None, :-1] <= (uniform * running[:, -1:])[..., None]).sum(2)
    drawn = jnp.take_along_axis(points.mT, picked[..., None], 1)
    return Prediction(top + jnp.log(total), modes[jnp.arange(rows), best], drawn)
