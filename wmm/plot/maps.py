"""The latent space of the GP-LVM family: any two axes, over what the warp does there."""

from typing import Literal, get_args

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from wmm.estimators import checks
from wmm.estimators.base import Estimator
from wmm.estimators.geometry import GeometryMixin
from wmm.estimators.maps import ProbabilisticMap
from wmm.models.geometry import volume
from wmm.plot import style, views
from wmm.plot.families import require
from wmm.plot.memberships import classes_of

Background = Literal["auto", "uncertainty", "magnification"]

CELLS = 100  # along each side
LEGENDS = {"uncertainty": "predictive standard deviation", "magnification": "magnification"}


def embedding(
    model: Estimator,
    ax: Axes | None = None,
    truth: ArrayLike | None = None,
    *,
    dims: tuple[int, int] | None = None,
    background: Background | None = "auto",
    inducing: bool = False,
    path: bool = False,
) -> Axes:
    """Draw the rows on two latent axes. A latent line is drawn against the row number.

    Parameters
    ----------
    truth
        A class for each training row, which gives the colour.
    dims
        The two axes, counted from zero; by default the first two, which are the most relevant.
    background
        "uncertainty" or "magnification" for a Gaussian process warp, with the other axes at their
        means. "auto" is the first of them where there is such a warp.
    inducing
        Whether to mark the inducing points.
    path
        Whether to join the rows in the table's order.
    """
    require(model, Estimator, "embedding")
    checks.check_choice("background", background, (*get_args(Background), None))
    axes, name = _chosen_axes(model, dims), type(model).__name__
    has_geometry = isinstance(model, GeometryMixin) and getattr(model, "method_", "") != "quick"
    if background == "auto":
        background = "uncertainty" if has_geometry else None
    if background and not has_geometry:
        raise ValueError(f"{name} has no Gaussian process warp, so background must be None.")
    centres = getattr(model, "inducing_points_", None)
    if inducing and centres is None:
        raise ValueError(f"This {name} has no inducing points.")
    rows = model.training_.shown_rows
    codes, keys = (0 * rows, []) if truth is None else classes_of(model, truth)

    ax, points = style.panel(ax), np.column_stack([model.embedding_[rows][:, axes], rows])[:, :2]
    box = views.bounds(points)
    if background:
        _shade(ax, model, axes, box, background)
    if path:
        ax.plot(*points[np.argsort(rows)].T, color=style.colour(5), linewidth=1, zorder=2)
        keys.append(style.key("first row", "*", "white", "0.1"))
        ax.plot(*points[rows.argmin()], "*", mfc="white", mec="0.1", markersize=13, zorder=4)
    area = style.marker_area(len(rows)) * 1.5
    style.scatter(ax, points, codes, s=area, edgecolors="white", linewidths=area / 50)
    if inducing and centres is not None:
        marks = np.column_stack([centres[:, axes], np.zeros(len(centres))])[:, :2]
        ax.plot(*marks.T, "^", mfc="white", mec="0.1", markersize=4, zorder=4)
        keys.append(style.key("inducing point", "^", "white", "0.1"))
    if keys:
        style.legend(ax, keys)
    ax.set(xlim=box[0], ylim=box[1])
    style.describe(ax, name, [*(_axis_name(model, axis) for axis in axes), "row"])
    return ax


def relevances(model: ProbabilisticMap, ax: Axes | None = None) -> Axes:
    """Draw a bar for each latent axis's relevance. One near zero is switched off."""
    check_is_fitted(model)
    if not isinstance(model, ProbabilisticMap):
        raise ValueError(f"{type(model).__name__} has no relevances.")
    ax, axes = style.panel(ax), np.arange(model.latent_dim_)
    bars = ax.bar(axes, model.relevances_, color=style.colour(0))
    ax.bar_label(bars, fmt="{:.2f}", fontsize="small")
    ax.set_xticks(axes)
    style.describe(ax, "Relevance of each latent axis", ["latent axis", "relevance"])
    return ax


def _chosen_axes(model: Estimator, dims: tuple[int, int] | None) -> list[int]:
    every = range(model.latent_dim_)
    if dims is None:
        return list(every[:2])
    if np.shape(dims) != (2,) or len(set(dims) & set(every)) != 2:
        raise ValueError(f"dims must be two different axes from 0 to {every[-1]}, not {dims!r}.")
    return [int(axis) for axis in dims]


def _axis_name(model: Estimator, axis: int) -> str:
    """Its number in `dims` and among the relevances, after its name in ``annotate`` if any."""
    for at, direction in enumerate(model.training_.plane.T, 1):
        if np.array_equal(direction, np.eye(model.latent_dim_)[axis]):
            return f"map {at} (latent axis {axis})"
    return f"latent axis {axis}"


def _shade(ax: Axes, model: Estimator, axes: list[int], box: np.ndarray, quantity: str) -> None:
    assert isinstance(model, GeometryMixin)
    grid = views.Grid(box, (CELLS, CELLS)).points()
    points = np.tile(model.embedding_.mean(0), (len(grid), 1))
    points[:, axes] = grid[:, : len(axes)]
    if quantity == "uncertainty":
        heights = model.uncertainty(points)
    else:
        # Of the plane that is shown: an axis that is switched off adds no volume worth seeing.
        heights = volume(model.metric(points)[:, axes][:, :, axes])
    image = ax.imshow(
        heights.reshape(CELLS, CELLS),
        extent=tuple(box.ravel()),
        origin="lower",
        aspect="auto",
        cmap="Greys",
        alpha=0.6,
    )
    ax.figure.colorbar(image, ax=ax, label=LEGENDS[quantity], location="bottom", aspect=40)
