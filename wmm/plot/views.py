"""The one or two coordinates in which a fit is drawn."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from sklearn.utils.validation import check_is_fitted

from wmm.estimators.warped_mixture import WarpedMixture
from wmm.plot.lifts import projected

MOST_COLUMNS = 2  # that can be drawn as they are
MOST_SURVEYED_ROWS = 1000  # for principal components


class View(NamedTuple):
    """The rows that a fit keeps for plots, as an image of the table or the embedding."""

    points: np.ndarray  # (shown rows, coordinates)
    names: list[str]
    project: Callable[[np.ndarray], np.ndarray]  # where other rows, or latent points, fall
    skewed: tuple[int, ...] = ()  # the coordinates that were fitted on a log scale

    def set_scales(self, ax: Axes, shown: tuple[int, int] = (0, 1)) -> None:
        """Give the axes of skewed coordinates a log scale, which is linear near any zero."""
        for at, set_scale in zip(shown, (ax.set_xscale, ax.set_yscale), strict=True):
            if at in self.skewed and (values := self.points[:, at]).min() > 0:
                set_scale("log")
            elif at in self.skewed:
                set_scale("symlog", linthresh=np.quantile(np.abs(values[values != 0]), 0.1))


class Grid(NamedTuple):
    """The centres of equal cells that fill a box."""

    box: np.ndarray  # (2, 2): the ends of each axis
    shape: tuple[int, int]  # up, across

    def points(self) -> np.ndarray:
        """(cells, 2), along the bottom first."""
        ticks = [
            low + (np.arange(count) + 0.5) * (high - low) / count
            for (low, high), count in zip(self.box, self.shape[::-1], strict=True)
        ]
        return np.stack(np.meshgrid(*ticks), -1).reshape(-1, 2)


def measured_columns(model: WarpedMixture) -> list[int]:
    """The places of the columns that were fitted, but for categories."""
    check_is_fitted(model)
    names = model.column_names()
    return [at for at in model.training_.scaling.kept if names[at] not in model.categories_]


def shows_columns(model: WarpedMixture) -> bool:
    """Whether few enough columns were fitted to draw them as they are, and none is a category."""
    return len(measured_columns(model)) == len(model.training_.scaling.kept) <= MOST_COLUMNS


def of_columns(model: WarpedMixture) -> View:
    """The `measured_columns`. A missing cell is drawn where the row's latent point puts it."""
    places, units = measured_columns(model), model.training_.scaling
    given = getattr(model, "feature_names_in_", None)
    names = [f"column {at + 1}" if given is None else given[at] for at in places]
    skewed = (
        () if units.skews is None else tuple(map(places.index, units.kept[units.skews.columns]))
    )
    return View(_filled(model)[:, places], names, lambda rows: rows[:, places], skewed)


def of_table(model: WarpedMixture) -> View:
    """The fitted columns, or else the first two principal components of the standardised ones."""
    if shows_columns(model):
        return of_columns(model)
    units, names = model.training_.scaling._replace(spikes=None), model.column_names()
    is_measured = np.isin(units.kept, measured_columns(model))

    def standard(rows: np.ndarray) -> np.ndarray:
        flags = [
            rows[:, [names.index(name)]].round() == range(len(levels))
            for name, levels in model.categories_.items()
        ]
        return np.hstack([units.apply(rows)[:, is_measured], *flags])

    table = standard(_filled(model))
    centre = table.mean(0)
    axes = np.linalg.svd(table[:MOST_SURVEYED_ROWS] - centre, full_matrices=False)[2][:2].T
    titles = ["principal component 1", "principal component 2"]
    return View((table - centre) @ axes, titles, lambda rows: (standard(rows) - centre) @ axes)


def _filled(model: WarpedMixture) -> np.ndarray:
    table, rows = model.training_.shown_table, model.training_.shown_rows
    if not np.isnan(table).any():
        return table
    return np.where(np.isnan(table), model.inverse_transform(model.embedding_[rows]), table)


def plane_of(model: WarpedMixture) -> np.ndarray:
    """The (latent, 2) projection on the map, or (1, 1) if the latent space is a line."""
    check_is_fitted(model)
    return model.training_.plane[:, : model.latent_dim_]


def of_map(model: WarpedMixture) -> View:
    """The map, without its second coordinate if the latent space is a line."""
    plane = plane_of(model)
    points = model.embedding_[model.training_.shown_rows] @ plane
    return View(points, ["map 1", "map 2"][: model.latent_dim_], lambda latent: latent @ plane)


def of_rows(model: WarpedMixture) -> View:
    """The columns if they can be drawn as they are, and otherwise the map."""
    return of_table(model) if shows_columns(model) else of_map(model)


def bounds(points: np.ndarray, margin: float = 0.1) -> np.ndarray:
    """The (coordinates, 2) ends of a box around the points."""
    room = margin * np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0), 1)
    return np.column_stack([points.min(0) - room, points.max(0) + room])


def bounds_on(ax: Axes, points: np.ndarray, margin: float = 0.1) -> np.ndarray:
    """`bounds` of (rows, 2) points, with margins that look equal on the scales of `ax`."""
    return ax.transScale.inverted().transform(bounds(ax.transScale.transform(points), margin).T).T


def map_density(model: WarpedMixture, points: np.ndarray) -> np.ndarray:
    """Each cluster's share of the latent density at (n, 1 or 2) map points: (n, clusters)."""
    projection, shares = plane_of(model), np.zeros((len(points), model.n_clusters_))
    gaussians = model.components()
    for weight, mean, covariance, cluster in zip(*gaussians, strict=True):
        shares[:, cluster] += weight * projected(mean, covariance, projection).pdf(points)
    return shares
