"""The top of a mixture's cluster tree, laid out with one line for each level."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from wmm.estimators.warped_mixture import WarpedMixture

MIN_DEPTH = 8  # levels that are drawn, if the tree has them
MAX_DEPTH = 20  # unless the model's own level is deeper


class Branch(NamedTuple):
    """A group of rows, which is one cluster at the levels from `first` to `last`."""

    x: float
    parent_x: float
    first: int
    last: int
    rows: int
    cluster: int  # of the model, or −1 if the branch holds several


def depth_of(model: WarpedMixture, levels: pd.DataFrame) -> int:
    """How many levels to draw: a little past the plausible ones, and past the model's own."""
    believed = min(max(model.diagnostics_.plausible) + 2, MAX_DEPTH)
    return min(len(levels), max(MIN_DEPTH, believed, model.n_clusters_ + 1))


def lay_out(model: WarpedMixture, levels: pd.DataFrame, depth: int) -> list[Branch]:
    """The branches of the first `depth` of the model's `levels`. Their tips are one apart."""
    merges = model.linkage_[:, :2].astype(int)
    leaves = len(merges) + 1
    sizes = np.bincount(model.leaf_labels_, minlength=leaves).tolist()
    for left, right in merges:
        sizes.append(sizes[left] + sizes[right])
    branches: list[Branch] = []
    tips = iter(range(depth))

    def grow(node: int, first: int, clusters: tuple[int, ...]) -> int:
        """Add a node's branch after those below it, and return its place in the list."""
        split = 2 * leaves - node  # the level at which a merged node parts
        if node < leaves or split > depth:
            x, last = float(next(tips)), depth
        else:
            sides = sorted(merges[node - leaves], key=sizes.__getitem__)
            pairs = list(zip(sides, levels.clusters[split - 1], strict=True))
            children = [grow(side, split, own) for side, own in reversed(pairs)]
            x, last = float(np.mean([branches[at].x for at in children])), split - 1
            for at in children:
                branches[at] = branches[at]._replace(parent_x=x)
        branches.append(Branch(x, x, first, last, sizes[node], -1 if clusters[1:] else clusters[0]))
        return len(branches) - 1

    grow(2 * leaves - 2, 1, tuple(range(model.n_clusters_)))
    return branches


def width_of(branch: Branch, model: WarpedMixture) -> float:
    """The thickness of its line, in points, which grows with its share of the rows."""
    return float(1 + 9 * np.sqrt(branch.rows / len(model.labels_)))
