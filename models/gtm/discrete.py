"""Noise for counts and categories: the latent trait model. The outputs are natural parameters."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln
from scipy.stats import poisson

from wmm.models.arrays import Array
from wmm.models.gtm.gaussian import seen_and_values

HIGHEST_LOG_RATE = 60.0  # keeps a rate that no row supports from overflowing


class Counts(NamedTuple):
    """Sums over the seen cells, each weighted by a node's responsibility for it."""

    exposure: np.ndarray  # (nodes, outputs)
    events: np.ndarray  # (nodes, outputs)


class Poisson(NamedTuple):
    """y_d | node k ~ Poisson(exp f_d(x_k))."""

    columns: np.ndarray
    weights: np.ndarray
    outputs: np.ndarray

    def log_likelihood(self, cells: np.ndarray) -> np.ndarray:
        seen, values = seen_and_values(cells)
        by_row = np.column_stack([values, seen, gammaln(values + 1).sum(1)])
        logs = np.minimum(self.outputs, HIGHEST_LOG_RATE)
        return by_row @ np.column_stack([logs, -np.exp(logs), -np.ones(len(logs))]).T

    def tally(self, cells: np.ndarray, shares: np.ndarray) -> Counts:
        seen, values = seen_and_values(cells)
        return Counts(shares.T @ seen, shares.T @ values)

    @property
    def owners(self) -> np.ndarray:
        """The column of each output, as a position in `columns`."""
        return np.arange(len(self.columns))

    def fit_terms(self, tally: Counts, outputs: np.ndarray) -> np.ndarray:
        """Each output's part of the expected log likelihood."""
        logs = np.minimum(outputs, HIGHEST_LOG_RATE)
        return (tally.events * logs - tally.exposure * np.exp(logs)).sum(0)

    def slopes(self, tally: Counts) -> tuple[np.ndarray, np.ndarray]:
        """Its gradient and minus its second derivative, by the (nodes, outputs)."""
        expected = tally.exposure * self.means(self.outputs)
        return tally.events - expected, expected

    def log_prior(self) -> float:
        return 0.0

    def parameter_count(self) -> int:
        return self.weights.size

    def means(self, outputs: np.ndarray) -> np.ndarray:
        return np.exp(np.minimum(outputs, HIGHEST_LOG_RATE))

    def flattened(self, outputs: Array) -> Array:
        return 2 * jnp.exp(outputs / 2)

    def draw(self, cells: np.ndarray, nodes: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
        drawn = self.means(self.outputs)[nodes]
        # The quantile is dear, so the cells that are known go without.
        gaps = np.broadcast_to(np.isnan(cells)[:, None], drawn.shape)
        drawn[gaps] = poisson.ppf(np.broadcast_to(uniforms, drawn.shape)[gaps], drawn[gaps])
        return drawn


class Categorical(NamedTuple):
    """P(y_d = level j | node k) ∝ exp f_j(x_k). A Bernoulli column has the levels 0 and 1."""

    columns: np.ndarray
    weights: np.ndarray
    outputs: np.ndarray
    owners: np.ndarray  # (outputs,): the column of each, as a position in `columns`, in order
    levels: np.ndarray  # (outputs,): the value that each stands for

    def log_likelihood(self, cells: np.ndarray) -> np.ndarray:
        return indicators(cells[:, self.owners], self.levels) @ self._logs(self.outputs).T

    def tally(self, cells: np.ndarray, shares: np.ndarray) -> Counts:
        events = shares.T @ indicators(cells[:, self.owners], self.levels)
        return Counts(self._by_column(np.add, events), events)

    def fit_terms(self, tally: Counts, outputs: np.ndarray) -> np.ndarray:
        """Each output's part of the expected log likelihood."""
        return (tally.events * self._logs(outputs)).sum(0)

    def slopes(self, tally: Counts) -> tuple[np.ndarray, np.ndarray]:
        """Its gradient, and a diagonal bound on minus its Hessian that is tight for two levels."""
        chances = self.means(self.outputs)
        expected = tally.exposure * chances
        return tally.events - expected, 2 * expected * (1 - chances)

    def log_prior(self) -> float:
        return 0.0

    def parameter_count(self) -> int:
        return len(self.weights) * (len(self.levels) - len(self.columns))

    def means(self, outputs: np.ndarray) -> np.ndarray:
        return np.exp(self._logs(outputs))

    def typical(self, chances: np.ndarray) -> np.ndarray:
        """From (n, outputs) probabilities, the mean of each flag and the mode of other columns."""
        cells = []
        for at in self._spans():
            mode = self.levels[at][chances[:, at].argmax(1)]
            cells.append(chances[:, at[1]] if is_flag(self.levels[at]) else mode)
        return np.column_stack(cells)

    def flattened(self, outputs: Array) -> Array:
        halves = jnp.exp((outputs - self._by_owner(jax.ops.segment_max, outputs)) / 2)
        return 2 * halves / jnp.sqrt(self._by_owner(jax.ops.segment_sum, halves**2))

    def draw(self, cells: np.ndarray, nodes: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
        chances, drawn = self.means(self.outputs), []
        for at, uniform in zip(self._spans(), uniforms.T, strict=True):
            passed = sum(edge[nodes] <= uniform for edge in chances[:, at].cumsum(1).T[:-1])
            drawn.append(self.levels[at][passed])
        return np.stack(drawn, axis=-1)

    def _logs(self, outputs: np.ndarray) -> np.ndarray:
        shifted = outputs - self._by_column(np.maximum, outputs)
        return shifted - np.log(self._by_column(np.add, np.exp(shifted)))

    def _by_column(self, join: np.ufunc, values: np.ndarray) -> np.ndarray:
        """`values` joined over each column's levels, and repeated for each level."""
        firsts = np.searchsorted(self.owners, np.arange(len(self.columns)))
        return join.reduceat(values, firsts, axis=1)[:, self.owners]

    def _by_owner(self, join: Callable[..., Array], values: Array) -> Array:
        """`_by_column`, for JAX to differentiate."""
        return join(values.T, self.owners, len(self.columns))[self.owners].T

    def _spans(self) -> list[np.ndarray]:
        return [np.flatnonzero(self.owners == at) for at in range(len(self.columns))]


def is_flag(levels: ArrayLike) -> bool:
    """Whether these are a Bernoulli column's levels, which alone have a mean."""
    return np.array_equal(levels, [0, 1])


def indicators(cells: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """One where a cell is its column's level, allowing for a value filled in from a copy."""
    return np.isclose(cells, levels, rtol=1e-12, atol=1e-9).astype(float)
