"""Mixtures that are fitted to overlapping folds of a table, and answer together."""

from typing import NamedTuple

import jax
import numpy as np
from scipy.special import logsumexp, softmax

from wmm.inference.tree.encoding import Columns
from wmm.inference.tree.factors import BACKGROUNDS, FactorMixture
from wmm.inference.tree.gaussians import e_step
from wmm.inference.tree.intervals import Intervals, with_intervals

MAX_DRAWS = 4096  # at once, since every component moves every draw


class Bag(NamedTuple):
    """An equal mixture of mixtures, whose arrays have a first axis over the members."""

    stacked: FactorMixture
    columns: Columns

    @classmethod
    def of(cls, members: list[FactorMixture], columns: Columns) -> "Bag":
        """From members with the same number of components."""
        return cls(jax.tree.map(lambda *parts: np.stack(parts), *members), columns)

    def member(self, index: int) -> FactorMixture:
        """One of the mixtures."""
        return jax.tree.map(lambda stacked: stacked[index], self.stacked)

    def log_terms(self, rows: np.ndarray) -> list[np.ndarray]:
        """For each member, log π_c p(observed cells | c) as (components, rows)."""
        cells = self.columns.numbers(rows), self.columns.flags(rows)
        return [self.member(at).log_terms(*cells) for at in range(len(self.stacked.centre))]

    def score(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each member's log densities, (rows, members), and P(the row is of the background)."""
        found = [e_step(terms) for terms in self.log_terms(rows)]
        background = np.mean([shares[-len(BACKGROUNDS) :].sum(0) for shares, _ in found], 0)
        return np.column_stack([log_density for _, log_density in found]), background

    def log_probabilities(self, cells: Intervals) -> np.ndarray:
        """Each member's log density of rows in which some cells are intervals: (rows, members)."""
        members = range(len(self.stacked.centre))
        return np.column_stack([self.of_member(at, cells.points, cells) for at in members])

    def of_member(self, index: int, rows: np.ndarray, cells: Intervals | None) -> np.ndarray:
        """One member's log density of the rows, or of the `cells` that they stand for."""
        member, numbers = self.member(index), self.columns.numbers
        terms = member.log_terms(numbers(rows), self.columns.flags(rows))
        if cells is not None:
            is_numeric = self.columns.n_levels == 0
            own = Intervals._make(part[..., is_numeric] for part in cells)
            terms = with_intervals(member, terms, own)
        return logsumexp(terms, axis=0)

    def responsibilities(self, rows: np.ndarray) -> np.ndarray:
        """The members' mean P(component | row), the background aside: (rows, components)."""
        each = [e_step(terms[: -len(BACKGROUNDS)])[0] for terms in self.log_terms(rows)]
        return np.mean(each, 0).T

    def filled(self, rows: np.ndarray) -> np.ndarray:
        """The rows, with each missing number as the first member expects it."""
        numbers, first = self.columns.numbers(rows), self.member(0)
        if not len(wanting := np.flatnonzero(np.isnan(numbers).any(1))):
            return rows
        shares = e_step(first.log_terms(numbers[wanting], self.columns.flags(rows[wanting])))[0]
        filled, numeric = rows.copy(), np.flatnonzero(self.columns.n_levels == 0)
        filled[np.ix_(wanting, numeric)] = first.expected(numbers[wanting], shares)
        return filled

    def complete(self, rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draws of each row given its observed cells: (rows, count, columns).

        None is a gross outlier, from the widest background. On a log scale, one such draw would
        outweigh all the others in their mean.
        """
        terms = np.stack(self.log_terms(rows))
        terms[:, -1] = -np.inf
        terms = terms.reshape(-1, len(rows))
        ladders = np.exp(terms - logsumexp(terms, axis=0)).cumsum(0)[:-1].T
        sizes = np.diff(np.append(np.arange(0, count, MAX_DRAWS), count))
        drawn = np.hstack([self._draw(rows, ladders, size, rng) for size in sizes])
        return np.where(np.isnan(rows[:, None]), drawn, rows[:, None])

    def with_categories(self, rows: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        """The rows with a draw of their own for each missing category, or else the likeliest."""
        terms = np.vstack(self.log_terms(rows)).T
        log_shares = self.stacked.log_shares.reshape(terms.shape[1], -1)
        if rng is None:
            scores = softmax(terms, axis=1) @ np.exp(log_shares)
        else:
            scores = log_shares[(terms + rng.gumbel(size=terms.shape)).argmax(1)]
            scores += rng.gumbel(size=scores.shape)
        return np.where(np.isnan(rows), self.columns.rows(self.columns.numbers(rows), scores), rows)

    def _draw(
        self, rows: np.ndarray, ladders: np.ndarray, count: int, rng: np.random.Generator
    ) -> np.ndarray:
        """`ladders` are the rows' cumulative probabilities over all members' components."""
        numbers, log_shares = self.columns.numbers(rows), self.stacked.log_shares
        chances = rng.random(count)
        picks = np.array([np.searchsorted(ladder, chances) for ladder in ladders])
        members, owners = np.divmod(picks, log_shares.shape[1])
        drawn = np.empty((*picks.shape, numbers.shape[1]))
        for at in range(len(log_shares)):
            drawn[members == at] = self.member(at).draw(numbers, owners, rng)[members == at]
        scores = log_shares[members, owners] + rng.gumbel(size=(count, log_shares.shape[2]))
        return self.columns.rows(drawn, scores)
