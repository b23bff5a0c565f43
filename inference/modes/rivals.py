"""Whether the search found another answer as good as the one that the chains sampled."""

import math

import numpy as np

from wmm.inference.mcmc.recording import clusters_of
from wmm.inference.modes.search import Search, score
from wmm.inference.summaries.partitions import count_clusters, disagreement
from wmm.inference.valleys import Landscape

ANOTHER_ANSWER = 0.1  # the share of rows by which two partitions differ
RIVALRY = 5.0  # nats within which a mode that the chains never visit puts the answer in doubt


def rival_clusters(search: Search, draws: np.ndarray, landscape: Landscape | None) -> int:
    """The number of clusters in a searched mode as good as the answer that no draw comes near.

    Within the error of the evidence, fewer clusters are preferred: a rival with more must win.
    """
    best, rows = search.finalists[0], search.finalists[0].rows
    if landscape is not None and len(landscape.table) > rows:
        landscape = search.problem.landscape()
    rivals: list[tuple[float, int]] = []
    visited: list[tuple[float, int]] = []
    for chain in sorted(search.finalists + search.eliminated, key=score, reverse=True):
        if score(chain) > score(best) - 2 * RIVALRY:
            clusters = clusters_of(chain, landscape)
            gap = min(disagreement(clusters, draw[:rows]) for draw in draws)
            side = rivals if gap > ANOTHER_ANSWER else visited
            side.append((score(chain), count_clusters(clusters)))
    # If the chains left every finalist behind, there is no evidence of theirs to compare.
    bar, own = max(visited, default=(score(best), math.inf))
    return next((n for value, n in rivals if value > bar + (RIVALRY if n > own else -RIVALRY)), 0)
