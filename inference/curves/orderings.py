"""First guesses at the order of rows along a path. A Gibbs sampler never undoes a wrong one."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import minimum_spanning_tree, shortest_path
from scipy.sparse.linalg import eigsh
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA, FactorAnalysis
from sklearn.exceptions import ConvergenceWarning

from wmm.inference.curves.tours import smoothest_route

FACTORS = 3  # among which the neighbours of a wide table's rows are also sought
SIDEWAYS = 30.0  # the weight of a squared step across a row's tangent, against one along it
ALIKE = 0.98  # the correlation above which a guess repeats an earlier one


class Ordering(NamedTuple):
    """One guess."""

    places: np.ndarray  # (rows,): from 0 to 1
    closed: bool


def orderings(table: np.ndarray, factors: np.ndarray) -> list[Ordering]:
    """The distinct guesses for a complete (rows, columns) table and its `factors_of`.

    One is the `smoothest_route`. Each other is the first coordinate of Isomap, or the angle of its
    first two, on some graph of neighbours. The complete graph gives the principal components.
    """
    few = max(1, len(table) // 80)
    # One row that lies between two stretches of a path would join them in every graph.
    means = factors[KDTree(factors).query(factors, 1 + few)[1]].mean(1)
    graphs = [
        *((cdist(table, table), count) for count in (0, 4)),
        *((cdist(means, means), count) for count in (0, 4, 10)),
        *((_along_tangents(factors, size + 2 * few), 2) for size in (2, 5)),
    ]
    found = [Ordering(smoothest_route(factors), False)]
    for lengths in [*(_geodesics(*graph) for graph in graphs), cdist(factors, factors)]:
        second, first = _classical_scaling(lengths).T
        along = Ordering((first - first.min()) / np.ptp(first), False)
        for new in along, Ordering(np.arctan2(second, first) / (2 * np.pi) % 1, True):
            if all(agreement(new, old) < ALIKE for old in found):
                found.append(new)
    return found


def factors_of(table: np.ndarray) -> np.ndarray:
    """Standardising magnifies the columns that hold only noise, which hides a row's neighbours."""
    # With more factors than this, the columns' noises are not identified.
    if (count := min(FACTORS, (table.shape[1] - 1) // 2)) < 2:
        return table
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        noise = FactorAnalysis(count, max_iter=30).fit(table).noise_variance_
    floor = table.var(0) / 1000 + 1e-8
    return PCA(count, random_state=0).fit_transform(table / np.maximum(noise, floor) ** 0.5)


def _along_tangents(points: np.ndarray, neighbours: int) -> np.ndarray:
    """Distances by which the far side of a gap in a spiral is nearer than the next turn."""
    near = points[KDTree(points).query(points, 1 + neighbours)[1]]
    tangents = np.linalg.svd(near - near.mean(1, keepdims=True), full_matrices=False)[2][:, 0]
    squares, along = cdist(points, points) ** 2, tangents @ points.T
    across = (squares - (along - np.diag(along)[:, None]) ** 2).clip(0)
    return np.sqrt(squares + SIDEWAYS * (across + across.T) / 2)


def _geodesics(distances: np.ndarray, neighbours: int) -> np.ndarray:
    """Over each row's nearest `neighbours` and the minimum spanning tree, which joins them all."""
    distances = distances + 1e-6  # SciPy would take a length of zero for no edge.
    is_near = distances.argsort(1).argsort(1) <= neighbours
    edges = is_near | (minimum_spanning_tree(distances).toarray() > 0)
    return shortest_path(csr_array(distances * edges), "D", directed=False)


def agreement(first: Ordering, second: Ordering) -> float:
    """The correlation of two orderings, whatever their direction, or a loop's origin."""
    if first.closed != second.closed:
        return 0.0
    if not first.closed:
        return abs(np.corrcoef(first.places, second.places)[0, 1])
    angles = 2j * np.pi * first.places, 2j * np.pi * second.places
    return max(abs(np.exp(angles[0] + sign * angles[1]).mean()) for sign in (1, -1))


def _classical_scaling(lengths: np.ndarray) -> np.ndarray:
    """The two leading eigenvectors, the greater last."""
    squares = lengths**2 - (lengths**2).mean(0)
    gram = squares.mean(1, keepdims=True) - squares
    return eigsh(gram, 2, which="LA", v0=np.cos(np.arange(len(gram))))[1]
