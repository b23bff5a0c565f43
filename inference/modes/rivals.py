"""The modes that the chains did not sample, and that the evidence cannot rule out."""

import math

import numpy as np

from wmm.inference.modes.initial_partitions import Guide
from wmm.inference.modes.search import EVIDENCE_ERROR, Modes, score
from wmm.inference.summaries.partitions import count_clusters, disagreement

ANOTHER_ANSWER = 0.1  # the share of rows by which two partitions differ


def rival_clusters(modes: Modes, draws: np.ndarray, guide: Guide | None) -> int:
    """The number of clusters in a mode as good as the answer that no draw comes near, or zero.

    Within the error of the evidence, fewer clusters are preferred: a rival with more must win.
    """
    best, tie = modes.chains[0], EVIDENCE_ERROR / 2
    rivals: list[tuple[float, int]] = []
    visited: list[tuple[float, int]] = []
    for chain in modes.chains:
        if score(chain) > score(best) - EVIDENCE_ERROR:
            clusters = chain.labels if guide is None else guide.clusters_of(chain.labels)
            gap = min(disagreement(clusters, draw[: best.rows]) for draw in draws)
            side = rivals if gap > ANOTHER_ANSWER else visited
            side.append((score(chain), count_clusters(clusters)))
    # If the chains left every mode behind, there is no evidence of theirs to compare.
    bar, own = max(visited, default=(score(best), math.inf))
    return next((n for value, n in rivals if value > bar + (tie if n > own else -tie)), 0)
