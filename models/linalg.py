"""Factorisations of positive definite matrices, batched over leading axes."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.linalg import solve_triangular


def inverse_root(matrix: Array) -> Array:
    """The upper triangular U with U Uᵀ = matrix⁻¹."""
    if matrix.shape[-1] == 1:
        return jax.lax.rsqrt(matrix)
    lower = jnp.linalg.cholesky(matrix, symmetrize_input=False)
    identity = jnp.broadcast_to(jnp.eye(matrix.shape[-1]), matrix.shape)
    return solve_triangular(lower, identity, lower=True).mT


def log_diagonal(triangle: Array) -> Array:
    """The log determinant of a triangular matrix."""
    return jnp.log(jnp.diagonal(triangle, axis1=-2, axis2=-1)).sum(-1)


@jax.custom_jvp
def log_determinant(matrix: Array) -> Array:
    """log det A, differentiated as tr(A⁻¹ dA) and not through the Cholesky factor."""
    return -2 * log_diagonal(inverse_root(matrix))


@log_determinant.defjvp
def _log_determinant_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    root = inverse_root(primals[0])
    return -2 * log_diagonal(root), (root @ root.mT * tangents[0]).sum((-2, -1))
