"""The latent and observed spaces side by side."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from wmm.estimators.warped_mixture import WarpedMixture
from wmm.plot import numbering, style, views
from wmm.plot.families import require
from wmm.wording import counted

if TYPE_CHECKING:
    from wmm.prior import PriorDraw  # which loads NumPyro

GRID_LINES = 13
STEPS = 120  # along each line that is warped
REACH = 2.0  # the standard deviations at which a Gaussian is outlined
LEAST_WEIGHT = 0.01  # of a Gaussian that is outlined, as a share of the heaviest
DRAWS = 512  # from a Gaussian, for the moments of its image


def latent(model: WarpedMixture, ax: style.Panels | None = None) -> np.ndarray:
    """Draw the latent space with its Gaussians and a grid, and beside it where the warp puts them.

    Gaussians are outlined at two standard deviations. More than two latent dimensions are seen on
    the map, and more than two columns by their principal components. The map is then only a shadow
    of the latent space, so there is no grid, and an outline on the right is that of the mean and
    covariance of the Gaussian's whole image.

    Parameters
    ----------
    ax
        Two axes, which are returned as an array.
    """
    require(model, WarpedMixture, "latent")
    on_map, in_table = views.of_map(model), views.of_table(model)
    axes = style.panels(ax, 2)
    left, right = axes.flat
    in_table.set_scales(right)
    rows = model.training_.shown_rows
    labels, is_line = model.labels_[rows], model.latent_dim_ == 1

    def beside(points: np.ndarray, images: np.ndarray) -> np.ndarray:
        """A single column is drawn against the latent line, which shows the warp as a graph."""
        return images if images.shape[1] == 2 else np.column_stack([images, points])

    for line, image, colour, width in _lines(model, on_map, in_table):
        right.plot(*beside(line, image).T, color=colour, linewidth=width)
        if not is_line:
            left.plot(*line.T, color=colour, linewidth=width)
    if is_line:
        _draw_line(left, model, on_map.points, labels)
    else:
        style.scatter(left, on_map.points, labels)
    observed = beside(on_map.points, in_table.points)
    style.scatter(right, observed, labels)
    if model.n_clusters_ > len(style.COLOURS):
        numbering.write(right, observed, labels)
        if not is_line:
            numbering.write(left, on_map.points, labels)
    if model.latent_dim_ <= 2:
        # Far from the rows the warp is a guess, and may fling the grid a long way.
        across, up = views.bounds_on(right, observed, 0.15)
        right.set(xlim=across, ylim=up)
    size = counted(model.latent_dim_, "dimension")
    style.describe(left, f"Latent space ({size})", [*on_map.names, "density"])
    title = "Observed space" + " (no warp)" * (model.warp_ == "none")
    style.describe(right, title, [*in_table.names, *on_map.names])
    return axes


def prior(draw: "PriorDraw", ax: style.Panels | None = None) -> np.ndarray:
    """Draw what `wmm.sample_prior` gave: the first two latent coordinates, and columns.

    Parameters
    ----------
    ax
        Two axes, which are returned as an array.
    """
    axes = style.panels(ax, 2)
    spaces = ("Latent space", "latent", draw.latent), ("Observed space", "column", draw.table)
    for panel, (title, word, points) in zip(axes.flat, spaces, strict=True):
        if points.shape[1] == 1:
            labels = np.unique(draw.labels)
            groups = [points[draw.labels == label, 0] for label in labels]
            panel.hist(groups, bins=50, stacked=True, color=style.colour(labels))
        else:
            style.scatter(panel, points[:, :2], draw.labels)
        style.describe(panel, title, [f"{word} 1", f"{word} 2" if points.shape[1] > 1 else "rows"])
    return axes


def _draw_line(ax: Axes, model: WarpedMixture, points: np.ndarray, labels: np.ndarray) -> None:
    """Each cluster's density along a latent line, with its rows beneath."""
    low, high = views.bounds(points)[0]
    line = np.linspace(low, high, 2000)
    heights = views.map_density(model, line[:, None])
    for cluster, curve in enumerate(heights.T):
        visible = np.where(curve > curve.max() / 500, curve, np.nan)
        ax.fill_between(line, visible, color=style.colour(cluster), alpha=0.2, linewidth=0)
        ax.plot(line, visible, color=style.colour(cluster))
    # Spread downwards, so that the rows do not hide one another.
    depths = np.random.default_rng(0).uniform(-0.1, -0.02, len(points)) * heights.max()
    style.scatter(ax, np.column_stack([points, depths]), labels)
    ax.axhline(0, color=style.GREY, linewidth=0.5)


def _lines(
    model: WarpedMixture, on_map: views.View, in_table: views.View
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, float]]:
    """Each line of the grid and each outline: on the map, in the table, its colour and width."""

    def warped(points: np.ndarray) -> np.ndarray:
        return in_table.project(model.inverse_transform(points))

    # With more dimensions, a line of the map lifts only to a slice, which most rows lie off.
    is_whole, plane = model.latent_dim_ <= 2, views.plane_of(model)
    for line in _grid(on_map.points) if is_whole else ():
        yield line, warped(line), style.GREY, 0.5
    gaussians = model.components()
    for weight, mean, covariance, cluster in zip(*gaussians, strict=True):
        if weight < LEAST_WEIGHT * gaussians[0].max():
            continue
        line = _outline(mean @ plane, plane.T @ covariance @ plane)
        if is_whole:
            image = warped(line)
        else:
            images = warped(_matched_draws(mean, covariance))
            image = _outline(images.mean(0), np.cov(images.T, bias=True))
        yield line, image, style.colour(cluster), 1.5


def _grid(points: np.ndarray) -> list[np.ndarray]:
    """Lines of (steps, 1 or 2) points that make a grid over the rows."""
    box = views.bounds(points, 0.05)
    if len(box) == 1:
        return [np.linspace(box[:, 0], box[:, 1], GRID_LINES * STEPS)]
    lines = [np.linspace([x, box[1, 0]], [x, box[1, 1]], STEPS) for x in _ticks(box[0])]
    return lines + [np.linspace([box[0, 0], y], [box[0, 1], y], STEPS) for y in _ticks(box[1])]


def _ticks(ends: np.ndarray) -> np.ndarray:
    return np.linspace(ends[0], ends[1], GRID_LINES)


def _outline(mean: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """The contour of a Gaussian in a plane, or its span on a line: (steps, 2 or 1)."""
    angles = np.linspace(0, 2 * np.pi, STEPS)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    unit = circle if len(mean) > 1 else np.linspace([-1], [1], STEPS)
    # Unlike Cholesky's factor, this exists for an image that the warp has flattened.
    variances, directions = np.linalg.eigh(covariance)
    return mean + REACH * unit * np.sqrt(variances.clip(0)) @ directions.T


def _matched_draws(mean: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Draws with exactly this mean and covariance, so that a linear image has no sampling error."""
    normal = np.random.default_rng(0).normal(size=(DRAWS, len(mean)))
    white = np.linalg.qr(normal - normal.mean(0))[0] * np.sqrt(DRAWS)
    return mean + white @ np.linalg.cholesky(covariance).T
