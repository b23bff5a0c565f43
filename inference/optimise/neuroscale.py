"""Training a network so that distances on the map are those in the table (Lowe and Tipping)."""

import math
from functools import partial
from typing import NamedTuple

import jax
import numpy as np
from scipy.spatial.distance import pdist, squareform

from wmm.inference.modes import embeddings
from wmm.inference.optimise import back_constraints
from wmm.inference.optimise.back_constraints import Inputs, Mapping, Weights
from wmm.inference.optimise.gplvm_fit import MIN_ROWS
from wmm.inference.optimise.lbfgs import Climb, ascend
from wmm.inference.runtime.compilation import compiled, pad, padded_size
from wmm.inference.runtime.workers import Workers
from wmm.models.arrays import Array
from wmm.models.mappings import stress

TOLERANCE = 1e-7  # the stress that an iteration must remove
DECAY = 1e-3  # the weights' cost, against a row's share of the stress


class StressFit(NamedTuple):
    """A trained network."""

    mapping: Mapping
    stress: float
    iterations: int
    converged: bool


def train(
    table: np.ndarray,
    latent_dim: int,
    kind: back_constraints.Kind,
    is_sammon: bool,
    max_iter: int,
    workers: Workers,
    rng: np.random.Generator,
) -> StressFit:
    """Minimise Σ w (d − δ)² / Σ w d² on a centred table, with w = 1/d for Sammon, or else 1."""
    spread = math.sqrt(np.nanmean(table**2)) or 1.0
    filler, size = back_constraints.filler_for(table / spread), padded_size(len(table), MIN_ROWS)
    filled = filler.fill(table / spread)
    lengths = pdist(filled)
    # Sammon's weight is infinite for twins, which the network puts together anyway.
    shares = (lengths > 1e-9) / np.maximum(lengths, 1e-9) if is_sammon else np.ones_like(lengths)
    shares /= 2 * shares @ lengths**2 + 1e-300
    distances, shares = (np.pad(squareform(p), (0, size - len(table))) for p in (lengths, shares))
    constraint = back_constraints.constraint_for(kind, filled, size, rng)
    start = constraint.imitate(pad(embeddings.principal_components(filled, latent_dim), size))

    def should_stop(climb: Climb) -> bool:
        workers.report("Optimising", 0.9 * climb.iterations / max_iter)
        return workers.spent() > 0.9

    task = partial(_fidelity, inputs=constraint.inputs, distances=distances, shares=shares)
    climb = ascend(task, Climb(start), max_iter, TOLERANCE, should_stop)
    mapping = Mapping(filler, constraint.network(climb.point), spread)
    left = float(_stress(pad(mapping.locate(table), size), distances, shares))
    network = mapping.network.then(spread * np.eye(latent_dim))
    return StressFit(mapping._replace(network=network), left, *climb[2:])


_stress = compiled(stress)


@compiled
@jax.value_and_grad
def _fidelity(weights: Weights, inputs: Inputs, distances: Array, shares: Array) -> Array:
    points, cost = back_constraints.points_of(weights, inputs)
    return -stress(points, distances, shares) - DECAY * cost / inputs.mask.sum()
