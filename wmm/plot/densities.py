"""The fitted density."""

import numpy as np
from matplotlib.axes import Axes
from scipy.ndimage import gaussian_filter

from wmm.estimators.warped_mixture import WarpedMixture
from wmm.plot import style, views
from wmm.plot.families import require

CELLS = 200  # along each side
SAMPLES = 300_000
MOST_SAMPLED_CELLS = 10_000_000  # redundant columns are sampled too
DECADES = 3  # of density that the colours span
MOST_DOTS = 500


def density(model: WarpedMixture, ax: Axes | None = None) -> Axes:
    """Draw the density, with some of the rows on top.

    For one or two columns it is that of new rows, in the table's units, or on a log scale where
    a column was fitted on one. For more, it is that of the latent Gaussians on the map.
    """
    require(model, WarpedMixture, "density")
    ax, view = style.panel(ax), views.of_rows(model)
    view.set_scales(ax)
    scales = [axis.get_transform() for axis in (ax.xaxis, ax.yaxis)][: len(view.names)]

    def scaled(points: np.ndarray) -> np.ndarray:
        return np.column_stack([one.transform(points[:, at]) for at, one in enumerate(scales)])

    box = views.bounds(scaled(view.points))
    edges = [np.linspace(low, high, CELLS + 1) for low, high in box]
    centres = [(side[1:] + side[:-1]) / 2 for side in edges]
    if views.shows_columns(model):
        count = min(SAMPLES, MOST_SAMPLED_CELLS // model.n_features_in_)
        drawn = scaled(view.project(model.sample(count, random_state=0)[0]))
        heights = _histogram(drawn, edges)
        title = "Density" + ", on the log scale shown" * bool(view.skewed)
    else:
        grid = np.stack(np.meshgrid(*centres, indexing="ij"), axis=-1)
        heights = views.map_density(model, grid.reshape(-1, len(box))).sum(1)
        heights, title = heights.reshape(grid.shape[:-1]), "Density on the map"

    dots = view.points[:MOST_DOTS]
    if len(box) == 1:
        line = scales[0].inverted().transform(centres[0])
        ax.fill_between(line, heights, color=style.colour(0), alpha=0.25, linewidth=0)
        ax.plot(line, heights, color=style.colour(0))
        ax.plot(dots[:, 0], np.zeros(len(dots)), "|", color="0.1", alpha=0.5)
    else:
        logarithms = np.log10(np.maximum(heights, heights.max() / 10**DECADES))
        sides = [one.inverted().transform(side) for one, side in zip(scales, edges, strict=True)]
        image = ax.pcolormesh(*sides, logarithms.T, cmap="YlGnBu", rasterized=True)
        ax.figure.colorbar(image, ax=ax, label="log₁₀ density")
        ax.scatter(dots[:, 0], dots[:, 1], s=7, color="white", edgecolors="0.1", linewidths=0.4)
    style.describe(ax, title, [*view.names, "density"])
    return ax


def _histogram(drawn: np.ndarray, edges: list[np.ndarray]) -> np.ndarray:
    """The mean density in each cell. A grid of `score_samples` would miss a thin curve."""
    counts = np.histogramdd(drawn, edges)[0]
    # A broad density has few samples in a cell, so it needs more smoothing, and can bear it.
    typical = np.average(counts, weights=counts)
    smooth = gaussian_filter(counts, np.clip(15 / np.sqrt(typical), 1, 4))
    return smooth / len(drawn) / np.prod([side[1] - side[0] for side in edges])
