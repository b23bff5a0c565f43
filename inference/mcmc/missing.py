"""Missing cells in the sampler: a first guess, and the unwarped model's move on them.

The state holds a value for each missing cell, so that all other moves see a whole table. Under a
warp the cells are redrawn as part of `independence.all_at_once`.
"""

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import softmax
from sklearn.impute import KNNImputer

from wmm.inference.mcmc.gibbs import Mixture, choose
from wmm.models.arrays import Array
from wmm.models.joint import Target
from wmm.models.latent import missing
from wmm.models.latent.normal_wishart import Ellipsoids
from wmm.models.linalg import log_diagonal

DONORS, NEIGHBOURS, PASSES = 1024, 16, 6
RIDGE = 0.02  # as a share of the neighbours' variance
DOUBT = 4.0  # the log weight that a donor would lose if all its cells were guesses
MAX_WORK = 1e6  # rows × columns³ in one transition


def first_guess(table: np.ndarray) -> np.ndarray:
    """`table` with each NaN predicted from the nearest of its first rows.

    Rows that share few columns can look alike by chance, so the search for neighbours is repeated
    among donors whose own missing cells have been filled.
    """
    seen = ~np.isnan(table)
    if seen.all():
        return table
    imputer = KNNImputer(n_neighbors=5, keep_empty_features=True).fit(table[:DONORS])
    filled = np.nan_to_num(table)
    filled[:DONORS] = imputer.transform(table[:DONORS])
    holed = np.flatnonzero(~seen.all(1))
    blocks = [holed[holed < DONORS]] * PASSES
    blocks += [holed[holed // DONORS == block] for block in range(1, 1 + len(table) // DONORS)]
    for rows in filter(len, blocks):
        filled[rows] = _on_tangents(filled, seen, rows)
    return filled


def _on_tangents(filled: np.ndarray, seen: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`rows` with their missing cells from a ridge regression among their neighbours.

    The neighbours' mean alone would lie off a thin, curved cluster, and blur it into the next.
    """
    donors, own, shown = filled[:DONORS], filled[rows], seen[rows]
    distances = (shown * own**2).sum(1)[:, None] - 2 * (shown * own) @ donors.T
    distances = np.maximum(distances + shown @ (donors**2).T, 1e-12)
    # A row is not its own donor, or its first guess would never change.
    distances[rows[:, None] == np.arange(len(donors))] = np.inf
    near = np.argsort(distances, axis=1)[:, : min(NEIGHBOURS, len(donors) - 1)]
    distances = np.take_along_axis(distances, near, 1)
    doubt = DOUBT * (~seen[:DONORS]).mean(1)[near]
    weights = softmax(-2 * distances / distances[:, -1:] - doubt, axis=1)[..., None]
    centre = (weights * donors[near]).sum(1)
    offsets = np.sqrt(weights) * (donors[near] - centre[:, None])
    visible = offsets * shown[:, None]
    gram = visible @ visible.mT
    gram += (RIDGE * np.trace(gram, axis1=1, axis2=2)[:, None, None] + 1e-12) * np.eye(
        near.shape[1]
    )
    shares = np.linalg.solve(gram, visible @ (own - centre)[..., None])
    # A slope among close neighbours would carry a row that lies far from them anywhere.
    guesses = np.clip(centre + (shares * offsets).sum(1), donors.min(0), donors.max(0))
    return np.where(shown, own, guesses)


def rows_at_once(target: Target) -> int:
    """How many rows' missing cells one transition factorises."""
    rows, columns = target.table.shape
    return int(min(rows, 256, max(16, MAX_WORK / columns**3)))


def transition(key: Array, target: Target, mixture: Mixture, labels: Array) -> Array:
    """Without a warp: offer some rows another component, with missing cells integrated out.

    Returns the table with those cells redrawn. The labels must then be drawn afresh.
    """
    assert target.gaps is not None
    (rows, columns), count = target.table.shape, rows_at_once(target)
    uniform_key, normal_key = jax.random.split(key)
    uniform = jax.random.uniform(uniform_key, (3, rows))
    seen, table = jnp.asarray(target.gaps.seen), jnp.asarray(target.table)
    chosen = jax.lax.top_k(uniform[0] + (seen.min(1) == 0), count)[1]
    # The proposal is the weights, which therefore drop out of the ratio.
    options = jnp.column_stack([labels[chosen], choose(mixture.log_weights, uniform[1, :count])])
    shapes = Ellipsoids(*(part[options] for part in mixture.components))
    known = missing.condition(shapes, table[chosen], seen[chosen])
    fits = known.log_root - 0.5 * (
        known.distances + (shapes.root**2).sum(3) @ target.prior.noise_floor
    )
    if mixture.affinity is not None:
        fits += jnp.take_along_axis(mixture.affinity[chosen], options, 1)
    at = jnp.arange(count), (jnp.log(uniform[2, :count]) < fits[:, 1] - fits[:, 0]).astype(int)
    noise = jax.random.normal(normal_key, (count, 1, columns))
    drawn = known.mean[at] + (known.spread[at] * noise).sum(2)
    return table.at[chosen].set(drawn)


def entropy(target: Target, shapes: Ellipsoids, labels: Array) -> Array:
    """That of the missing cells given each row's component, estimated from the first rows."""
    assert target.gaps is not None
    seen = jnp.asarray(target.gaps.seen)
    first = seen[: 2 * rows_at_once(target)]
    own = Ellipsoids(*(part[labels[: len(first), None]] for part in shapes))
    log_roots = missing.condition(own, first, first).log_root - log_diagonal(own.root)
    each = log_roots.sum() / jnp.maximum((1 - first).sum(), 1)
    return (1 - seen).sum() * (each + 0.5 * jnp.log(2 * jnp.pi * jnp.e))
