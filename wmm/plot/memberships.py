"""Which rows belong to which cluster, and how surely."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from wmm.estimators.base import Estimator
from wmm.estimators.warped_mixture import WarpedMixture
from wmm.plot import style, views

DOUBTFUL = 0.9  # the probability under which a row is ringed
MOST_KEYS = 20
MOST_MATRIX_ROWS = 500


def clusters(model: WarpedMixture, ax: Axes | None = None, truth: ArrayLike | None = None) -> Axes:
    """Draw the rows by cluster, paler where less sure, and ringed below a probability of 0.9.

    One or two columns are drawn as they are, and more on the map. Where that leaves a single
    coordinate, the height is the row's log density.

    Parameters
    ----------
    truth
        A class for each training row, which then gives the colour; missing ones are grey. Markers
        and numbers still show the clusters that were found.
    """
    points, names = views.of_rows(model)[:2]
    rows = model.training_.shown_rows
    labels, certainty = model.labels_[rows], model.probabilities_[rows].max(1)
    if points.shape[1] == 1:
        points = np.column_stack([points, model.log_density_[rows]])
        names = [*names, "log density"]
    title = f"{model.n_clusters_} cluster{'s' * (model.n_clusters_ > 1)}"
    if truth is None:
        colours, keys = style.colour(labels), _cluster_keys(model)
    else:
        colours, keys = colour_by_class(model, truth)
        title += ", coloured by true class"
    if len(rows) < len(model.labels_):
        title += f" ({len(rows):,} of {len(model.labels_):,} rows)"

    ax, area = style.panel(ax), style.marker_area(len(rows))
    colours = 1 - (1 - colours) * np.maximum(certainty, 0.3)[:, None] ** 1.5
    for label in np.unique(labels):
        members = labels == label
        x, y = points[members].T
        ax.scatter(
            x,
            y,
            s=area,
            c=colours[members],
            marker=style.marker(label),
            snap=False,
            edgecolors="0.1",
            linewidths=np.where(certainty[members] < DOUBTFUL, area / 35, 0).tolist(),
        )
        _number(ax, label, points[members])
    if (certainty < DOUBTFUL).any():
        keys.append(style.key(f"under {DOUBTFUL:.0%} sure", "o", "white", "0.1"))
    style.legend(ax, keys)
    style.describe(ax, title, names)
    return ax


def coclustering(model: WarpedMixture, ax: Axes | None = None) -> Axes:
    """Draw P(two rows share a cluster) for up to 500 rows, by cluster and the surest first."""
    check_is_fitted(model)
    ax, rows = style.panel(ax), matrix_rows(model)
    image = ax.imshow(model.coclustering(rows), cmap="Blues", vmin=0, vmax=1)
    ax.figure.colorbar(image, ax=ax, label="probability of sharing a cluster")
    labels, starts, sizes = np.unique(model.labels_[rows], return_index=True, return_counts=True)
    roomy = sizes >= len(rows) / 30
    for axis in ax.xaxis, ax.yaxis:
        axis.set_ticks((starts + sizes / 2 - 0.5)[roomy], labels[roomy], fontsize="small")
        axis.set_ticks(starts[1:] - 0.5, minor=True)
    ax.tick_params(which="major", length=0)
    ax.tick_params(which="minor", length=6)
    sample = f" ({len(rows)} of {len(model.labels_):,} rows)" * (len(rows) < len(model.labels_))
    style.describe(ax, f"Co-clustering{sample}", ["rows, by cluster"] * 2)
    return ax


def matrix_rows(model: WarpedMixture) -> np.ndarray:
    """The rows whose co-clustering is drawn, in the order in which it is."""
    # The shown rows are in random order, so the first few are a sample.
    rows = model.training_.shown_rows[:MOST_MATRIX_ROWS]
    return rows[np.lexsort([-model.probabilities_[rows].max(1), model.labels_[rows]])]


def _cluster_keys(model: WarpedMixture) -> list[Line2D]:
    sizes = np.bincount(model.labels_)[:MOST_KEYS]
    return [
        style.key(f"{at}: {size:,} row{'s' * int(size != 1)}", style.marker(at), style.colour(at))
        for at, size in enumerate(sizes)
    ]


def colour_by_class(model: Estimator, truth: ArrayLike) -> tuple[np.ndarray, list[Line2D]]:
    """The colours of the shown rows, and their legend."""
    if np.shape(truth) != (len(model.map_),):
        raise ValueError(
            f"truth has shape {np.shape(truth)}, but {len(model.map_)} rows were fitted."
        )
    codes, classes = pd.factorize(pd.Series(truth).iloc[model.training_.shown_rows], sort=True)
    keys = [
        style.key(f"class {style.shorten(name)}", "o", style.colour(at))
        for at, name in enumerate(classes[:MOST_KEYS])
    ]
    if (codes < 0).any():
        keys.append(style.key("no class", "o", style.GREY))
    return np.where(codes[:, None] < 0, style.GREY, style.colour(codes)), keys


def central_point(points: np.ndarray) -> np.ndarray:
    """Where to write a cluster's number: at a row, since a curve's mean may lie in another one."""
    offsets = (points - np.median(points, axis=0)) / np.ptp(views.bounds(points), axis=1)
    return points[np.linalg.norm(offsets, axis=1).argmin()]


def _number(ax: Axes, label: int, points: np.ndarray) -> None:
    ax.annotate(
        str(label),
        tuple(central_point(points)),
        xytext=(0, 9),
        textcoords="offset points",
        ha="center",
        va="center",
        weight="bold",
        path_effects=[withStroke(linewidth=3, foreground="white")],
    )
