"""A tree of maps (Tiňo and Nabney), grown at given points or by minimum message length."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from wmm.inference.gtm import atlas, em, fitting, held_out, start
from wmm.inference.runtime.workers import Workers
from wmm.models.gtm.latent import Independent, Rows, message_length
from wmm.models.gtm.maps import Map
from wmm.models.gtm.sheet import Sheet

LEAST_WEIGHT = 1e-3  # of a row that a leaf's children are fitted to
FEWEST_ROWS = 3  # for a child to start from
TRIAL_ROWS = 2048  # on which the number of children is chosen, since each number needs a whole fit


class Shape(NamedTuple):
    """How the maps are related. The root is number 0, and a child comes after its parent."""

    parents: np.ndarray  # (maps,): −1 for the root
    proportions: np.ndarray  # (maps,): the prior probability that a row is in each
    anchors: np.ndarray  # (maps, 2): where each was placed on its parent

    @property
    def leaves(self) -> np.ndarray:
        """The maps that have no children."""
        return np.setdiff1d(np.arange(len(self.parents)), self.parents)

    def lineage(self) -> np.ndarray:
        """Whether map j is map i or above it: (maps, maps)."""
        above = np.eye(len(self.parents), dtype=bool)
        for at, parent in enumerate(self.parents[1:], 1):
            above[at] |= above[parent]
        return above


class Tree(NamedTuple):
    """Maps whose leaves are a mixture."""

    sheet: Sheet
    maps: tuple[Map, ...]
    shape: Shape

    def mixture(self, leaves: np.ndarray) -> atlas.Atlas:
        """The density, with all the leaves in this order, and the root to place rows on."""
        prior = Independent(self.shape.proportions[leaves])
        model = em.Model(self.sheet, tuple(self.maps[at] for at in leaves), prior)
        return atlas.Atlas(model, self.maps[0] if len(self.maps) > 1 else None)

    def rows_of(self, leaf: int, table: np.ndarray) -> Rows:
        """The rows that a leaf is responsible for, weighted by how much."""
        leaves = self.shape.leaves
        weights = self.mixture(leaves).answer(table).probabilities[:, np.searchsorted(leaves, leaf)]
        return Rows(table, weights).take(weights > LEAST_WEIGHT)

    def with_children(self, leaf: int, children: em.Model, anchors: np.ndarray) -> "Tree":
        """The tree in which the `children` share out the leaf's probability."""
        proportions = self.shape.proportions[leaf] * children.prior.proportions
        added = np.full(len(anchors), leaf), proportions, anchors
        shape = Shape(*(np.concatenate(pair) for pair in zip(self.shape, added, strict=True)))
        return Tree(self.sheet, self.maps + children.maps, shape)

    def places(self, at: int, table: np.ndarray) -> np.ndarray:
        """Where the rows lie on one map."""
        return atlas.Atlas(atlas.alone(self.sheet, self.maps[at])).locate(table)


def seedling(root: em.Model) -> Tree:
    """The tree of one map."""
    return Tree(root.sheet, root.maps, Shape(np.array([-1]), np.ones(1), np.zeros((1, 2))))


def in_cluster_order(leaves: np.ndarray, before: np.ndarray) -> np.ndarray:
    """The `leaves`, with those that were leaves `before` in the same places as then.

    The new ones, in their order, take the places of any that are gone and then follow the rest.
    """
    fresh = iter(leaves[~np.isin(leaves, before)])
    return np.array([*(leaf if leaf in leaves else next(fresh) for leaf in before), *fresh])


class Grower(NamedTuple):
    """What every split of one tree needs."""

    table: np.ndarray
    blank: Map
    effort: em.Effort
    workers: Workers

    def split_at(self, tree: Tree, leaf: int, points: np.ndarray) -> tuple[Tree, em.History]:
        """Give a leaf one child for each point, which starts with the rows that lie nearest it."""
        rows = tree.rows_of(leaf, self.table)
        if rows.weights.sum() < FEWEST_ROWS * len(points):
            raise ValueError(f"Node {leaf} has too few rows for {len(points)} children.")
        nearest = cdist(tree.places(leaf, rows.table), points).argmin(1)
        sizes = np.bincount(nearest, rows.weights, len(points))
        if sizes.min() < FEWEST_ROWS:
            across, up = points[sizes.argmin()]
            raise ValueError(
                f"Fewer than {FEWEST_ROWS} rows of node {leaf} are nearest to the point "
                f"({across:g}, {up:g}): move it or leave it out."
            )
        first = start.first_mixture(self.blank, tree.sheet, rows, nearest)
        children, history = em.fit(first, rows, self.effort, self.workers)
        if history.converged:
            children = held_out.calibrated(children, self.blank, rows, self.effort, self.workers)
        return tree.with_children(leaf, children, points), history

    def grow(
        self, tree: Tree, depth: int, most_children: int, rng: np.random.Generator
    ) -> tuple[Tree, list[em.History]]:
        """Split every leaf above `depth` whose rows can be told more briefly by children."""
        histories = []
        for _ in range(depth):
            before = len(tree.maps)
            fresh = [leaf for leaf in tree.shape.leaves if _depth(tree, leaf) == _depth(tree, -1)]
            for leaf in fresh:
                if self.workers.spent() > em.FITTING_TIME:
                    break
                rows = tree.rows_of(leaf, self.table)
                if found := self._briefest(tree.sheet, tree.maps[leaf], rows, most_children, rng):
                    tree = tree.with_children(leaf, found[0], _anchors(tree, leaf, found[0], rows))
                    histories.append(found[1])
            if len(tree.maps) == before:
                break
        return tree, histories

    def refitted(self, tree: Tree, root: em.Model) -> tuple[Tree, list[em.History]]:
        """The same tree below a `root` on another sheet. Each map starts afresh from its rows."""
        shape, sheet, leaves = tree.shape, root.sheet, tree.shape.leaves
        if len(leaves) == 1:
            return seedling(root), []
        everyone, under = atlas.unordered(self.table), shape.lineage()[leaves]
        sample = em.sample_of(everyone).table
        shares = tree.mixture(leaves).answer(sample).probabilities @ under
        own = [Rows(sample, weights).take(weights > LEAST_WEIGHT) for weights in shares.T]
        maps, histories = dict(enumerate(root.maps)), []
        for at in np.unique(shape.parents[shape.parents > 0]):
            alone, history = fitting.fit_map(self.blank, sheet, own[at], self.effort, self.workers)
            maps[at] = alone.maps[0]
            histories.append(history)
        firsts = tuple(start.first_map(self.blank, sheet, own[at]) for at in leaves)
        first = em.Model(sheet, firsts, Independent(shape.proportions[leaves]))
        mixture, history = em.fit(first, everyone, self.effort, self.workers)
        maps.update(zip(leaves, mixture.maps, strict=True))
        finer = Tree(sheet, tuple(maps[at] for at in sorted(maps)), shape)
        anchors = np.zeros_like(shape.anchors)
        for at, parent in enumerate(shape.parents[1:], 1):
            anchors[at] = np.average(finer.places(parent, own[at].table), 0, own[at].weights)
        shape = Shape(shape.parents, mixture.prior.proportions @ under, anchors)
        return finer._replace(shape=shape), [*histories, history]

    def calibrated(self, tree: Tree) -> Tree:
        """The grown tree with `held_out.calibrated` leaves. Message lengths are for EM's own."""
        leaves, rows = tree.shape.leaves, atlas.unordered(self.table)
        mixture = tree.mixture(leaves).model
        wider = held_out.calibrated(mixture, self.blank, rows, self.effort, self.workers)
        changed = dict(zip(leaves, wider.maps, strict=True))
        return tree._replace(maps=tuple(changed.get(at, one) for at, one in enumerate(tree.maps)))

    def _briefest(
        self, sheet: Sheet, parent: Map, rows: Rows, most: int, rng: np.random.Generator
    ) -> tuple[em.Model, em.History] | None:
        """Start with many children and drop the least in turn (Figueiredo and Jain)."""
        cost, sample = parent.parameter_count() / 2, em.sample_of(rows)
        # Maps of many columns need more rows to pay for themselves.
        sample = sample.take(slice(max(TRIAL_ROWS, int(4 * most * cost))))
        count = min(most, int(sample.weights.sum() / (cost + FEWEST_ROWS)))
        if count < 2:
            return None
        labels = _clusters(start.as_numbers(self.blank, sample.table), sample.weights, count, rng)
        model, best = start.first_mixture(self.blank, sheet, sample, labels, cost), None
        shortest = self._length(atlas.alone(sheet, parent), sample)
        while len(model.maps) > 1:
            model, history = em.run(model, sample, self.effort, self.workers)
            if len(model.maps) == 1:
                break
            if (length := self._length(model, sample)) < shortest:
                shortest, best = length, (model, history)
            shares = model.prior.proportions
            fewer = Independent(shares * (np.arange(len(shares)) != shares.argmin()), cost)
            model = em.pruned(model._replace(prior=fewer))
        if best and len(rows.table) > len(sample.table):
            return em.fit(best[0], rows, self.effort, self.workers)
        return best

    def _length(self, model: em.Model, rows: Rows) -> float:
        sizes = np.array([one.parameter_count() for one in model.maps])
        log_likelihood = em.expect(model, rows, self.workers).log_likelihood
        return message_length(log_likelihood, rows.weights.sum() * model.prior.proportions, sizes)


def _clusters(
    numbers: np.ndarray, weights: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """K-means, on rows put in an order that a change of units leaves alone."""
    order = np.argsort(start.principal_places(numbers, weights)[:, 0], kind="stable")
    guess = KMeans(count, n_init=3, random_state=int(rng.integers(2**31)))
    with warnings.catch_warnings():
        # Rows with few distinct values simply start fewer children.
        warnings.simplefilter("ignore", ConvergenceWarning)
        return guess.fit(numbers[order], sample_weight=weights[order]).predict(numbers)


def _depth(tree: Tree, at: int) -> int:
    return int(tree.shape.lineage()[at].sum())


def _anchors(tree: Tree, leaf: int, children: em.Model, rows: Rows) -> np.ndarray:
    """The middle of each child's rows on the leaf's map."""
    rows = em.sample_of(rows)
    answer = atlas.Atlas(children, tree.maps[leaf]).answer(rows.table)
    shares = answer.probabilities * rows.weights[:, None]
    return shares.T @ answer.latent / shares.sum(0)[:, None]
