"""Gaussians and Student-t's of which only some coordinates are seen."""

from typing import NamedTuple

import jax.numpy as jnp

from wmm.models.arrays import Array
from wmm.models.latent.normal_wishart import Ellipsoids
from wmm.models.linalg import inverse_root, log_diagonal


class Conditionals(NamedTuple):
    """Each row's seen cells under each component, and its other cells given those."""

    distances: Array  # (rows, components): the seen cells' squared Mahalanobis distance
    log_root: Array  # (rows, components): half the log determinant of their precision
    mean: Array  # (rows, components, columns), with the seen cells as they are
    spread: Array  # (rows, components, columns, columns): a root of the covariance, zero if seen


def condition(shapes: Ellipsoids, rows: Array, seen: Array) -> Conditionals:
    """Condition on the cells of the (rows, columns) where `seen` is one.

    The `shapes` may have a first axis of rows, if each row has components of its own.

    With R the precision and m the missing cells, they have covariance R_mm⁻¹, and their mean is the
    point of least distance.
    """
    precision, unseen = shapes.root @ shapes.root.mT, (1 - seen)[:, None]
    offsets = (rows[:, None] - shapes.mean) * seen[:, None]
    padding = seen[:, None, None] * jnp.eye(rows.shape[1])
    root = inverse_root(precision * unseen[..., None] * unseen[..., None, :] + padding)
    spread = root * unseen[..., None]
    pulls = jnp.einsum("...i,...ij->...j", offsets, precision)
    offsets -= (spread * (spread * pulls[..., None]).sum(2)[:, :, None]).sum(3)
    distances = (jnp.einsum("...i,...ij->...j", offsets, shapes.root) ** 2).sum(2)
    log_root = log_diagonal(shapes.root) + log_diagonal(root)
    return Conditionals(distances, log_root, shapes.mean + offsets, spread)
