"""Priors over the nodes: what EM needs of one, and the one under which rows are independent."""

from typing import NamedTuple, Protocol, Self

import numpy as np

# Logs this far below the greatest are raised to it: subnormal numbers slow most processors a lot.
NEGLIGIBLE = -300.0


class Rows(NamedTuple):
    """A standardised table, and what a prior must know of its rows."""

    table: np.ndarray  # (rows, columns)
    weights: np.ndarray  # (rows,): how much each counts
    starts: np.ndarray | None = None  # (rows,): which begin a sequence, if order matters

    def take(self, index: slice | np.ndarray) -> "Rows":
        """Some of the rows. One that loses the row before it begins a sequence."""
        starts = self.starts
        if starts is not None and not isinstance(index, slice):
            starts = starts | ~np.roll(index, 1)
        return Rows(
            self.table[index], self.weights[index], starts if starts is None else starts[index]
        )


class Beliefs(NamedTuple):
    """What some rows say of their nodes."""

    log_densities: np.ndarray  # (rows,)
    shares: np.ndarray  # (rows, maps × nodes): responsibilities, times the rows' weights
    tally: np.ndarray  # the prior's own statistics, which add over rows


class Prior(Protocol):
    """A distribution of the rows' nodes."""

    @property
    def proportions(self) -> np.ndarray:
        """The probability of each map, which is zero for one that is to be pruned."""

    def believe(self, log_likelihoods: np.ndarray, rows: Rows) -> Beliefs:
        """The posterior, given (rows, maps × nodes) log likelihoods, which it may overwrite."""

    def improved(self, tally: np.ndarray) -> Self:
        """The best prior for these statistics."""

    def log_prior(self) -> float:
        """That of its parameters, up to a constant."""


class Independent(NamedTuple):
    """Each row picks a map with probability π, and then any of its nodes.

    With a `cost` c, p(π) ∝ Π π^(−c): the minimum-message-length prior for maps of 2c parameters.
    """

    proportions: np.ndarray
    cost: float = 0.0

    def believe(self, log_likelihoods: np.ndarray, rows: Rows) -> Beliefs:
        maps = len(self.proportions)
        nodes = log_likelihoods.shape[1] // maps
        if maps > 1:
            log_likelihoods += np.repeat(np.log(self.proportions), nodes)
        shares, peaks = exponentiate(log_likelihoods)
        by_map = (shares.reshape(-1, nodes) @ np.ones(nodes)).reshape(-1, maps)
        totals = by_map.sum(1)
        shares *= (rows.weights / totals)[:, None]
        return Beliefs(peaks + np.log(totals / nodes), shares, rows.weights / totals @ by_map)

    def improved(self, tally: np.ndarray) -> "Independent":
        support = tally - self.cost
        if support.min() <= 0:
            # Only the weakest goes, since its rows may save the others.
            support = np.where(
                (np.arange(len(tally)) == tally.argmin()) & (len(tally) > 1), 0, tally
            )
        return self._replace(proportions=support / support.sum())

    def log_prior(self) -> float:
        return -self.cost * float(np.log(self.proportions).sum())


def exponentiate(logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """exp(logs − peak) in place, and the peak of each row."""
    peaks = logs.max(1)
    logs -= peaks[:, None]
    return np.exp(logs.clip(NEGLIGIBLE, 0, out=logs), out=logs), peaks


def message_length(log_likelihood: float, rows: np.ndarray, parameters: np.ndarray) -> float:
    """The nats needed to state a mixture and then the data, given each map's rows and size.

    A number that n rows bear on costs (1 + log(n / 12)) / 2, and never less than half a nat.
    """
    each = 0.5 * (1 + np.log(np.maximum(np.append(rows, rows.sum()) / 12, 1)))
    return float(np.append(parameters, len(rows)) @ each - log_likelihood)
