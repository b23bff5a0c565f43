"""A level of the cluster tree as a model that answers for any row."""

from typing import NamedTuple

import numpy as np

from wmm.inference.protocols import Answer
from wmm.inference.tree.levels import Tree
from wmm.inference.tree.memberships import Memberships
from wmm.inference.tree.quick import QuickModel


class Placed(NamedTuple):
    """What a model says of each row, whatever the level."""

    log_densities: np.ndarray  # (rows, members)
    latent: np.ndarray
    memberships: Memberships


class Level(NamedTuple):
    """The tree, the mixtures that put rows in its leaves, and the cluster of each leaf."""

    tree: Tree
    quick: QuickModel
    clusters: np.ndarray  # (leaves,)
    # After sampling, the share of each leaf that is in each of the posterior's own clusters.
    posterior_shares: np.ndarray | None = None  # (leaves, those clusters)

    def overlaps(self) -> np.ndarray:
        """The rows that each cluster shares with each of the posterior's own."""
        members = np.eye(self.clusters.max() + 1)[:, self.clusters] * self.tree.sizes
        return members @ np.asarray(self.posterior_shares)

    def place(self, rows: np.ndarray) -> Placed:
        """For standardised (rows, columns)."""
        log_densities, outlier = self.quick.density.score(rows)
        memberships = Memberships.of(self.quick.leaf_probabilities(rows), outlier, self.tree)
        return Placed(log_densities, self.locate(rows), memberships)

    def answer_from(self, placed: Placed) -> Answer:
        """At this level."""
        log_densities, latent, memberships = placed
        probabilities = memberships.probabilities(self.tree, self.clusters)
        return Answer(log_densities, probabilities, latent, memberships.outlier)

    def answer(self, rows: np.ndarray) -> Answer:
        """The density of each row's observed cells, its memberships and its latent point."""
        return self.answer_from(self.place(rows))

    def locate(self, rows: np.ndarray) -> np.ndarray:
        """The latent point of each row."""
        return self.quick.locate(rows)

    def unlocate(self, latent: np.ndarray) -> np.ndarray:
        """The expected rows at (n, latent) points."""
        return self.quick.encoding.rows(latent)

    def complete(self, rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draws of each row given its observed cells: (rows, count, columns)."""
        return self.quick.density.complete(rows, count, rng)

    def sample(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """New rows and their clusters; −1 for a row of the background."""
        blank = np.full((1, len(self.quick.encoding.columns.n_levels)), np.nan)
        rows, labels = self.complete(blank, count, rng)[0], []
        for some in np.array_split(rows, 1 + count // 4096):
            answer = self.answer(some)
            drawn = rng.multinomial(1, answer.probabilities / (1 + 1e-12)).argmax(1)
            labels.append(np.where(rng.random(len(some)) < np.asarray(answer.stray), -1, drawn))
        return rows, np.concatenate(labels)
