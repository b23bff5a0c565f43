"""A tree of generative topographic mappings."""

import math
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from wmm.estimators import checks
from wmm.estimators.base import Seed
from wmm.estimators.clustering import Clustering
from wmm.estimators.gtm import coding, design
from wmm.estimators.gtm.base import Core, GridDensity
from wmm.estimators.gtm.design import Sizes
from wmm.estimators.gtm.plain import GTM
from wmm.estimators.missing_values import MissingValues
from wmm.estimators.preparation import Prepared
from wmm.estimators.training import Training, answer_rows
from wmm.inference.gtm import atlas, em
from wmm.inference.gtm.tree import Grower, Shape, Tree, in_cluster_order, seedling
from wmm.inference.runtime.workers import Workers


class Source(NamedTuple):
    """What a later split needs of the first fit. The fields are as in `Prepared`."""

    original: np.ndarray
    order: np.ndarray
    places: np.ndarray


class Fitted(NamedTuple):
    """What a fit of a tree learns."""

    core: Core
    shape: Shape
    leaves: np.ndarray  # the node of each cluster
    probabilities: np.ndarray  # (rows, leaves)
    source: Source


class HierarchicalGTM(GridDensity, Clustering):
    """A tree of maps, in which each child shows a part of its parent's rows in more detail.

    The density is the mixture of the leaves, which also serve as clusters: `predict` gives a
    position in `leaves_`. `transform`, `map_` and the attributes shared with `GTM` are those of
    the root, which is node 0. The model keeps its whole training table, so that `split` works
    after `wmm.load`.

    Parameters
    ----------
    max_depth
        How many levels `fit` may grow below the root, by minimum message length. With 0 it fits
        only the root, and leaves the rest to `split`.
    max_children
        The most children that `fit` gives a node.

    The others are those of `GTM`, but "auto" grows the tree with small maps, of at most 16 and 4 a
    side. If its leaves then have fewer points or basis functions than one `GTM` would, it is fitted
    again with as many. A tree that does not split is therefore that `GTM`.

    Attributes
    ----------
    tree_
        A DataFrame by node: its ``parent``, ``depth``, ``cluster`` (−1 unless it is a leaf),
        expected ``rows``, and the place ``map_1``, ``map_2`` on its parent's map.
    leaves_ : (clusters,)
        The node of each cluster. `fit` puts the largest first, and `split` renumbers none.
    labels_, probabilities_, n_clusters_
        `predict` and `predict_proba` of the training rows, and the number of leaves.
    """

    _sizes = Sizes(rows_a_bump=10, basis=4, fineness=4, grid=100)

    def __init__(
        self,
        grid_size: int | Literal["auto"] = "auto",
        *,
        max_depth: int = 2,
        max_children: int = 6,
        basis_size: int | Literal["auto"] = "auto",
        basis_width: float = 0.6,
        alpha: float = 0.5,
        noise: coding.Noise = "auto",
        covariance: design.Covariance = "auto",
        saliency: bool = False,
        max_iter: int = 500,
        tol: float = 3e-4,
        scale: bool = True,
        missing_values: MissingValues = "auto",
        max_time: float | None = None,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            grid_size,
            basis_size=basis_size,
            basis_width=basis_width,
            alpha=alpha,
            noise=noise,
            covariance=covariance,
            saliency=saliency,
            max_iter=max_iter,
            tol=tol,
            scale=scale,
            missing_values=missing_values,
            max_time=max_time,
            random_state=random_state,
            verbose=verbose,
        )
        self.max_depth = max_depth
        self.max_children = max_children

    def _check_arguments(self) -> None:
        super()._check_arguments()
        checks.check_count("max_depth", self.max_depth, 0)
        checks.check_count("max_children", self.max_children)

    def _learn(
        self, prepared: Prepared, workers: Workers, rng: np.random.Generator
    ) -> tuple[Fitted, Training]:
        rows = atlas.unordered(prepared.table)
        root, history, blank = self._first_fit(prepared, rows, workers)
        grower = Grower(prepared.table, blank, self._effort(), workers)
        tree, later = grower.grow(seedling(root), self.max_depth, self.max_children, rng)
        if (
            sizes := self._final_sizes(tree, len(rows.table))
        ) and workers.spent() < em.FITTING_TIME:
            root, first, blank = self._first_fit(prepared, rows, workers, sizes)
            finer, runs = grower._replace(blank=blank).refitted(tree, root)
            # A fit that ran out of time is far worse than the one that it was to replace.
            if workers.spent() < em.FITTING_TIME:
                tree, history, later, grower = finer, first, runs, grower._replace(blank=blank)
        if all(run.converged for run in (history, *later)):
            tree = grower.calibrated(tree)
        return self._records(tree, prepared, grower, history, later)

    def _final_sizes(self, tree: Tree, rows: int) -> tuple[int, int] | None:
        """The sizes at which the leaves share out a `GTM`'s grid and basis, if those are new.

        A tree is grown with small maps, since a message length charges in full for every weight.
        With few leaves it would then be stiffer than one GTM.
        """
        grown = math.isqrt(len(tree.sheet.nodes)), math.isqrt(len(tree.sheet.basis.centres))
        outputs = sum(part.outputs.shape[1] for part in tree.maps[0].parts)
        if not self.max_depth:
            return None
        whole = GTM._sizes.choose(self.grid_size, self.basis_size, rows, outputs, self.saliency)
        if (leaves := len(tree.shape.leaves)) > 1:
            shared = np.maximum(grown, np.ceil(np.divide(whole, math.sqrt(leaves))))
            whole = int(shared[0]), int(shared[1])
        return None if whole == grown else whole

    def split(self, node: int, points: ArrayLike) -> Self:
        """Give the leaf `node` a child at each of the (children, 2) `points` on its map.

        The children are numbered on from the last node, in the order of the points. No other map
        changes, nor any other cluster's number: the largest child takes the leaf's, and the rest
        come after the last cluster. The estimator itself is updated, and returned.
        """
        self._map(node)
        if node not in self.leaves_:
            leaves = ", ".join(map(str, sorted(self.leaves_)))
            raise ValueError(f"Node {node} is already split; the leaves are {leaves}.")
        places = self._latent_points(points)
        if len(places) < 2 or np.abs(places).max() > 1.1:
            raise ValueError(
                "points must be two or more places on the map, which runs from -1 to 1."
            )
        (original, order, twins), units = self.fitted_.source, self.training_.scaling
        table = units.apply(original[order])
        prepared = Prepared(
            table, np.zeros(table.shape[1]), original, order, twins, units, self.notes_
        )
        with self._working() as workers:
            grower = Grower(table, self.fitted_.core.blank, self._effort(), workers)
            tree, later = grower.split_at(self._tree, node, places)
            history = self.fitted_.core.history
            self._adopt(*self._records(tree, prepared, grower, history, [later], self.leaves_))
        return self

    def _records(
        self,
        tree: Tree,
        prepared: Prepared,
        grower: Grower,
        first: em.History,
        later: list[em.History],
        numbered: ArrayLike = (),
    ) -> tuple[Fitted, Training]:
        """`numbered` are the leaves before a split, whose clusters are to keep their numbers."""
        leaves, workers = tree.shape.leaves, grower.workers
        is_late = workers.spent() > em.FITTING_TIME  # so the tree may have stopped growing
        mixture, rows = tree.mixture(leaves), atlas.unordered(prepared.table)
        answer = answer_rows(mixture, prepared.scaling, prepared.original, workers)
        sizes = np.bincount(answer.probabilities.argmax(1), minlength=len(leaves))
        by_size = leaves[np.argsort(-sizes, kind="stable")]
        order = np.searchsorted(leaves, in_cluster_order(by_size, np.asarray(numbered, int)))
        history = first._replace(
            iterations=sum(run.iterations for run in (first, *later)),
            converged=all(run.converged for run in (first, *later)) and not is_late,
        )
        fitted = Fitted(
            self._core(tree.sheet, tree.maps, grower.blank, history),
            tree.shape,
            leaves[order],
            answer.probabilities[:, order],
            Source(prepared.original.copy(), prepared.order, prepared.places),
        )
        return fitted, self._training(prepared, answer, mixture.model, rows, workers)

    @property
    def _model(self) -> atlas.Atlas:
        return self._tree.mixture(self.leaves_)

    def _adopt(self, fitted: Fitted, training: Training) -> None:
        super()._adopt(fitted, training)
        shape, lineage = fitted.shape, fitted.shape.lineage()
        self._tree = Tree(self._sheet, self._maps, shape)
        self.leaves_ = fitted.leaves
        columns = {
            "parent": shape.parents,
            "depth": lineage.sum(1) - 1,
            "cluster": pd.Index(fitted.leaves).get_indexer(range(len(lineage))),
            "rows": fitted.probabilities.sum(0) @ lineage[fitted.leaves],
            "map_1": shape.anchors[:, 0],
            "map_2": shape.anchors[:, 1],
        }
        self.tree_ = pd.DataFrame(columns).rename_axis("node")

    def describe(self) -> dict[str, Any]:
        """A few plain values that sum up the fit."""
        facts = super().describe()
        return facts | {"parents": self.tree_.parent.tolist(), "leaves": self.leaves_.tolist()}

    def training_rows(self, rows: ArrayLike | None = None) -> np.ndarray:
        """The training rows at the positions `rows`, or all. A hierarchy keeps every one."""
        check_is_fitted(self)
        return self.fitted_.source.original[
            slice(None) if rows is None else np.asarray(rows)
        ].copy()

    def node_probabilities(self, X: ArrayLike | None = None) -> np.ndarray:
        """P(a row of `X`, or else a training row, is under each node): (rows, nodes)."""
        check_is_fitted(self)
        by_leaf = self.probabilities_ if X is None else self.predict_proba(X)
        return by_leaf @ self._tree.shape.lineage()[self.leaves_]

    def project(self, X: ArrayLike | None = None, *, node: int = 0) -> np.ndarray:
        """The mean place on one node's map of each row of `X`, or training row: (rows, 2)."""
        placer = self._placer(node)
        table = self.fitted_.source.original if X is None else self._validated(X)
        return placer.locate(self.training_.scaling.apply(table))
