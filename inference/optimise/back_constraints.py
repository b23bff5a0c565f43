"""Latent points that are a network's outputs, in coordinates that suit an optimiser.

The network's weights have a Gaussian prior, or a flexible one could put any row anywhere and would
constrain nothing. Its cost is measured against the spread of the points, which is free.
"""

from functools import partial
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.linalg import block_diag, cholesky, solve_triangular
from scipy.spatial.distance import pdist
from sklearn.cluster import kmeans_plusplus
from sklearn.linear_model import ridge_regression
from sklearn.neighbors import NearestNeighbors

from wmm.inference.optimise.lbfgs import Climb, ascend
from wmm.inference.optimise.ppca import fit_linear, leading_axes
from wmm.inference.predictive.generation import in_batches
from wmm.inference.runtime.compilation import compiled, pad
from wmm.models.arrays import Array
from wmm.models.linear import Factors
from wmm.models.mappings import Hidden, Neighbours, Network

Kind = Literal["mlp", "rbf", "kernel"]

UNITS = {"mlp": 64, "rbf": 400}
WIDTH = 0.8  # of an RBF, as a share of the median distance between rows
RIDGE = 0.01  # of the regression on an initial embedding
MAX_DIRECTIONS = 1024  # of the RBFs' features; the prior all but forbids the rest
NEIGHBOURS = 3
FILLER_DIM, FILLER_STEPS = 10, 50

_features, _outputs = compiled(Hidden.features), compiled(Network.at)


class Mapping(NamedTuple):
    """A network for rows with missing cells, which it sees at their expected values under PPCA."""

    filler: Factors
    network: Network
    spread: float  # both see the rows divided by this

    def locate(self, rows: np.ndarray) -> np.ndarray:
        """The latent point of each of the (rows, columns)."""
        filled = self.filler.fill(rows / self.spread)
        return np.asarray(in_batches(partial(_outputs, self.network), filled))


class Inputs(NamedTuple):
    """What the network's outputs are computed from. Rows are padded, with zeros."""

    design: Array  # (rows, columns) for a perceptron; for RBFs, (rows, directions) features
    mask: Array  # (rows,)
    costs: Array | None = None  # (directions,): the prior precision of each feature's weight


Weights = Network | Array
"""A perceptron, or the (directions, latent) weights of fixed features."""


def points_of(weights: Weights, inputs: Inputs) -> tuple[Array, Array]:
    """The rows' points, and the negative log prior of weights that give them unit variance."""
    if isinstance(weights, Network):
        points, squares = weights.at(inputs.design), (weights.outer[:-1] ** 2).sum(0)
        inner = (weights.hidden.weights**2).sum()
    else:
        assert inputs.costs is not None
        points, squares, inner = inputs.design @ weights, inputs.costs @ weights**2, 0.0
    shares = inputs.mask / inputs.mask.sum()
    variances = shares @ (points - shares @ points) ** 2 + 1e-12
    return points, 0.5 * ((squares / variances).sum() + inner)


class Constraint(NamedTuple):
    """A network that is ready to train."""

    inputs: Inputs
    hidden: Hidden  # a perceptron's is only its start
    to_outer: np.ndarray | None  # (features, directions), for RBFs

    def imitate(self, embedding: np.ndarray) -> Weights:
        """Weights whose outputs are near the (padded rows, latent) points, of unit variance."""
        if self.inputs.costs is not None:
            return np.asarray(self.inputs.design).T @ embedding
        features = np.asarray(_features(self.hidden, self.inputs.design))
        masked = features * np.asarray(self.inputs.mask)[:, None]
        outer = ridge_regression(masked, embedding, RIDGE).reshape(embedding.shape[1], -1).T
        start = Climb(Network(self.hidden, outer))
        return ascend(
            lambda network: _closeness(network, self.inputs, embedding), start, 200, 0
        ).point

    def network(self, weights: Weights) -> Network:
        """The network that the weights stand for."""
        if isinstance(weights, Network):
            return weights
        return Network(self.hidden, self.to_outer @ np.asarray(weights))


def filler_for(table: np.ndarray) -> Factors:
    """The linear model that fills missing cells for a network, and for initial embeddings."""
    latent_dim = int(np.clip(min(table.shape) // 2, 1, FILLER_DIM))
    return fit_linear(table, latent_dim, 1e-3, FILLER_STEPS).factors


def neighbours_of(rows: np.ndarray, size: int) -> Neighbours:
    """The nearest few of each of the rows, padded to `size`."""
    finder = NearestNeighbors(n_neighbors=min(NEIGHBOURS, len(rows) - 1)).fit(rows)
    distances, found = finder.kneighbors()
    indices = np.arange(size)[:, None].repeat(found.shape[1], 1)
    indices[: len(rows)] = found
    return Neighbours(indices, pad(distances, size))


def constraint_for(kind: Kind, rows: np.ndarray, size: int, rng: np.random.Generator) -> Constraint:
    """A network of the given kind for whole, centred rows, padded to `size`."""
    mask, columns = pad(np.ones(len(rows)), size), rows.shape[1]
    if kind == "mlp":
        weights = rng.standard_normal((UNITS[kind], columns)) / np.sqrt(columns)
        hidden = Hidden(weights, rng.standard_normal(len(weights)) / 2)
        return Constraint(Inputs(pad(rows, size), mask), hidden, None)
    centres = rows
    if kind == "rbf":
        count = min(UNITS[kind], -(-len(rows) // 2))
        centres = kmeans_plusplus(rows, count, random_state=int(rng.integers(2**31)))[0]
    distances = pdist(rows[:500])
    width = WIDTH * (np.median(distances[distances > 0]) if distances.any() else 1.0)
    hidden, count = Hidden(centres, width=np.array(width)), len(centres)

    def features(of: np.ndarray) -> np.ndarray:
        return np.asarray(in_batches(partial(_features, hidden), of))

    # Under these roots a standard normal prior is a Gaussian process, with a linear term.
    upper = cholesky(features(centres)[:, :count] + 1e-6 * np.eye(count))
    to_outer = block_diag(solve_triangular(upper, np.eye(count)), np.eye(columns + 1))
    to_outer[count:-1] /= np.sqrt(columns)
    rooted = features(rows) @ to_outer
    values, axes = leading_axes(rooted, MAX_DIRECTIONS)
    axes = axes / np.sqrt(values + RIDGE)
    inputs = Inputs(pad(rooted @ axes, size), mask, 1 / (values + RIDGE))
    return Constraint(inputs, hidden, to_outer @ axes)


@compiled
@jax.value_and_grad
def _closeness(network: Network, inputs: Inputs, embedding: Array) -> Array:
    errors = jnp.square(network.at(inputs.design) - embedding).sum(1) @ inputs.mask
    return -errors - RIDGE * ((network.outer**2).sum() + (network.hidden.weights**2).sum())
