"""``wmm split``: give a leaf of a saved hierarchy children at chosen points."""

from collections.abc import Sequence
from pathlib import Path

from wmm.cli.results import Destination, write_derived
from wmm.estimators.base import load
from wmm.estimators.gtm.hierarchical import HierarchicalGTM
from wmm.plot.topographies import rows_under
from wmm.wording import counted


def split_model(
    path: Path, node: int, points: Sequence[str], destination: Destination, page_has_rows: bool
) -> None:
    """Write results for the model at `path` with `node` split at `points`, each like ``0.5,-1``."""
    places, model = [_place(text) for text in points], load(path)
    if not isinstance(model, HierarchicalGTM):
        raise ValueError(f"{path} holds a {type(model).__name__}; only a hierarchy can be split")
    if len(places) < 2:
        raise ValueError("a split needs two or more points, one for each child")

    def split() -> list[str]:
        tree = model.split(node, places).tree_
        children = [
            f"  node {child.Index}: cluster {child.cluster}, "
            + counted(int(rows_under(model, child.Index).sum()), "row")
            for child in tree[tree.parent == node].itertuples()
        ]
        return [f"Split node {node}:", *children]

    write_derived(model, path, split, destination, page_has_rows)


def _place(text: str) -> tuple[float, float]:
    try:
        across, up = map(float, text.split(","))
    except ValueError:
        raise ValueError(f"a point is two numbers, such as 0.5,-0.2, not {text!r}") from None
    return across, up
