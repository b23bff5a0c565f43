"""Factorisations of positive definite matrices, batched over leading axes.

Batches do not go to LAPACK. jaxlib hands a large batch to its thread pool and waits for it, from
inside that pool, so two chains on two cores can wait for each other for ever. A loop over the few
columns, vectorised over the batch, is safe, and quicker for small matrices.
"""

import math

import jax
import jax.numpy as jnp
from jax.scipy.linalg import solve_triangular

from wmm.models.arrays import Array

WHOLE = 256  # larger matrices are halved
UNROLLED = 3  # loops over at most this many columns fuse with what surrounds them


def inverse_root(matrix: Array) -> Array:
    """The upper triangular U with U Uᵀ = matrix⁻¹; NaN unless the matrix is positive definite."""
    if matrix.ndim > 2 or len(matrix) <= WHOLE:
        return invert_triangle(_cholesky(matrix).mT)
    # Halving turns most of the work into matrix products, and skips the zero corner.
    half = len(matrix) // 2
    first = inverse_root(matrix[:half, :half])
    shared = matrix[half:, :half] @ first
    second = inverse_root(matrix[half:, half:] - shared @ shared.T)
    corner = -first @ (shared.T @ second)
    return jnp.block([[first, corner], [jnp.zeros_like(corner.T), second]])


def times_transpose(upper: Array) -> Array:
    """U Uᵀ for an upper triangular matrix, skipping its zero corner if it is large."""
    if len(upper) <= WHOLE:
        return upper @ upper.T
    half = len(upper) // 2
    corner, second = upper[:half, half:], upper[half:, half:]
    first, across = times_transpose(upper[:half, :half]) + corner @ corner.T, corner @ second.T
    return jnp.block([[first, across], [across.T, times_transpose(second)]])


def invert_triangle(upper: Array) -> Array:
    """The inverse of an upper triangular matrix."""
    size = upper.shape[-1]
    identity, index = jnp.broadcast_to(jnp.eye(size), upper.shape), jnp.arange(size)
    if _suits_lapack(upper):
        return solve_triangular(upper.mT, identity, lower=True).mT

    def substitute(at: Array, inverse: Array) -> Array:
        row = upper[..., at, :]
        column = inverse[..., at] / row[..., at, None]
        later = inverse - column[..., None] * jnp.where(index > at, row, 0)[..., None, :]
        return jnp.where(index == at, column[..., None], later)

    return jax.lax.fori_loop(0, size, substitute, identity, unroll=size <= UNROLLED)


def _cholesky(matrix: Array) -> Array:
    size = matrix.shape[-1]
    if _suits_lapack(matrix):
        return jnp.linalg.cholesky(matrix, symmetrize_input=False)
    index = jnp.arange(size)

    def eliminate(at: Array, work: Array) -> Array:
        column = work[..., at]
        column = jnp.where(index >= at, column, 0) * jax.lax.rsqrt(column[..., at, None])
        return jnp.where(
            index == at, column[..., None], work - column[..., None] * column[..., None, :]
        )

    return jax.lax.fori_loop(0, size, eliminate, matrix, unroll=size <= UNROLLED)


def _suits_lapack(matrix: Array) -> bool:
    return math.prod(matrix.shape[:-2]) == 1 and matrix.shape[-1] > UNROLLED


def log_diagonal(triangle: Array) -> Array:
    """The log determinant of a triangular matrix."""
    return jnp.log(jnp.diagonal(triangle, axis1=-2, axis2=-1)).sum(-1)


@jax.custom_jvp
def log_determinant(matrix: Array) -> Array:
    """log det A, differentiated as tr(A⁻¹ dA) and not through the Cholesky factor."""
    return 2 * log_diagonal(_cholesky(matrix))


@log_determinant.defjvp
def _log_determinant_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    root = inverse_root(primals[0])
    return -2 * log_diagonal(root), (root @ root.mT * tangents[0]).sum((-2, -1))
