"""Saving the plots as files. The figures never pass through pyplot, so they need no display."""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from wmm import plot
from wmm.estimators.warped_mixture import WarpedMixture
from wmm.plot.style import lay_out

# Each file's plot, and how many panels it has.
_PLOTS: dict[str, tuple[Callable[..., Any], int]] = {
    "clusters.png": (plot.clusters, 1),
    "density.png": (plot.density, 1),
    "latent.png": (plot.latent, 2),
    "coclustering.png": (plot.coclustering, 1),
    "traces.png": (plot.traces, 4),
}
NAMES = (*_PLOTS, "truth.png")


def save_fit(model: WarpedMixture, truth: pd.Series | None, folder: Path) -> None:
    """Save every plot of a fit."""
    for name, (draw, panels) in _PLOTS.items():
        save(partial(draw, model), panels, folder / name)
    if truth is not None:
        save(partial(plot.clusters, model, truth=truth), 1, folder / "truth.png")


def save(draw: Callable[[Any], object], panels: int, path: Path) -> None:
    """Save what `draw` puts on one panel, or on an array of them."""
    figure = Figure()
    axes = lay_out(figure, panels)
    draw(axes[0] if panels == 1 else axes)
    with warnings.catch_warnings():
        # A column's name may be in any script; the font's box for such a letter says enough.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(path, dpi=130)
