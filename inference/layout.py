"""Latent layouts to start from: each guessed cluster unrolled, and the pieces laid apart."""

import numpy as np
from scipy.linalg import orthogonal_procrustes
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra, minimum_spanning_tree
from scipy.spatial.distance import cdist, pdist, squareform

NEIGHBOURS = 7
LANDMARKS = 40
GAP = 2.0  # length scales between pieces, so that the warp can place each where it belongs


def principal_components(table: np.ndarray, count: int) -> np.ndarray:
    """The rows' first `count` principal components, with zeros where there are too few."""
    left, values, _ = np.linalg.svd(table - table.mean(0), full_matrices=False)
    return np.pad((left * values)[:, :count], [(0, 0), (0, max(0, count - len(values)))])


def unroll(table: np.ndarray, latent_dim: int) -> np.ndarray:
    """Landmark Isomap coordinates (rows, latent) of one cluster, cut open if it is a loop."""
    if len(table) <= 2 * max(NEIGHBOURS, latent_dim):
        return principal_components(table, latent_dim)
    graph = _neighbour_graph(table)
    landmarks = np.linspace(0, len(table) - 1, min(LANDMARKS, len(table))).astype(int)
    paths = dijkstra(csr_array(graph), indices=landmarks)
    # Every point of a loop is equally far from its farthest; a line's middle is half as far.
    farthest = paths.max(1)
    if farthest.min() > 0.8 * farthest.max() and paths.max() > 1.25 * pdist(table).max():
        paths = dijkstra(csr_array(_cut_loop(graph)), indices=landmarks)
    squares = paths**2
    among = squares[:, landmarks]
    values, axes = np.linalg.eigh(among.mean(0) + among.mean(1)[:, None] - among.mean() - among)
    values, axes = values[::-1][:latent_dim] / 2, axes[:, ::-1][:, :latent_dim]
    scales = np.where(values > 1e-9 * values[0], np.maximum(values, 1e-300) ** -0.5, 0)
    points = -0.5 * squares.T @ axes * scales
    return np.pad(points - points.mean(0), [(0, 0), (0, latent_dim - len(values))])


def _neighbour_graph(table: np.ndarray) -> np.ndarray:
    """The spanning tree, plus the edges to near neighbours that are no short cuts across a fold."""
    distances = squareform(pdist(table)) + 1e-9
    tree = minimum_spanning_tree(csr_array(distances)).toarray()
    reach = np.partition(distances, NEIGHBOURS, axis=1)[:, NEIGHBOURS]
    near = (distances <= np.minimum(reach[:, None], reach)) | (tree + tree.T > 0)
    near |= distances <= np.minimum(np.maximum(reach[:, None], reach), 1.5 * tree.max())
    return distances * near


def _cut_loop(graph: np.ndarray) -> np.ndarray:
    """Drop the edges where two fronts that spread from one point meet again."""
    tree = minimum_spanning_tree(csr_array(graph)).toarray()
    along = dijkstra(csr_array(tree), directed=False)
    return graph * ((along <= 0.5 * along.max()) | (tree + tree.T > 0))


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
    """Push the pieces' centres apart until `GAP` lies between them, and return the points."""
    radii = np.zeros(len(centres))
    np.maximum.at(radii, labels, np.linalg.norm(offsets, axis=1))
    wanted = 1.2 * (radii[:, None] + radii) + GAP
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
