"""Cheap guesses at the partition, from clusterers that fail in different ways."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.linalg import eigh, qr
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.mixture import GaussianMixture

from wmm.inference.modes.embeddings import bundle
from wmm.inference.summaries.partitions import disagreement, least_size

COUNTS = (2, 3, 4, 5, 6, 8, 11, 15, 20)
CLEAR_HALVES = 0.72  # the share of the variance that lies between them; 2/π for a Gaussian
LAYERS = (3, 4, 5)
CLEAR_LAYERS = 3.0  # standard deviations between one and the next
CLEAR_ROWS = 20  # for each dimension; fewer can look divided by chance


def guess_partitions(table: np.ndarray, seed: int) -> list[np.ndarray]:
    """Distinct partitions of the (rows, columns) table, starting with the one of one cluster."""
    found = [np.zeros(len(table), int)]
    if len(table) >= 10:
        found += [*_by_density(table), *_by_gaps(table), *_by_graph(table)]
        found += _by_centres(table, seed)
    return distinct(absorb_strays(table, labels) for labels in found)


def guess_by_gaps(points: np.ndarray) -> list[np.ndarray]:
    """Partitions of latent points at their gaps, once they are spread equally in all directions."""
    if len(points) < 10 or points.shape[1] == 1:
        return []
    white = _whitened(points)
    found = [*_by_density(white), *islice(_by_graph(white), 4)]
    return [absorb_strays(white, labels) for labels in found]


class Halving(NamedTuple):
    """A partition with one cluster cut in two."""

    labels: np.ndarray
    is_clear: bool  # whether the halves lie further apart than those of a Gaussian do


def halvings(points: np.ndarray, labels: np.ndarray) -> list[Halving]:
    """Cut each of the three largest clusters across the direction in which it is most divided.

    Without whitening, k-means would always cut the longest direction.
    """
    found = []
    for label in np.argsort(-np.bincount(labels))[:3]:
        if (inside := labels == label).sum() >= 10:
            white = _whitened(points[inside])
            halves = _halves(white)
            split = labels.copy()
            split[inside] = np.where(halves.labels_ == 0, label, labels.max() + 1)
            is_large = len(white) >= CLEAR_ROWS * white.shape[1]
            found.append(
                Halving(split, is_large and white.shape[1] - halves.inertia_ > CLEAR_HALVES)
            )
    return found


def layering(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Cut the largest cluster into as many parallel layers as BIC prefers, which may be one.

    Halving a stack of three sheets cuts the middle one, and so loses to leaving it whole.
    """
    largest = np.bincount(labels).argmax()
    white, split = _whitened(points[labels == largest]), labels.copy()
    if len(white) >= CLEAR_ROWS * white.shape[1]:
        white *= np.sqrt(len(white))
        order = np.argsort(white @ np.subtract(*_halves(white).cluster_centers_))
        layers = _likeliest_stack(white[order], (1, *LAYERS)).predict(white)
        split[labels == largest] = np.where(layers == 0, largest, labels.max() + layers)
    return split


def guess_bundle(table: np.ndarray) -> list[np.ndarray]:
    """Any partition into curves that run side by side, about as close as their own rows are.

    Noise in many columns does that, and then no graph of neighbours parts them.
    """
    if table.shape[1] < 3 or len(table) < 2 * CLEAR_ROWS:
        return []
    across = bundle(table)[:, 1:]
    reach = np.median(np.partition(squareform(pdist(table)), 5, axis=1)[:, 5])
    if not 0 < (spread := across.std()) < reach:
        return []
    fit = _likeliest_stack(np.sort(across / spread, 0), (1, 2, *LAYERS))
    apart = np.diff(np.sort(fit.means_[:, 0])) / np.sqrt(fit.covariances_[0, 0])
    return [fit.predict(across / spread)] if len(apart) and apart.min() > CLEAR_LAYERS else []


def absorb_strays(table: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Give noise (−1) and tiny clusters to the nearest real cluster, and number them from zero."""
    real = (labels >= 0) & (np.bincount(labels + 1)[labels + 1] >= least_size(len(labels)))
    if not real.any():
        return np.zeros(len(labels), int)
    labels = labels.copy()
    if not real.all():
        labels[~real] = labels[real][cdist(table[~real], table[real]).argmin(1)]
    return np.unique(labels, return_inverse=True)[1]


def distinct(partitions: Iterable[np.ndarray], tolerance: float = 0.015) -> list[np.ndarray]:
    """The partitions that differ from all earlier ones."""
    kept: list[np.ndarray] = []
    for labels in partitions:
        alike = (other for other in kept if other.max() == labels.max())
        if all(disagreement(labels, other) > tolerance for other in alike):
            kept.append(labels)
    return kept


def _whitened(points: np.ndarray) -> np.ndarray:
    """Centred, with a sum of squares of one in every direction."""
    return np.linalg.svd(points - points.mean(0), full_matrices=False)[0]


def _halves(white: np.ndarray) -> KMeans:
    return KMeans(2, n_init=white.shape[1] * 2, random_state=0).fit(white)


def _likeliest_stack(ordered: np.ndarray, counts: Iterable[int]) -> GaussianMixture:
    fits = (_stack(np.array_split(ordered, count)) for count in counts)
    return min(fits, key=lambda fit: fit.bic(ordered))


def _stack(slices: list[np.ndarray]) -> GaussianMixture:
    """Gaussians of one shape, started from equal slices of the points."""
    means = [part.mean(0) for part in slices]
    within = np.vstack([part - mean for part, mean in zip(slices, means, strict=True)])
    # A column of flags gives layers with no thickness at all.
    spread = within.T @ within / len(within) + 1e-6 * np.eye(within.shape[1])
    return GaussianMixture(
        len(slices),
        covariance_type="tied",
        weights_init=np.full(len(slices), 1 / len(slices)),
        means_init=means,
        precisions_init=np.linalg.inv(spread),
    ).fit(np.vstack(slices))


def _counts(rows: int) -> list[int]:
    return [count for count in COUNTS if count * 5 <= rows]


def _by_density(table: np.ndarray) -> Iterator[np.ndarray]:
    for share in (0.02, 0.05, 0.12):
        size = max(5, round(share * len(table)))
        yield HDBSCAN(min_cluster_size=size, min_samples=3, copy=True).fit_predict(table)


def _by_gaps(table: np.ndarray) -> Iterator[np.ndarray]:
    """Cut the spanning tree's longest edges, among those that leave two sizeable parts."""
    rows, tree = len(table), linkage(pdist(table), "single")
    children = tree[:, :2].astype(int)
    sizes = np.concatenate([np.ones(rows), tree[:, 3]])
    cuts = np.flatnonzero(sizes[children].min(1) >= max(4, rows // 16))[::-1][:7]
    for count in range(1, len(cuts) + 1):
        labels = np.arange(2 * rows - 1)
        for merge in range(rows - 2, -1, -1):
            if merge not in cuts[:count]:
                labels[children[merge]] = labels[rows + merge]
        yield labels[:rows]


def _by_graph(table: np.ndarray) -> Iterator[np.ndarray]:
    """Spectral clustering with local scales, sharing one eigendecomposition among all counts."""
    distances, counts = squareform(pdist(table)), _counts(len(table))
    reach = np.partition(distances, 5, axis=1)[:, 5] + 1e-9
    affinity = np.exp(-2 * distances**2 / np.outer(reach, reach)) + 1e-9
    np.fill_diagonal(affinity, 0)
    root = np.sqrt(affinity.sum(1))
    top = [len(table) - counts[-1], len(table) - 1]
    vectors = eigh(affinity / np.outer(root, root), subset_by_index=top)[1][:, ::-1]
    for count in counts:
        # The pivots of a QR factorisation are well spread, and stand one for each cluster.
        leading = vectors[:, :count]
        left, _, right = np.linalg.svd(leading[qr(leading.T, pivoting=True, mode="r")[1][:count]].T)
        yield np.abs(leading @ left @ right).argmax(1)


def _by_centres(table: np.ndarray, seed: int) -> Iterator[np.ndarray]:
    for count in _counts(len(np.unique(table, axis=0))):
        yield KMeans(count, n_init=2, random_state=seed).fit_predict(table)
