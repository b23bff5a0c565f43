"""Clusters that are curves: their paths among the rows, and each column along one."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.stats import mode

from wmm.estimators.curves import Curve
from wmm.estimators.warped_mixture import WarpedMixture
from wmm.plot import numbering, style, views
from wmm.plot.families import require
from wmm.wording import counted

COVERAGE = 0.9
MAX_PANELS = 9
ALONG_SIZE = 9, 6.5  # inches


def curves(model: WarpedMixture, ax: Axes | None = None) -> Axes:
    """Draw the path and 90% band of each of ``model.curves()``, with a dot at position 0.

    Two columns are drawn as they are, and more by their principal components.
    """
    require(model, WarpedMixture, "curves")
    if not (clusters := model.curves()):
        raise ValueError("None of the clusters is a curve: try plot.along with force=True.")
    is_plane = len(views.measured_columns(model)) == 2
    view = views.of_columns(model) if is_plane else views.of_table(model)
    ax, labels = style.panel(ax), model.labels_[model.training_.shown_rows]
    view.set_scales(ax)
    style.scatter(ax, view.points, labels, alpha=0.4)
    keys, scale = [], ax.transScale
    for cluster in clusters:
        curve, colour = model.curve(cluster), style.colour(cluster)
        seen = scale.transform(view.project(whole_rows(model, cluster, curve)))
        seen = seen.reshape(len(curve.draws), -1, 2)
        path, band = map(
            scale.inverted().transform,
            path_and_band(seen, np.ptp(scale.transform(view.points), axis=0)),
        )
        ax.fill(*band.T, color=colour, alpha=0.5, linewidth=0, zorder=3)
        ax.plot(*path.T, "-o", color="0.1", linewidth=0.9, markevery=[0], markersize=5, zorder=3.5)
        name = f"{cluster}: {'loop' if curve.closed else 'open'}"
        keys.append(style.key(name, style.marker(cluster), colour))
    numbering.write(ax, view.points, labels)
    style.legend(ax, [*keys[:20], style.key("position 0", "o", "0.1")])
    title = f"{counted(len(clusters), 'curve')}, with {COVERAGE:.0%} credible bands"
    style.describe(ax, title, view.names)
    return ax


def along(
    model: WarpedMixture, cluster: int = 0, ax: Axes | None = None, *, force: bool = False
) -> Axes:
    """Draw each column against the position along one cluster, with the path and its 90% band.

    Of more than nine columns, those that follow the path most closely are drawn. The panels are
    `ax`'s ``child_axes``, and `force` is as for ``model.curve``.
    """
    require(model, WarpedMixture, "along")
    curve, view = model.curve(cluster, force=force), views.of_columns(model)
    rows = model.training_.shown_rows
    rows, measured = rows[model.labels_[rows] == cluster], views.measured_columns(model)
    cells, places = model.training_rows(rows)[:, measured], model.position(force=force).position
    names = np.take(model.column_names(), measured)
    shares = curve.path[names].std().to_numpy() / (np.nanstd(cells, 0) + 1e-300)
    chosen = np.sort(np.argsort(-shares)[:MAX_PANELS])
    across = 2 if len(chosen) in (2, 4) else 3
    down = -(-len(chosen) // across)
    is_own, ax, colour = ax is None, style.panel(ax), style.colour(cluster)
    if is_own and isinstance(ax.figure, Figure):
        ax.figure.set_size_inches(ALONG_SIZE[0], min(ALONG_SIZE[1], 1 + 3 * down))
    ax.set_axis_off()
    for count, at in enumerate(chosen):
        row, column = divmod(count, across)
        corner = column / across, 1 - (row + 1) / down
        panel = ax.inset_axes((*corner, 1 / across - 0.09, 1 / down - 0.05))
        view.set_scales(panel, (-1, at))
        points = np.column_stack([places.to_numpy()[rows], cells[:, at]])
        style.scatter(panel, points, np.full(len(rows), cluster), alpha=0.7)
        path, lower, upper = (part[names[at]] for part in (curve.path, curve.lower, curve.upper))
        panel.fill_between(path.index, lower, upper, color=colour, alpha=0.4, lw=0, zorder=3)
        panel.plot(path, color="0.1", linewidth=0.9, zorder=4)
        is_lowest = count + across >= len(chosen)
        style.describe(
            panel, "", ["position" * is_lowest, style.shorten(view.names[at], 60 // down)]
        )
        panel.tick_params(which="both", labelsize="small", labelbottom=is_lowest)
    ax.set_title(f"Along cluster {cluster}, with {COVERAGE:.0%} credible bands")
    return ax


def whole_rows(model: WarpedMixture, cluster: int, curve: Curve) -> np.ndarray:
    """Every point of the curve's draws as a row, with the cluster's commonest categories."""
    kept = model.training_.shown_rows
    own = model.training_rows(kept[model.labels_[kept] == cluster])
    rows = np.tile(mode(own, nan_policy="omit").mode, (curve.draws[..., 0].size, 1))
    rows[:, np.isin(model.column_names(), curve.path.columns)] = np.concatenate(curve.draws)
    return rows


def path_and_band(draws: np.ndarray, extent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of (draws, points, 2), and the polygon that most of them cross each point within.

    Its width is taken across the path as that is seen in a picture of this `extent`.
    """
    path = draws.mean(0)
    normals = np.gradient(path / extent, axis=0)[:, ::-1] * [1, -1]
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-300
    offsets = ((draws - path) / extent * normals).sum(2)
    left, right = np.quantile(offsets, [0.5 - COVERAGE / 2, 0.5 + COVERAGE / 2], 0)[..., None]
    return path, np.vstack(
        [path + left * normals * extent, (path + right * normals * extent)[::-1]]
    )
