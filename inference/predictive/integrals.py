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
        task = _predict_whole if _has_shortcut(draw) and not np.isnan(batch).any() else _predict
        result = task(draw, pad(batch, BATCH), picks, -(-len(batch) // BLOCK))
        parts.append([part[: len(batch)] for part in result])
    return Prediction(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def _has_shortcut(draw: Predictor) -> bool:
    """Whether rows with no missing cell are cheaper by enough to be worth their own compilation."""
    if draw.warped is None:
        return True
    features, columns = draw.warped.warp.weights.shape
    return columns > 1.5 * features


@compiled
def _predict_whole(draw: Predictor, rows: Array, uniform: Array, blocks: int) -> Prediction:
    if draw.warped is None:
        return Prediction(draw.mixture.log_terms(rows), rows, rows[:, None])
    # The warp's mean spans no more directions than it has features, so it is taken on those axes.
    axes, upper = jnp.linalg.qr(draw.warped.warp.weights.T)
    warped = draw.warped._replace(warp=draw.warped.warp._replace(weights=upper.T))
    return _in_blocks(draw._replace(warped=warped), axes, rows, uniform, blocks)


@compiled
def _predict(draw: Predictor, rows: Array, uniform: Array, blocks: int) -> Prediction:
    return _in_blocks(draw, None, rows, uniform, blocks)


def _in_blocks(
    draw: Predictor, axes: Array | None, rows: Array, uniform: Array, blocks: int
) -> Prediction:
    mixture, warped = draw
    rows, picks = (jnp.reshape(part, (-1, BLOCK, part.shape[1])) for part in (rows, uniform))
    wide = None if warped is None else _wide_points(mixture, warped)

    def fill(block: Array, results: Prediction) -> Prediction:
        if warped is None or wide is None:
            terms, known = mixture.given(rows[block])
            expected = (jax.nn.softmax(terms)[..., None] * known.mean).sum(1)
            result = Prediction(terms, expected, expected[:, None])
        else:
            result = _integrate(mixture, warped, wide, axes, rows[block], picks[block])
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
    rarity: Array  # 1 / (points · q(x))


def _proposal_density(squared_length: Array, latent: int) -> Array:
    """The standard Student-t's density, by a whole power, which is far quicker than a logarithm."""
    power = jnp.sqrt(1 + squared_length / PROPOSAL_DOF) ** (PROPOSAL_DOF + latent)
    return jnp.exp(student(jnp.zeros(()), PROPOSAL_DOF, latent)) / power


def _shares(
    mixture: StudentMixture, log_weights: Array, count: int, points: Array
) -> tuple[Array, Array]:
    """`_Wide.shares` and `_Wide.rarity` at any points."""
    distances, log_scale = mixture.shapes.distances(points), log_diagonal(mixture.shapes.root)
    latent = points.shape[1]
    proposal = _proposal_density(distances, latent) @ jnp.exp(log_weights + log_scale)
    rarity = 1 / jnp.maximum(count * proposal, 1e-200)
    terms = mixture.log_weights + log_scale + student(distances, mixture.dof, latent)
    return jnp.exp(terms) * rarity[:, None], rarity


def _wide_points(mixture: StudentMixture, warped: Warped) -> _Wide:
    # Flatter weights favour the new cluster, which alone explains rows far from the data.
    log_weights = jax.nn.log_softmax(0.3 * mixture.log_weights)
    owners = choose(log_weights, warped.frozen.uniform)
    points = mixture.shapes.scatter(owners, warped.frozen.wide)
    shares = _shares(mixture, log_weights, len(points), points)
    return _Wide(log_weights, points, *warped.warp.moments(points), *shares)


def _squared_errors(outputs: Array, seen: Array, means: Array) -> Array:
    """|y − mean|² over the seen cells, for each row and each of (n, columns) means: (rows, n)."""
    return (outputs**2).sum(1, keepdims=True) - 2 * outputs @ means.T + seen @ (means**2).T


def _starting_anchors(
    mixture: StudentMixture, warped: Warped, outputs: Array, seen: Array
) -> Array:
    """For each row, near anchors that lie well apart in the latent space: (rows, pre-images)."""
    anchors, chosen = warped.anchors, []
    distances = _squared_errors(outputs, seen, anchors.outputs)
    index = jnp.arange(len(anchors.points), dtype=float)
    white = jnp.einsum("aq,aqr->ra", anchors.points, mixture.shapes.root[anchors.labels])
    for _ in range(len(warped.frozen.local)):
        # Two minima are vectorised, and `argmin` is not.
        is_least = distances <= distances.min(1, keepdims=True)
        chosen.append(nearest := jnp.where(is_least, index, index[-1]).min(1).astype(int))
        apart = sum((axis - axis[nearest][:, None]) ** 2 for axis in white)
        alike = (anchors.labels == anchors.labels[nearest][:, None]) & (apart < 0.5 * len(white))
        distances = jnp.where(alike, distances + 1e6, distances)
    return jnp.column_stack(chosen)


def _pre_images(
    mixture: StudentMixture, warped: Warped, outputs: Array, seen: Array, starts: Array
) -> tuple[Array, Array]:
    """Gauss–Newton modes of p(x | y), and the roots of their covariances, start by start."""
    labels = warped.anchors.labels[starts.ravel()]
    goals, counted = (
        part.repeat(starts.shape[1], 0) for part in jnp.broadcast_arrays(outputs, seen)
    )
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

    return jax.lax.fori_loop(0, NEWTON_STEPS, step, (warped.anchors.points[starts.ravel()], pulls))


def _integrate(
    mixture: StudentMixture,
    warped: Warped,
    wide: _Wide,
    axes: Array | None,
    table: Array,
    uniform: Array,
) -> Prediction:
    """Weigh the local and wide points together, by the balance heuristic.

    With (columns, fewer) `axes`, no cell is missing and the warp's mean is in their coordinates.
    """
    rows, (starts, each, latent) = len(table), warped.frozen.local.shape
    outputs, outside = jnp.nan_to_num(table) / warped.column_scale, jnp.zeros(())
    seen = 1.0 - jnp.isnan(table if axes is None else table[:1])
    columns, jacobian = seen.sum(1, keepdims=True), seen @ jnp.log(warped.column_scale)
    nearest = _starting_anchors(mixture, warped, outputs, seen)
    if axes is not None:
        outside = (outputs**2).sum(1, keepdims=True)
        outputs, seen = outputs @ axes, jnp.ones((1, axes.shape[1]))
        outside -= (outputs**2).sum(1, keepdims=True)
    modes, roots = _pre_images(mixture, warped, outputs, seen, nearest)
    whiteners = invert_triangle(roots)
    modes, roots, whiteners = (
        p.reshape(rows, starts, *p.shape[1:]) for p in (modes, roots, whiteners)
    )
    local = modes[:, :, None] + jnp.einsum("nsqr,spr->nspq", roots, warped.frozen.local)
    flat, local = local.reshape(-1, latent), local.reshape(rows, starts * each, latent)
    at_local = (
        *warped.warp.moments(flat),
        *_shares(mixture, wide.log_weights, len(wide.points), flat),
    )
    mean, variance, shares, rarity = (p.reshape(rows, -1, *p.shape[1:]) for p in at_local)
    errors = ((outputs[:, None] - seen[:, None] * mean) ** 2).sum(2)
    local_fits = noise_log_density(errors + outside, variance, columns)
    wide_errors = _squared_errors(outputs, seen, wide.mean)
    wide_fits = noise_log_density(wide_errors + outside, wide.variance, columns)
    top = jnp.maximum(local_fits.max(1), wide_fits.max(1))[:, None]
    heights = each * jnp.exp(-log_diagonal(roots))[..., None]

    def weights(points: Array, fits: Array, rarity: Array) -> Array:
        """Of (rows, n, latent) points, or of (n, latent) ones that the rows share."""
        offsets = points.mT[..., None, :, :] - modes[..., None]
        by_local = heights * _proposal_density(((whiteners @ offsets) ** 2).sum(2), latent)
        return jnp.exp(fits - top) / (1 + rarity * by_local.sum(1))

    of_local = weights(local, local_fits, rarity)
    of_wide = weights(wide.points, wide_fits, wide.rarity)
    masses = of_local[..., None] * shares
    total = masses.sum(1) + of_wide @ wide.shares
    best = masses.reshape(rows, starts, -1).sum(2).argmax(1)
    running = jnp.cumsum(jnp.hstack([masses.sum(2), of_wide * wide.shares.sum(1)]), axis=1)
    picked = (running[:, None, :-1] <= (uniform * running[:, -1:])[..., None]).sum(2)
    points = jnp.hstack([local, jnp.broadcast_to(wide.points, (rows, *wide.points.shape))])
    drawn = jnp.take_along_axis(points, picked[..., None], 1)
    log_terms = top + jnp.log(total) - jacobian[:, None]
    return Prediction(log_terms, modes[jnp.arange(rows), best], drawn)
