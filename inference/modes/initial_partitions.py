"""The partitions from which the search starts: the tree's levels, and cuts of the rows' graph."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh, qr
from scipy.spatial.distance import pdist, squareform

from wmm.inference.summaries.partitions import by_size, disagreement, least_size, overlap
from wmm.inference.tree.background import is_sparse_for
from wmm.inference.tree.graph import MIN_DEGREE
from wmm.inference.tree.leaves import spread
from wmm.inference.tree.levels import Tree
from wmm.inference.tree.survey import Surveyed

LEVELS = 4  # the most believed ones, beside those that are spaced by powers of two
RESAMPLED = 3  # fits of each kind
MAX_CUTS = 8  # clusters in a spectral cut
WITHIN = 0.75  # the share of a component's rows that put it in one cluster
ALIKE = 0.015  # the share of rows within which two partitions are one start


class Guide(NamedTuple):
    """What the tree says of the table's first rows."""

    clusters: np.ndarray  # (rows,), at the likeliest level
    is_background: np.ndarray  # (rows,)
    is_sparse: np.ndarray  # (rows,)
    levels: list[np.ndarray]  # partitions into clusters of any shape, the likeliest first
    resampled: list[np.ndarray]  # partitions into pieces that are about Gaussian
    dimension: float  # the rows' intrinsic one

    @classmethod
    def of(cls, surveyed: Surveyed, tree: Tree, leaves: np.ndarray) -> "Guide":
        """From a tree, and the leaf of each surveyed row that is not background."""
        believed = np.argsort(-tree.belief(), kind="stable")[:LEVELS] + 1
        # A warp may mend borders that the tree is sure of, so coarse levels are tried in any case.
        coarse = believed[0] >> np.arange(1, int(believed[0]).bit_length())
        survey, members = surveyed.survey, surveyed.members
        is_background = ~np.isin(np.arange(len(surveyed.table)), members)
        # A background row goes with the nearest member.
        twins = spread(surveyed.table, np.cumsum(~is_background) - 1, ~is_background)
        levels = [tree.cut(count)[leaves][twins] for count in (*believed, *coarse)]
        runs = *survey.mixtures[:RESAMPLED], *survey.communities[:RESAMPLED]
        spacing, resampled = survey.neighbours.log_spacing(), [run[twins] for run in runs]
        is_sparse = is_sparse_for(spacing[twins], spacing) | is_background
        dimension = survey.neighbours.dimension()
        return cls(levels[0], is_background, is_sparse, levels, resampled, dimension)

    def clusters_of(self, components: np.ndarray) -> np.ndarray:
        """Join the components that lie mostly in one of the tree's clusters.

        One that lies across a border stays apart, or a draw that disagrees would pass unseen.
        """
        known = components[: len(self.clusters)]
        shared = overlap(known, self.clusters[: len(known)])
        homes = self.clusters.max() + 1 + np.arange(components.max() + 1)
        is_within = np.flatnonzero(shared.max(1) >= WITHIN * np.maximum(shared.sum(1), 1))
        homes[is_within] = shared.argmax(1)[is_within]
        return by_size(homes[components])

    def strays(self, components: np.ndarray) -> np.ndarray:
        """Whether each component is too small for a cluster, or is a background.

        A background holds mostly rows that the tree has set aside, or else sparse rows that lie
        among several of its clusters.
        """
        sizes, known = np.bincount(components), components[: len(self.clusters)]
        homes = overlap(known, self.clusters[: len(known)])
        is_away = self.clusters[: len(known)] != homes.argmax(1)[known]
        counts = np.maximum(np.bincount(known, minlength=len(sizes)), 1)
        background, sparse, away = (
            np.bincount(known, flags[: len(known)], len(sizes)) / counts
            for flags in (self.is_background, self.is_sparse, is_away)
        )
        strays = (sizes < least_size(len(components))) | (background > 0.5)
        strays |= (sparse > 0.5) & (away > 1 - WITHIN)
        strays[sizes.argmax()] = False
        return strays


def spectral_cuts(table: np.ndarray) -> Iterator[np.ndarray]:
    """Partitions into 2, 3, … clusters, at the narrowest places of the rows' graph.

    The tree joins neighbours first, so no level of it holds curves that touch or have sparse ends.
    The affinities have local scales (Zelnik-Manor and Perona, 2004), and the labels come from a
    pivoted QR (Damle, Minden and Ying, 2019), so that one eigendecomposition serves every count.
    """
    if (most := min(MAX_CUTS, len(table) // MIN_DEGREE)) < 2:
        return
    distances = squareform(pdist(table))
    reach = np.partition(distances, MIN_DEGREE, axis=1)[:, MIN_DEGREE] + 1e-9
    affinity = np.exp(-2 * distances**2 / np.outer(reach, reach)) + 1e-9
    np.fill_diagonal(affinity, 0)
    root, top = np.sqrt(affinity.sum(1)), [len(table) - most, len(table) - 1]
    vectors = eigh(affinity / np.outer(root, root), subset_by_index=top)[1][:, ::-1]
    for count in range(2, most + 1):
        leading = vectors[:, :count]
        left, _, right = np.linalg.svd(leading[qr(leading.T, pivoting=True, mode="r")[1][:count]].T)
        yield np.abs(leading @ left @ right).argmax(1)


def absorb_strays(table: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Give noise (−1) and tiny clusters to the nearest real cluster, and number them from zero."""
    real = (labels >= 0) & (np.bincount(labels + 1)[labels + 1] >= least_size(len(labels)))
    if not real.any():
        return np.zeros(len(labels), int)
    return np.unique(spread(table, labels, real), return_inverse=True)[1]


def distinct(partitions: Iterable[np.ndarray]) -> list[np.ndarray]:
    """The partitions that differ from all earlier ones."""
    kept: list[np.ndarray] = []
    for labels in partitions:
        alike = (other for other in kept if other.max() == labels.max())
        if all(disagreement(labels, other) > ALIKE for other in alike):
            kept.append(labels)
    return kept
