"""Independence Metropolis (Tierney, 1994): a row moves to any place that the warp sends near it.

At low noise nothing else takes a row from one cluster to another. The label is summed out here and
drawn afresh afterwards, so a move changes a row's position and its cluster at once.

Long moves within one group of overlapping components are refused, in both directions alike. They
would carry a row across the cut in a loop, where a held mass matrix cannot follow, and they leave
the partition much as it was.

Both moves return the new (rows, latent) points and the share of proposals that were accepted.
"""

import jax
import jax.numpy as jnp
from jax.nn import logsumexp

from wmm.inference.mcmc.gibbs import Mixture, choose
from wmm.models.arrays import Array
from wmm.models.likelihoods.gaussian import noise_log_density
from wmm.models.linalg import inverse_root, log_diagonal
from wmm.models.model import Warp
from wmm.models.warps.fitc import FITC
from wmm.models.warps.posterior import WarpPosterior
from wmm.models.warps.regression import Regression

TILES = 64
FROM_PRIOR = 0.05  # the share of proposals that ignore the row, which keeps the ratio bounded
LEFT_OUT = 24  # how many rows move in turn


def propose(
    key: Array,
    warp: WarpPosterior,
    mixture: Mixture,
    outputs: Array,
    seen: Array | None,
    current: Array,
) -> tuple[Array, Array]:
    """Propose a point for each row from an approximation to p(x | y) that ignores `current`.

    The mixture is covered with small Gaussian tiles at random places, and the warp is linearised
    on each, so the approximate posterior is a Gaussian mixture. A cell where `seen` is zero counts
    as lying at the tile's mean.

    Returns the points, and the log of p(new) q(current) / (p(current) q(new)), where p is the
    latent mixture, given any known label, and q the proposal.
    """
    (rows, columns), latent = outputs.shape, current.shape[1]
    uniform_key, normal_key = jax.random.split(key)
    uniform = jax.random.uniform(uniform_key, (TILES + 2 * rows,))
    normal = jax.random.normal(normal_key, (TILES + rows, latent))
    # Tiles reach into the tails, where a row's rarely proposed places would otherwise trap it.
    reach = 1 + 0.9 / latent
    owners = choose(mixture.log_weights, uniform[: TILES + rows])
    scattered = mixture.components.scatter(owners, normal.at[:TILES].multiply(reach))
    centres, owners = scattered[:TILES], owners[:TILES]

    neighbours = TILES * jnp.exp(mixture.log_weights[owners])
    width = jnp.minimum(1, 2.5 * reach * neighbours ** (-1 / latent))
    tile_root = mixture.components.root[owners] / width[:, None, None]
    (mean, variance), slope = warp.moments(centres), warp.jacobian(centres)
    precision = tile_root @ tile_root.mT + slope @ slope.mT / variance[:, None, None]
    spread = inverse_root(precision)
    gain = spread.mT @ slope / variance[:, None, None]
    seen = jnp.ones((1, columns)) if seen is None else seen
    outputs = outputs * seen
    pulls = jnp.einsum("nd,qdg->qng", outputs, gain.transpose(1, 2, 0))
    pulls -= jnp.einsum("nd,qdg->qng", seen, (gain * mean[:, None]).transpose(1, 2, 0))
    errors = (outputs**2).sum(1)[:, None] - 2 * outputs @ mean.T + seen @ (mean**2).T
    fits = noise_log_density(errors, variance, seen.sum(1, keepdims=True)) + 0.5 * (pulls**2).sum(0)
    log_weights = jax.nn.log_softmax(fits + log_diagonal(tile_root) + log_diagonal(spread))

    tile = choose(log_weights, uniform[TILES : TILES + rows])
    from_prior = uniform[TILES + rows :] < FROM_PRIOR
    white = pulls[:, jnp.arange(rows), tile].T + normal[TILES:]
    from_tile = centres[tile] + (spread[tile] * white[:, None]).sum(2)
    # The two branches share their random numbers, and only one of them is used.
    proposed = jnp.where(from_prior[:, None], scattered[TILES:], from_tile)

    to_white = (spread.mT @ precision).transpose(1, 2, 0)
    offsets = jnp.einsum("qrg,gr->qg", to_white, centres)[:, None] + pulls
    constant = log_weights - log_diagonal(spread) - 0.5 * latent * jnp.log(2 * jnp.pi)

    def judge(points: Array) -> tuple[Array, Array]:
        white = jnp.einsum("nr,qrg->qng", points, to_white) - offsets
        by_tiles = logsumexp(constant - 0.5 * (white**2).sum(0), axis=1)
        terms = mixture.log_terms(points)
        by_prior = logsumexp(terms, axis=1)
        proposal = jnp.logaddexp(jnp.log(FROM_PRIOR) + by_prior, jnp.log1p(-FROM_PRIOR) + by_tiles)
        if mixture.affinity is not None:
            by_prior = logsumexp(terms + mixture.affinity, axis=1)
        return by_prior - proposal, terms.argmax(1)

    (new, old), ends = jax.lax.map(judge, jnp.stack([proposed, current]))
    groups = mixture.components.overlap_groups(mixture.log_weights > jnp.log(0.01))[ends]
    white = ((proposed - current)[:, :, None] * mixture.components.root[ends]).sum(2)
    refolds = (groups[0] == groups[1]) & ((white**2).sum(2).min(0) > 4 * latent)
    return proposed, jnp.where(refolds, -jnp.inf, new - old)


def all_at_once(
    key: Array, basis: FITC, given: Regression, mixture: Mixture, seen: Array | None
) -> tuple[Array, Array, Array]:
    """Under a finite basis: draw the weights W, given which the rows are independent.

    Cells where `seen` is zero are integrated out, and then redrawn. The outputs are returned last.
    """
    weights_key, proposal_key, accept_key, missing_key = jax.random.split(key, 4)
    kernel, noise, latent, outputs, mask, _ = given
    warp = basis.given_weights(kernel, noise, basis.weight_posterior(given).draw(weights_key))
    proposed, log_ratio = propose(proposal_key, warp, mixture, outputs, seen, latent)
    warp = warp._replace(noise=given.variances)

    def log_likelihood(points: Array) -> Array:
        mean, variance = warp.moments(points)
        counted = jnp.ones_like(outputs[:1]) if seen is None else seen
        return noise_log_density((counted * (outputs - mean) ** 2).sum(1), variance, counted.sum(1))

    new, old = jax.lax.map(log_likelihood, jnp.stack([proposed, latent]))
    accepted = jnp.log(jax.random.uniform(accept_key, mask.shape)) < log_ratio + new - old
    accepted &= mask > 0
    landed = jnp.where(accepted[:, None], proposed, latent)
    if seen is not None:
        mean, variance = warp.moments(landed)
        drawn = mean + jnp.sqrt(variance)[:, None] * jax.random.normal(missing_key, mean.shape)
        outputs = jnp.where(seen > 0, outputs, drawn)
    return landed, accepted.sum() / mask.sum(), outputs


def in_turn(key: Array, warp: Warp, given: Regression, mixture: Mixture) -> tuple[Array, Array]:
    """Leave a few rows out, and let each move given all the others, with the warp integrated out.

    A row that alone bends the warp to itself can leave only in this way.
    """
    choice_key, proposal_key = jax.random.split(key)
    latent, outputs, mask = given.points, given.outputs, jnp.asarray(given.mask)
    size = min(LEFT_OUT, len(latent) // 2)
    uniform = jax.random.uniform(choice_key, (len(latent) + size,))
    chosen = jax.lax.top_k(uniform[size:] * mask, size)[1]
    real, others = mask[chosen], warp.condition(given._replace(mask=mask.at[chosen].set(0)))
    if mixture.affinity is not None:
        mixture = mixture._replace(affinity=mixture.affinity[chosen])
    rows = outputs[chosen], None, latent[chosen]
    proposed, log_ratio = propose(proposal_key, others, mixture, *rows)

    options = jnp.vstack([latent[chosen], proposed])
    residuals = jnp.tile(outputs[chosen], (2, 1)) - others.moments(options)[0]
    covariance = warp.covariance(given.kernel, jnp.tile(given.variances[chosen], 2), options)
    covariance -= others.explained_covariance(options)

    def log_likelihood(moved: Array) -> Array:
        at = jnp.arange(size) + size * moved
        root = inverse_root(covariance[at][:, at] * real * real[:, None] + jnp.diag(1 - real))
        white = root.T @ (residuals[at] * real[:, None])
        return outputs.shape[1] * log_diagonal(root) - 0.5 * (white**2).sum()

    def consider(row: Array, moved: jax.Array) -> Array:
        new, old = jax.lax.map(log_likelihood, jnp.stack([moved.at[row].set(True), moved]))
        accepted = jnp.log(uniform[row]) < log_ratio[row] + new - old
        return moved.at[row].set(accepted & (real[row] > 0))

    moved = jax.lax.fori_loop(0, size, consider, jnp.zeros(size, bool))
    landed = jnp.where(moved[:, None], proposed, latent[chosen])
    return jnp.asarray(latent).at[chosen].set(landed), moved.sum() / real.sum()
