"""Which rows belong to which cluster, and how surely."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from wmm.estimators.base import Estimator
from wmm.estimators.profiles import DOUBTFUL
from wmm.estimators.warped_mixture import WarpedMixture
from wmm.plot import numbering, style, views
from wmm.plot.families import require
from wmm.wording import counted

MOST_KEYS = 20
MOST_MATRIX_ROWS = 500


def clusters(model: WarpedMixture, ax: Axes | None = None, truth: ArrayLike | None = None) -> Axes:
    """Draw the rows by cluster, paler where less sure, and ringed below a probability of 0.9.

    One or two columns are drawn as they are, and more on the map. Where that leaves a single
    coordinate, the height is the row's log density.

    Parameters
    ----------
    truth
        A class for each training row, which then gives the colour; missing ones are grey stars.
        Numbers still show the clusters that were found, and so do markers unless there are more
        classes than colours.
    """
    require(model, WarpedMixture, "clusters")
    points, names = views.of_rows(model)[:2]
    rows = model.training_.shown_rows
    labels, certainty = model.labels_[rows], model.probabilities_[rows].max(1)
    if points.shape[1] == 1:
        points = np.column_stack([points, model.log_density_[rows]])
        names = [*names, "log density"]
    title = counted(model.n_clusters_, "cluster")
    codes, shapes, keys = labels, labels, _cluster_keys(model)
    if truth is not None:
        codes, keys = classes_of(model, truth)
        if codes.max() < len(style.COLOURS):
            shapes = np.where(codes < 0, codes, labels)
            for key in keys[: codes.max() + 1]:
                key.set_marker(style.marker(0))
        else:
            shapes = codes
        title += ", coloured by true class"
    if len(rows) < len(model.labels_):
        title += f" ({len(rows):,} of {len(model.labels_):,} rows)"

    ax, area = style.panel(ax), style.marker_area(len(rows))
    colours = 1 - (1 - style.colour(codes)) * np.maximum(certainty, 0.3)[:, None] ** 1.5
    rings = np.where(certainty < DOUBTFUL, area / 35, 0)
    style.scatter(ax, points, shapes, s=area, c=colours, edgecolors="0.1", linewidths=rings)
    numbering.write(ax, points, labels)
    if (certainty < DOUBTFUL).any():
        keys.append(style.key(f"under {DOUBTFUL:.0%} sure", "o", "white", "0.1"))
    style.legend(ax, keys)
    style.describe(ax, title, names)
    return ax


def coclustering(model: WarpedMixture, ax: Axes | None = None) -> Axes:
    """Draw P(two rows share a cluster) for up to 500 rows, by cluster and the surest first."""
    require(model, WarpedMixture, "coclustering")
    ax, rows = style.panel(ax), matrix_rows(model)
    image = ax.imshow(model.coclustering(rows), cmap="Blues", vmin=0, vmax=1)
    ax.figure.colorbar(image, ax=ax, label="probability of sharing a cluster")
    labels, starts, sizes = np.unique(model.labels_[rows], return_index=True, return_counts=True)
    roomy = sizes >= len(rows) / 30
    size = "small" if roomy.sum() <= 12 else "x-small"
    for axis in ax.xaxis, ax.yaxis:
        axis.set_ticks((starts + sizes / 2 - 0.5)[roomy], labels[roomy], fontsize=size)
        axis.set_ticks(starts[1:] - 0.5, minor=True)
    ax.tick_params(which="major", length=0)
    ax.tick_params(which="minor", length=3)
    sample = f" ({len(rows)} of {len(model.labels_):,} rows)" * (len(rows) < len(model.labels_))
    style.describe(ax, f"Co-clustering{sample}", ["rows, by cluster"] * 2)
    return ax


def matrix_rows(model: WarpedMixture) -> np.ndarray:
    """The rows whose co-clustering is drawn, in the order in which it is."""
    # The shown rows are in random order, so the first few are a sample.
    rows = model.training_.shown_rows[:MOST_MATRIX_ROWS]
    return rows[np.lexsort([-model.probabilities_[rows].max(1), model.labels_[rows]])]


def _cluster_keys(model: WarpedMixture) -> list[Line2D]:
    sizes = np.bincount(model.labels_)[:MOST_KEYS].tolist()
    return [
        style.key(f"{at}: {counted(size, 'row')}", style.marker(at), style.colour(at))
        for at, size in enumerate(sizes)
    ]


def classes_of(model: Estimator, truth: ArrayLike) -> tuple[np.ndarray, list[Line2D]]:
    """The number of each shown row's class, −1 where it is missing, and their legend."""
    if np.shape(truth) != (len(model.map_),):
        raise ValueError(
            f"truth has shape {np.shape(truth)}, but {len(model.map_)} rows were fitted."
        )
    codes, classes = pd.factorize(pd.Series(truth).iloc[model.training_.shown_rows], sort=True)
    keys = [
        style.key(f"class {style.shorten(name)}", style.marker(at), style.colour(at))
        for at, name in enumerate(classes[:MOST_KEYS])
    ]
    if (codes < 0).any():
        keys.append(style.key("no class", style.STAR, style.SLATE))
    return codes, keys
