"""The evidence lower bound with inducing points (Titsias; Titsias and Lawrence), W integrated out.

With φ the finite basis, Φ = Σ E[φ φᵀ] and c = Σ E[φ] y over the rows that have a column, that
column's log likelihood is at least

    −½ [n log 2πσ² + log det(I + Φ/σ²) + (yᵀy − cᵀ (σ² I + Φ)⁻¹ c + Σ E[k(x, x)] − tr Φ) / σ²].

The expectations are over q(x) = N(mean, diag(variances)), or there is only the point itself.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from wmm.models.arrays import Array
from wmm.models.kernels import Kernel, raw_features
from wmm.models.linalg import inverse_root, log_diagonal
from wmm.models.warps.fitc import FITC, WeightPosterior, regress
from wmm.models.warps.posterior import WarpPosterior

JITTER = 1e-6  # inducing points that are optimised may meet

Part = TypeVar("Part")


class Cells(NamedTuple):
    """A table with missing cells. Rows are padded to share compilations."""

    outputs: Array  # (rows, columns), zero in missing cells and padding
    seen: Array  # (patterns, rows): one pattern if no cell is missing, and else one a column

    def of(self, kept: np.ndarray) -> "Cells":
        """The cells of the `kept` rows alone, in the same shape."""
        mask = np.pad(kept, (0, len(self.outputs) - len(kept)))
        return Cells(self.outputs * mask[:, None], self.seen * mask)


class Sums(NamedTuple):
    """The statistics of each pattern's rows, for the raw features ψ."""

    second: Array  # (patterns, features, features): Σ E[ψ ψᵀ]
    cross: Array  # (patterns, features, columns of the pattern): Σ E[ψ] y
    prior: Array  # (patterns,): Σ E[k(x, x)]


def basis_at(kernel: Kernel, inducing: Array) -> FITC:
    """The basis of the given inducing points, as a differentiable function of them."""
    gram = kernel.correlations(inducing, inducing) + JITTER * jnp.eye(len(inducing))
    return FITC(inducing, inverse_root(gram))


def sums(
    kernel: Kernel, inducing: Array, points: Array, variances: Array | None, cells: Cells
) -> Sums:
    """The statistics. With `variances`, the kernel must be the RBF alone."""
    if variances is None:
        first = raw_features(kernel.correlation, points, inducing)
        # Recomputing spares the memory of a copy of the features for each column.
        second = each(jax.checkpoint(lambda seen: (first.T * seen) @ first), cells.seen)
    else:
        left, right = np.triu_indices(len(inducing))
        places = np.zeros((len(inducing),) * 2, int)
        places[left, right] = places[right, left] = np.arange(len(left))
        # A product of two RBFs is one RBF, half as wide in variance, at their midpoint.
        pairs = _expected_rbf(points, variances, (inducing[left] + inducing[right]) / 2, 0.5)
        overlaps = kernel.correlations(inducing / 2**0.5, inducing / 2**0.5)
        second = (cells.seen @ pairs)[:, places] * overlaps
        idle = (0, points.shape[1] + 1)
        first = jnp.pad(_expected_rbf(points, variances, inducing, 1.0), [(0, 0), idle])
        second = jnp.pad(second, [(0, 0), idle, idle])
    cross = (cells.outputs.T @ first).reshape(len(second), -1, first.shape[1]).mT
    return Sums(second, cross, cells.seen @ kernel.diagonal(points))


def log_likelihood(kernel: Kernel, noise: Array, basis: FITC, found: Sums, cells: Cells) -> Array:
    """The bound, summed over the columns."""
    change = basis.to_features(kernel)

    def of_pattern(part: Sums) -> Array:
        gram, cross = change.T @ part.second @ change / noise, change.T @ part.cross / noise
        root = inverse_root(jnp.eye(len(gram)) + gram)
        each_column = log_diagonal(root) - 0.5 * (part.prior / noise - jnp.trace(gram))
        return cross.shape[1] * each_column + 0.5 * ((root.T @ cross) ** 2).sum()

    count = cells.seen.sum() * found.cross.shape[2]
    alone = count * jnp.log(2 * jnp.pi * noise) + (cells.outputs**2).sum() / noise
    return each(of_pattern, found).sum() - 0.5 * alone


def condition(kernel: Kernel, noise: Array, basis: FITC, found: Sums) -> WarpPosterior:
    """The warp under the best q(W). Its one variance is that of the average column."""
    change = basis.to_features(kernel)

    def solve(second: Array, cross: Array) -> WeightPosterior:
        gram = change.T @ second @ change / noise
        return regress(jnp.ones(len(gram)), gram, change.T @ cross / noise)

    means = each(lambda part: solve(part.second, part.cross).mean, found)
    root = solve(found.second.mean(0), found.cross[0]).root
    fitted = WeightPosterior(means.mT.reshape(-1, len(root)).T, root)
    return basis.averaged(kernel, noise, fitted)


def each(task: Callable[[Part], Array], parts: Part) -> Array:
    """`task` on each pattern in turn, since a batch of matrices must not go to LAPACK."""
    if len(jax.tree.leaves(parts)[0]) > 1:
        return jax.lax.map(task, parts)
    return task(jax.tree.map(lambda part: part[0], parts))[None]


def _expected_rbf(points: Array, variances: Array, inducing: Array, width: float) -> Array:
    """E exp(−|x − z|² / 2w) for x ~ N(points, diag(variances)): (rows, inducing)."""
    sharpness = 1 / (width + variances)
    constant = (jnp.log(width * sharpness) - sharpness * points**2).sum(1) / 2
    # The exponent is a quadratic in z, so one matrix product gives it and its gradient.
    of_rows = jnp.column_stack([sharpness * points, -sharpness / 2, constant])
    return jnp.exp(of_rows @ jnp.column_stack([inducing, inducing**2, jnp.ones(len(inducing))]).T)
