"""A level of the cluster tree that a warped posterior answers for."""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from wmm.inference.predictive.ensemble import Ensemble
from wmm.inference.predictive.sieve import Sieve
from wmm.inference.protocols import Answer
from wmm.inference.tree.answers import Level, Placed
from wmm.inference.tree.encoding import Columns
from wmm.inference.tree.memberships import Memberships

BLOCK = 4096  # rows that are put to the unwarped mixtures at once
MIN_PROPOSALS = 128  # in one round, since even a single draw needs many to choose from
MAX_ROUNDS = 16  # after which the draws for a very rare category repeat


class WarpedLevel(NamedTuple):
    """The posterior gives a row's numbers their density, and the row one of its own clusters.

    The unwarped mixtures then choose among that cluster's leaves, and give the probability of the
    row's categories given its numbers. The product of the two densities is normalised.
    """

    level: Level
    ensemble: Ensemble

    @property
    def columns(self) -> Columns:
        """The posterior knows only the numeric ones."""
        return self.level.quick.encoding.columns

    def place(self, rows: np.ndarray) -> Placed:
        """For standardised (rows, columns)."""
        answer = self.ensemble.answer(self.columns.numbers(rows))
        leaves = self._leaf_probabilities(rows, answer.probabilities)
        log_densities = answer.log_densities + self._log_categories(rows)[:, None]
        memberships = Memberships.of(leaves, np.asarray(answer.stray), self.level.tree)
        return Placed(log_densities, answer.latent, memberships)

    def answer(self, rows: np.ndarray) -> Answer:
        """The density of each row's observed cells, its memberships and its latent point."""
        return self.level.answer_from(self.place(rows))

    def locate(self, rows: np.ndarray) -> np.ndarray:
        """The latent point of each row."""
        return self.ensemble.locate(self.columns.numbers(rows))

    def unlocate(self, latent: np.ndarray) -> np.ndarray:
        """The expected numbers at (n, latent) points, with their likeliest categories."""
        return self._with_categories(self.ensemble.unlocate(latent), None)

    def sample(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """New rows and their clusters; −1 where a row opens a cluster of its own."""
        numbers, owners = self.ensemble.sample(count, rng)
        rows, labels = self._with_categories(numbers, rng), np.empty(count, int)
        choices = np.eye(self.ensemble.translations.shape[2])
        for at in range(0, count, BLOCK):
            some = slice(at, at + BLOCK)
            ladders = self._leaf_probabilities(rows[some], choices[owners[some]]).cumsum(1)
            leaves = (ladders[:, :-1] < rng.random((len(ladders), 1))).sum(1)
            labels[some] = self.level.clusters[leaves]
        return rows, np.where(owners < 0, -1, labels)

    def complete(self, rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draws of each row given its observed cells: (rows, count, columns).

        The posterior proposes the numbers, which are sifted by how well they suit the categories.
        """
        if not self.columns.n_levels.any():
            return self.ensemble.complete(rows, count, rng)
        size, seed = max(count, MIN_PROPOSALS), rng.integers(2**31)
        sieves = [Sieve.empty(size, self.columns.numbers(rows).shape[1]) for _ in rows]
        # The random numbers do not depend on the rows, so a row is drawn alike in any company.
        for turn in rng.spawn(MAX_ROUNDS):
            if not (wanting := [at for at, sieve in enumerate(sieves) if not sieve.is_even()]):
                break
            luck = turn.exponential(size=size)
            proposals = self.ensemble.complete(self.columns.numbers(rows[wanting]), size, turn)
            for at, numbers in zip(wanting, proposals, strict=True):
                log_weights = self._log_categories(self._with_numbers(rows[at], numbers))
                sieves[at] = sieves[at].offered(numbers, log_weights, luck)

        def drawn(row: np.ndarray, sieve: Sieve) -> np.ndarray:
            own = np.random.default_rng(seed)
            whole = self._with_numbers(row, sieve.draws(own)[:count])
            return self.level.quick.density.with_categories(whole, own)

        return np.stack(list(map(drawn, rows, sieves)))

    def _with_numbers(self, row: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        """Copies of one row, each with its own numbers."""
        rows = np.tile(row, (len(numbers), 1))
        rows[:, self.columns.n_levels == 0] = numbers
        return rows

    def _leaf_probabilities(self, rows: np.ndarray, clusters: np.ndarray) -> np.ndarray:
        """Share out the (rows, posterior's clusters) probabilities among each one's leaves."""
        own, shares = self.level.quick.leaf_probabilities(rows), self.level.posterior_shares
        assert shares is not None
        return own * ((clusters / (own @ shares)) @ shares.T)

    def _log_categories(self, rows: np.ndarray) -> np.ndarray:
        """log P(observed categories | observed numbers): (rows,)."""
        if not self.columns.n_levels.any():
            return np.zeros(len(rows))
        density, numbers = self.level.quick.density, np.where(self.columns.n_levels, np.nan, rows)
        whole, part = (logsumexp(density.score(each)[0], axis=1) for each in (rows, numbers))
        return whole - part

    def _with_categories(self, numbers: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        if not self.columns.n_levels.any():
            return numbers
        rows = self._with_numbers(np.full(len(self.columns.n_levels), np.nan), numbers)
        blocks = np.array_split(rows, 1 + len(rows) // BLOCK)
        return np.vstack([self.level.quick.density.with_categories(each, rng) for each in blocks])

    def held_out_densities(self, of_numbers: np.ndarray, table: np.ndarray) -> np.ndarray:
        """The first rows' held-out log densities, given the posterior's for their numbers."""
        if not self.columns.n_levels.any():
            return of_numbers
        rows, quick = table[: len(of_numbers)], self.level.quick
        categories = self._log_categories(rows)
        unseen = quick.held_out_densities(rows)
        unseen -= quick.held_out_densities(np.where(self.columns.n_levels, np.nan, rows))
        categories[: len(unseen)] = unseen
        return of_numbers + categories
