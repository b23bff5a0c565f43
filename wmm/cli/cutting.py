"""``wmm cut``: the results of a saved mixture at another level of its tree."""

from pathlib import Path

from wmm.cli.catalogue import as_options
from wmm.cli.results import Destination, write_derived
from wmm.estimators.base import load
from wmm.estimators.warped_mixture import WarpedMixture
from wmm.wording import counted


def cut_model(path: Path, n_clusters: int, destination: Destination, page_has_rows: bool) -> None:
    """Write results for the model at `path` at the level of `n_clusters`."""
    if not isinstance(model := load(path), WarpedMixture):
        raise ValueError(f"{path} holds a {type(model).__name__}, which has no cluster tree to cut")
    try:
        level = model.cut(n_clusters)
    except ValueError as error:
        raise ValueError(as_options(str(error))) from error
    change = f"Cut the tree at {counted(n_clusters, 'cluster')}, with no new fit."
    write_derived(level, path, lambda: [change], destination, page_has_rows)
