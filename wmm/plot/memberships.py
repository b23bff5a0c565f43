"""Which rows belong to which cluster, and how surely."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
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
MAX_PAIRED_COLUMNS = 5
MAX_INSET_KEYS = 14  # that fit in the empty corner above the pairs
PAIRS_SIZE = 8, 7.5  # inches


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
    view, rows = views.of_rows(model), model.training_.shown_rows
    points, names, looks = view.points, view.names, _looks(model, truth)
    if points.shape[1] == 1:
        points = np.column_stack([points, model.log_density_[rows]])
        names = [*names, "log density"]
    ax = style.panel(ax)
    view.set_scales(ax)
    looks.draw(ax, points, style.marker_area(len(rows)))
    numbering.write(ax, points, model.labels_[rows])
    style.legend(ax, looks.keys)
    style.describe(ax, looks.title, names)
    return ax


def pairs(model: WarpedMixture, ax: Axes | None = None, truth: ArrayLike | None = None) -> Axes:
    """Draw the rows as `clusters` does, on each pair of two to five fitted columns of numbers.

    The panels are `ax`'s ``child_axes``. `truth` is as for `clusters`.
    """
    require(model, WarpedMixture, "pairs")
    if not 2 <= (count := len(views.measured_columns(model))) <= MAX_PAIRED_COLUMNS:
        raise ValueError(
            f"plot.pairs draws 2 to {MAX_PAIRED_COLUMNS} columns of numbers, not {count}: "
            "try plot.clusters."
        )
    view, looks, side = views.of_columns(model), _looks(model, truth), 1 / (count - 1)
    is_own, ax, labels = ax is None, style.panel(ax), model.labels_[model.training_.shown_rows]
    if is_own and isinstance(ax.figure, Figure):
        ax.figure.set_size_inches(PAIRS_SIZE)
    ax.set_axis_off()
    for across, up in combinations(range(count), 2):
        panel = ax.inset_axes((across * side, 1 - up * side, side - 0.015, side - 0.015))
        points, is_lowest = view.points[:, [across, up]], up == count - 1
        view.set_scales(panel, (across, up))
        looks.draw(panel, points, 2 + style.marker_area(len(points)) * side)
        if model.n_clusters_ > len(style.COLOURS) or truth is not None:
            numbering.write(panel, points, labels)
        names = [style.shorten(view.names[at], int(90 * side)) for at in (across, up)]
        style.describe(panel, "", [names[0] * is_lowest, names[1] * (across == 0)])
        panel.tick_params(
            which="both", labelsize="small", labelbottom=is_lowest, labelleft=not across
        )
    style.legend(ax, looks.keys, inside=count > 2 and len(looks.keys) <= MAX_INSET_KEYS)
    ax.set_title(looks.title)
    return ax


class _Looks(NamedTuple):
    """How each shown row is drawn, and what says so."""

    shapes: np.ndarray
    colours: np.ndarray
    is_doubtful: np.ndarray
    keys: list[Line2D]
    title: str

    def draw(self, ax: Axes, points: np.ndarray, area: float) -> None:
        rings = {"edgecolors": "0.1", "linewidths": self.is_doubtful * area / 35}
        style.scatter(ax, points, self.shapes, s=area, c=self.colours, **rings)


def _looks(model: WarpedMixture, truth: ArrayLike | None) -> _Looks:
    rows = model.training_.shown_rows
    labels, certainty = model.labels_[rows], model.probabilities_[rows].max(1)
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
    if (certainty < DOUBTFUL).any():
        keys.append(style.key(f"under {DOUBTFUL:.0%} sure", "o", "white", "0.1"))
    colours = 1 - (1 - style.colour(codes)) * certainty.clip(0.3, 1)[:, None] ** 1.5
    return _Looks(shapes, colours, certainty < DOUBTFUL, keys, title)


def coclustering(model: WarpedMixture, ax: Axes | None = None) -> Axes:
    """Draw P(two rows share a cluster) for up to 500 rows, by cluster and the surest first."""
    require(model, WarpedMixture, "coclustering")
    ax, rows = style.panel(ax), matrix_rows(model)
    together = model.coclustering(rows)
    image = ax.imshow(together, "Blues", vmin=0, vmax=1, interpolation_stage="data")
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
    sizes = np.bincount(model.labels_, minlength=model.n_clusters_)[:MOST_KEYS].tolist()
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
