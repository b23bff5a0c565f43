"""Latent embeddings to start from: each guessed cluster unrolled, and the pieces laid apart."""

import numpy as np
from scipy.linalg import orthogonal_procrustes
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra, minimum_spanning_tree
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.manifold import TSNE

from wmm.inference.summaries.partitions import evenly

NEIGHBOURS = 7
LANDMARKS = 40
MAX_TSNE_DIM = 3
CLEARANCE = 2.0  # length scales between pieces, so that the warp can place each where it belongs


def principal_components(table: np.ndarray, count: int) -> np.ndarray:
    """The rows' first `count` principal components, with zeros where there are too few."""
    left, values, _ = np.linalg.svd(table - table.mean(0), full_matrices=False)
    return np.pad((left * values)[:, :count], [(0, 0), (0, max(0, count - len(values)))])


def unroll(table: np.ndarray, latent_dim: int) -> np.ndarray:
    """Isomap coordinates (rows, latent) of one cluster, cut open if it is a loop or a coil."""
    if len(table) <= 2 * max(NEIGHBOURS, latent_dim):
        return principal_components(table, latent_dim)
    distances = squareform(pdist(table)) + 1e-9
    tree = minimum_spanning_tree(csr_array(distances))
    along, in_tree = dijkstra(tree, directed=False), (tree + tree.T).toarray() > 0
    reach = np.partition(distances, NEIGHBOURS, axis=1)[:, NEIGHBOURS]
    one_sided = np.minimum(np.maximum(reach[:, None], reach), 1.5 * tree.max())
    near = distances <= np.maximum(np.minimum(reach[:, None], reach), one_sided)
    landmarks = evenly(len(table), LANDMARKS)

    def paths(longest_detour: float) -> np.ndarray:
        """From the landmarks, without the edges whose ends lie far apart along the tree."""
        edges = in_tree | (near & (along <= longest_detour * along.max()))
        return dijkstra(csr_array(distances * edges), indices=landmarks)

    def tangle(points: np.ndarray) -> float:
        """How far apart the rows are that `points` makes neighbours."""
        return np.take_along_axis(distances, KDTree(points).query(points, 4)[1], 1).mean()

    whole = paths(1.0)
    # Every point of a loop is equally far from its farthest; a line's middle is half as far.
    if whole.max(1).min() > 0.8 * whole.max() and whole.max() > 1.25 * distances.max():
        whole = paths(0.5)
    gentle, torn = (_scale(lengths, landmarks, latent_dim) for lengths in (whole, paths(0.1)))
    return torn if tangle(torn) < 0.6 * tangle(gentle) else gentle


def keep_neighbours(table: np.ndarray, latent_dim: int) -> np.ndarray:
    """A rough t-SNE embedding (rows, latent), which parts the groups that Isomap would overlay."""
    start = principal_components(table, latent_dim)
    if len(table) <= 2 * NEIGHBOURS or not start.any():
        return start
    perplexity, start = min(30, len(table) / 4), 1e-4 * start / start[:, 0].std()
    embedding = TSNE(latent_dim, perplexity=perplexity, max_iter=350, init=start, angle=0.8)
    return embedding.fit_transform(table).astype(float)


def _scale(lengths: np.ndarray, landmarks: np.ndarray, latent_dim: int) -> np.ndarray:
    """Classical scaling from (landmarks, rows) distances."""
    squares = lengths**2
    among = squares[:, landmarks]
    values, axes = np.linalg.eigh(among.mean(0) + among.mean(1)[:, None] - among.mean() - among)
    values, axes = values[::-1][:latent_dim] / 2, axes[:, ::-1][:, :latent_dim]
    scales = np.where(values > 1e-9 * values[0], np.maximum(values, 1e-300) ** -0.5, 0)
    points = -0.5 * squares.T @ axes * scales
    return np.pad(points - points.mean(0), [(0, 0), (0, latent_dim - len(values))])


def pieces(table: np.ndarray, labels: np.ndarray, latent_dim: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's offset in its unrolled cluster (rows, latent), and each cluster's centre.

    Pieces are turned to face as they do among the principal components.
    """
    flat = principal_components(table, latent_dim)
    offsets, centres = np.zeros_like(flat), np.zeros((labels.max() + 1, latent_dim))
    for label in range(len(centres)):
        inside = labels == label
        centres[label], piece = flat[inside].mean(0), unroll(table[inside], latent_dim)
        offsets[inside] = piece @ orthogonal_procrustes(piece, flat[inside] - centres[label])[0]
    return offsets, centres


def lay_apart(
    offsets: np.ndarray, centres: np.ndarray, labels: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Push the pieces' centres apart until `CLEARANCE` lies between them, and return the points."""
    radii = np.zeros(len(centres))
    np.maximum.at(radii, labels, np.linalg.norm(offsets, axis=1))
    wanted = 1.2 * (radii[:, None] + radii) + CLEARANCE
    centres = centres + 0.01 * rng.standard_normal(centres.shape)
    for _ in range(100):
        distances = cdist(centres, centres) + 1e3 * wanted * np.eye(len(centres))
        overlap = np.maximum(wanted - distances, 0)
        if overlap.max() < 0.1:
            break
        push = overlap / distances
        centres += (push.sum(1)[:, None] * centres - push @ centres) / max(
            2, (push > 0).sum(1).max()
        )
    points = offsets + centres[labels]
    return points - points.mean(0)
