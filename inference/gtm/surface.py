"""How a map stretches and bends its sheet, by differentiating `Map.flattened`."""

from typing import Any, NamedTuple

import jax
import numpy as np

from wmm.inference.predictive.generation import in_batches
from wmm.inference.runtime.compilation import compiled
from wmm.models import geometry
from wmm.models.arrays import Array
from wmm.models.gtm.maps import Map
from wmm.models.gtm.sheet import Basis

DIRECTIONS = 32  # tried at each point, over half a turn


class Curvature(NamedTuple):
    """How sharply the image of a straight latent line leaves the surface's tangent plane."""

    size: np.ndarray  # (n,): |(I − P) ∂²f/∂h²|, where P projects on that plane
    direction: np.ndarray  # (n, 2): the line's unit vector h


def magnification(one: Map, basis: Basis, points: np.ndarray) -> np.ndarray:
    """The area of the surface for each unit of latent area, at (n, 2) points."""
    return in_batches(lambda some: geometry.magnification(_derive(one, basis, some)[0].mT), points)


def curvature(
    one: Map, basis: Basis, points: np.ndarray, direction: np.ndarray | None
) -> Curvature:
    """The curvature at (n, 2) points along one `direction`, or else the one in which it is most."""
    angles = np.arange(DIRECTIONS) * np.pi / DIRECTIONS
    tried = np.column_stack([np.cos(angles), np.sin(angles)])
    if direction is not None:
        tried = direction[None] / np.linalg.norm(direction)

    def of(some: np.ndarray) -> Curvature:
        slopes, bends = map(np.asarray, _derive(one, basis, some))
        along = np.einsum("ndij,hi,hj->ndh", bends, tried, tried, optimize=True)
        sizes = np.linalg.norm(along - slopes @ (np.linalg.pinv(slopes) @ along), axis=1)
        return Curvature(sizes.max(1), tried[sizes.argmax(1)])

    return in_batches(of, points)


@compiled
def _derive(one: Map, basis: Basis, points: Array) -> tuple[Any, Any]:
    """The surface's first (n, outputs, 2) and second (n, outputs, 2, 2) derivatives."""
    slopes = jax.jacfwd(lambda point: one.flattened(basis.features(point[None]))[0])
    return jax.vmap(slopes)(points), jax.vmap(jax.jacfwd(slopes))(points)
