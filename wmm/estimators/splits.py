"""What splits at each level of a fit's tree, in the user's terms."""

import numpy as np
import pandas as pd

from wmm.estimators import profiles
from wmm.inference.tree.answers import Level
from wmm.wording import counted, listed


def describe(level: Level, leaves: np.ndarray, sample: pd.DataFrame) -> pd.DataFrame:
    """A row for each level, given every row's leaf and a `sample` of rows by their positions."""
    tree, sizes = level.tree, np.bincount(leaves, minlength=len(level.clusters))
    rows = [{"support": 1.0, "rows": (len(leaves),), "clusters": (), "splits": ""}]
    by_leaf = profiles.measure(sample.to_numpy(), leaves[sample.index], len(sizes))
    for _, support, *sides in reversed(list(tree.borders())):
        sides.sort(key=lambda side: sizes[side].sum())
        contrast = profiles.contrasts(profiles.pooled(by_leaf, sides))[0]
        marks = profiles.set_apart_by(contrast, list(sample.columns))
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
    marked = f" ({listed(marks)})" if marks else ""
    if clusters[0] == clusters[1]:
        parting = f"{counted(counts[0], 'row')}{marked} part{'s' * (counts[0] == 1)}"
        return f"{parting} from {counted(counts[1], 'other')} of {_named(clusters[0])}"
    verb = "part" if len(clusters[0]) > 1 else "parts"
    return f"{_named(clusters[0])}{marked} {verb} from {_named(clusters[1])}"


def _named(clusters: tuple[int, ...]) -> str:
    return f"cluster{'s' * (len(clusters) > 1)} {listed(map(str, clusters))}"
