"""What splits at each level of a fit's tree, in the user's terms."""

import numpy as np
import pandas as pd

from wmm.estimators import profiles
from wmm.inference.tree.answers import Level
from wmm.wording import listed


def describe(level: Level, leaves: np.ndarray, sample: pd.DataFrame) -> pd.DataFrame:
    """A row for each level, given every row's leaf and a `sample` of rows by their positions."""
    tree, sizes = level.tree, np.bincount(leaves, minlength=len(level.clusters))
    rows = [{"support": 1.0, "rows": (len(leaves),), "clusters": (), "splits": ""}]
    for _, support, *sides in reversed(list(tree.borders())):
        sides.sort(key=lambda side: sizes[side].sum())
        owner = np.full(len(sizes), -1)
        owner[sides[0]], owner[sides[1]] = 0, 1
        moments = profiles.measure(sample.to_numpy(), owner[leaves[sample.index]], 2)
        marks = profiles.set_apart_by(profiles.contrasts(moments)[0], list(sample.columns))
        counts = tuple(int(sizes[side].sum()) for side in sides)
        clusters = tuple(tuple(np.unique(level.clusters[side]).tolist()) for side in sides)
        words = _in_words(counts, clusters, marks)
        rows.append({"support": support, "rows": counts, "clusters": clusters, "splits": words})
    table = pd.DataFrame(rows)
    table.insert(0, "n_clusters", np.arange(1, len(rows) + 1))
    table.insert(1, "probability", tree.belief())
    return table


def _in_words(
    counts: tuple[int, ...], clusters: tuple[tuple[int, ...], ...], marks: list[str]
) -> str:
    marked = f", with {listed(marks)}," if marks else ""
    if clusters[0] == clusters[1]:
        return f"{counts[0]:,} rows{marked} part from {counts[1]:,} others of {_named(clusters[0])}"
    verb = "part" if len(clusters[0]) > 1 else "parts"
    return f"{_named(clusters[0])}{marked} {verb} from {_named(clusters[1])}"


def _named(clusters: tuple[int, ...]) -> str:
    return f"cluster{'s' * (len(clusters) > 1)} {listed(map(str, clusters))}"
