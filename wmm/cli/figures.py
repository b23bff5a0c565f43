"""Saving the plots as files. The figures never pass through pyplot, so they need no display."""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeGuard

import pandas as pd
from matplotlib.figure import Figure

from wmm import plot
from wmm.estimators.base import Estimator
from wmm.estimators.geometry import GeometryMixin
from wmm.estimators.gtm.base import GridDensity
from wmm.estimators.gtm.hierarchical import HierarchicalGTM
from wmm.estimators.maps import ProbabilisticMap
from wmm.estimators.warped_mixture import WarpedMixture
from wmm.plot.memberships import MAX_PAIRED_COLUMNS, PAIRS_SIZE
from wmm.plot.style import lay_out
from wmm.plot.topographies import MAP_SIZE, TRAJECTORY_SIZE, tree_size
from wmm.plot.views import measured_columns

_OF_MIXTURES = "clusters", "density", "latent", "coclustering", "traces"
_OF_MAPS = "map", "magnification", "relevances", "curvature", "saliency", "tree", "trajectory"
# A grid model's map is square, and would be cramped in the usual figure.
_INCHES = dict.fromkeys(("map", "curvature", "truth"), MAP_SIZE) | {"trajectory": TRAJECTORY_SIZE}
NAMES = tuple(f"{name}.png" for name in (*_OF_MIXTURES, *_OF_MAPS, "curves", "truth"))


def names(model: Estimator, has_truth: bool) -> list[str]:
    """The files that `save_fit` will write, once the model is fitted."""
    others = ["truth"] * has_truth + ["tree"] * isinstance(model, HierarchicalGTM)
    return [f"{name}.png" for name in (*_plots(model), *others)]


def has_tree(model: Estimator) -> TypeGuard[WarpedMixture]:
    """Whether it is a mixture that has a cluster tree, or will have once it is fitted."""
    if not isinstance(model, WarpedMixture):
        return False
    return hasattr(model, "linkage_") if hasattr(model, "labels_") else model.join


def has_curves(model: Estimator) -> TypeGuard[WarpedMixture]:
    """Whether it is a mixture that has curves, or may have once it is fitted."""
    if not isinstance(model, WarpedMixture):
        return False
    return not hasattr(model, "labels_") or bool(model.curves())


def save_fit(model: Estimator, truth: pd.Series | None, folder: Path) -> None:
    """Save every plot of a fit, and its first one again by true class."""
    plots = _plots(model)
    sizes = _INCHES if isinstance(model, GridDensity) else {}
    if isinstance(model, WarpedMixture) and 2 < len(measured_columns(model)) <= MAX_PAIRED_COLUMNS:
        plots["clusters"], sizes = plot.pairs, dict.fromkeys(("clusters", "truth"), PAIRS_SIZE)
    if truth is not None:
        plots["truth"] = partial(next(iter(plots.values())), truth=truth)
    for name, draw in plots.items():
        panels = {"latent": 2, "traces": 4}.get(name, 1)
        save(partial(draw, model), panels, folder / f"{name}.png", sizes.get(name))
    if isinstance(model, HierarchicalGTM):
        save(partial(plot.tree, model), 1, folder / "tree.png", tree_size(model))


def _plots(model: Estimator) -> dict[str, Callable[..., Any]]:
    if isinstance(model, WarpedMixture):
        drawn = [name for name in _OF_MIXTURES if name != "traces" or model.method != "quick"]
        drawn += ["tree"] * has_tree(model) + ["curves"] * has_curves(model)
        return {name: getattr(plot, name) for name in drawn}
    plots: dict[str, Callable[..., Any]] = {"map": plot.embedding}
    if isinstance(model, GeometryMixin):
        plots["magnification"] = partial(plot.embedding, background="magnification")
    if isinstance(model, ProbabilisticMap):
        plots["relevances"] = plot.relevances
    if isinstance(model, GridDensity):
        plots["map"] = plot.topography
        plots["curvature"] = partial(plot.topography, background="curvature")
        if model.saliency:
            plots["saliency"] = plot.saliency
    if model.in_order:
        plots["trajectory"] = plot.trajectory
    return plots


def save(
    draw: Callable[[Any], object],
    panels: int,
    path: Path,
    inches: tuple[float, float] | None = None,
) -> None:
    """Save what `draw` puts on one panel, or on an array of them."""
    figure = Figure()
    axes = lay_out(figure, panels)
    if inches is not None:
        figure.set_size_inches(inches)
    draw(axes[0] if panels == 1 else axes)
    with warnings.catch_warnings():
        # No installed font may have a name's script; the box for such a letter says enough.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(path, dpi=130)
