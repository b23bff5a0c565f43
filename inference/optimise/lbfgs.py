"""Climbing a smooth objective with SciPy's L-BFGS, in rounds that each begin by rescaling.

Latent points, inducing points and hyperparameters differ in curvature by factors of thousands, and
those change as the noise falls. L-BFGS starts from one scale for all, so it is given the others.
"""

import math
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

import jax
import numpy as np
from scipy.optimize import OptimizeResult, minimize

ROUND = 100  # iterations between rescalings
NUDGE = 1e-6

Point = TypeVar("Point")


class Climb(NamedTuple, Generic[Point]):
    """Where a climb has got to."""

    point: Point
    value: float = -math.inf  # which it keeps if it fails numerically at once
    iterations: int = 0
    converged: bool = False


def ascend(
    value_and_gradient: Callable[[Point], tuple[object, Point]],
    climb: Climb[Point],
    max_iterations: int,
    tolerance: float,
    should_stop: Callable[[Climb[Point]], bool] = lambda _: False,
) -> Climb[Point]:
    """Go on until a round gains under `tolerance` an iteration, or `max_iterations` in all.

    The point is any tree of arrays. `should_stop` is shown the climb after each iteration.
    """
    while not climb.converged and climb.iterations < max_iterations:
        length, before = min(ROUND, max_iterations - climb.iterations), climb
        climb = _round(value_and_gradient, climb, length, should_stop)
        if climb.value == -math.inf or should_stop(climb):
            break
        is_stuck = climb.iterations == before.iterations
        climb = climb._replace(
            converged=is_stuck or climb.value - before.value < tolerance * length
        )
    return climb


def _round(
    value_and_gradient: Callable[[Point], tuple[object, Point]],
    climb: Climb[Point],
    length: int,
    should_stop: Callable[[Climb[Point]], bool],
) -> Climb[Point]:
    leaves, form = jax.tree.flatten(climb.point)
    start, ends = _joined(leaves), np.cumsum([np.size(leaf) for leaf in leaves])

    def point_at(flat: np.ndarray) -> Point:
        parts = zip(np.split(flat, ends[:-1]), leaves, strict=True)
        return jax.tree.unflatten(form, [part.reshape(np.shape(leaf)) for part, leaf in parts])

    def evaluate(flat: np.ndarray) -> tuple[float, np.ndarray]:
        value, tree = value_and_gradient(point_at(flat))
        gradient, height = _joined(jax.tree.leaves(tree)), float(np.asarray(value))
        is_sound = math.isfinite(height) and np.isfinite(gradient).all()
        return (height, gradient) if is_sound else (-math.inf, np.zeros_like(flat))

    first, gradient = evaluate(start)
    climb = climb._replace(value=first)
    if first == -math.inf:
        return climb
    scales = _scales(lambda step: evaluate(start + step)[1] - gradient, ends)

    def loss(step: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = evaluate(start + scales * step)
        # The line search gives up at infinity, but backs away from a finite cliff.
        return first - max(value, first - 10 * abs(first) - 1e3), -scales * gradient

    def record(intermediate_result: OptimizeResult) -> None:
        nonlocal climb
        point = point_at(start + scales * intermediate_result.x)
        climb = Climb(point, first - float(intermediate_result.fun), climb.iterations + 1)
        if should_stop(climb):
            raise StopIteration

    options = {"maxiter": length, "ftol": 1e-10, "gtol": 1e-8}
    minimize(loss, 0 * start, jac=True, method="L-BFGS-B", callback=record, options=options)
    return climb


def _scales(change_of_gradient: Callable[[np.ndarray], np.ndarray], ends: np.ndarray) -> np.ndarray:
    """One over the root of each array's typical curvature, from a random nudge to it alone."""
    rng, curvature = np.random.default_rng(0), np.zeros(ends[-1])
    for first, last in zip([0, *ends[:-1]], ends, strict=True):
        step = np.zeros(ends[-1])
        step[first:last] = rng.choice([-NUDGE, NUDGE], last - first)
        curvature[first:last] = np.abs(change_of_gradient(step)[first:last]).mean() / NUDGE
    return 1 / np.sqrt(curvature + 1e-6 * curvature.mean() + 1e-12)


def _joined(leaves: list[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.ravel(leaf) for leaf in leaves])
