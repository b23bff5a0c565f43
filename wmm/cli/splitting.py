"""``wmm split``: give a leaf of a saved hierarchy children at chosen points."""

from collections.abc import Sequence
from pathlib import Path

from wmm.cli import figures
from wmm.cli.streams import open_text, say
from wmm.estimators.base import load
from wmm.estimators.gtm.hierarchical import HierarchicalGTM
from wmm.io.atomic import atomic_directory
from wmm.io.outputs import write_csv
from wmm.wording import counted


def split_model(path: Path, node: int, points: Sequence[str], out: Path, overwrite: bool) -> None:
    """Write the model at `path` with `node` split at `points`, each of which is like ``0.5,-1``."""
    places, model = [_place(text) for text in points], load(path)
    if not isinstance(model, HierarchicalGTM):
        raise ValueError(f"{path} holds a {type(model).__name__}; only a hierarchy can be split")
    if len(places) < 2:
        raise ValueError("a split needs two or more points, one for each child")
    with atomic_directory(out, overwrite) as draft:
        model.split(node, places).save(draft / "model.nc")
        with open_text(draft / "tree.csv") as handle:
            write_csv(model.tree_.reset_index(), handle)
        figures.save_tree(model, draft)
    children = model.tree_[model.tree_.parent == node]
    say(
        f"Split node {node}:",
        *(f"  node {at}: {counted(round(rows), 'row')}" for at, rows in children.rows.items()),
        f"Written to {out}: model.nc, tree.csv, tree.png",
        f"To label rows by the new leaves: wmm predict {out / 'model.nc'} TABLE",
    )


def _place(text: str) -> tuple[float, float]:
    try:
        across, up = map(float, text.split(","))
    except ValueError:
        raise ValueError(f"a point is two numbers, such as 0.5,-0.2, not {text!r}") from None
    return across, up
