"""The one or two coordinates in which a fit is drawn."""

from typing import NamedTuple

import numpy as np
from sklearn.utils.validation import check_is_fitted

from wmm.estimators.warped_mixture import WarpedMixture
from wmm.plot.lifts import projected

MOST_COLUMNS = 2  # that can be drawn as they are
MOST_SURVEYED_ROWS = 1000  # for principal components


class View(NamedTuple):
    """The rows that a fit keeps for plots, as a linear image of the table or the embedding."""

    points: np.ndarray  # (shown rows, 1 or 2)
    names: list[str]
    projection: np.ndarray  # (columns or latent, 1 or 2)
    origin: np.ndarray | float = 0.0

    def project(self, rows: np.ndarray) -> np.ndarray:
        """Where other rows, or latent points, fall in this view."""
        return (rows - self.origin) @ self.projection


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


def shows_columns(model: WarpedMixture) -> bool:
    """Whether few enough columns were fitted to draw them as they are."""
    check_is_fitted(model)
    return len(model.training_.scaling.kept) <= MOST_COLUMNS


def of_table(model: WarpedMixture) -> View:
    """The fitted columns, or their first two principal components if there are more.

    A missing cell is drawn where the row's latent point puts it.
    """
    table, units = model.training_.shown_table, model.training_.scaling
    if np.isnan(table).any():
        table = np.where(
            np.isnan(table),
            model.inverse_transform(model.embedding_[model.training_.shown_rows]),
            table,
        )
    projection = np.zeros((table.shape[1], min(len(units.kept), MOST_COLUMNS)))
    if shows_columns(model):
        projection[units.kept] = np.eye(len(units.kept))
        given = getattr(model, "feature_names_in_", None)
        names = [f"column {at + 1}" if given is None else given[at] for at in units.kept]
        return View(table @ projection, names, projection)
    linear = units._replace(spikes=None, skews=None)
    standard, centre = linear.apply(table[:MOST_SURVEYED_ROWS]), table.mean(0)
    directions = np.linalg.svd(standard - standard.mean(0), full_matrices=False)[2][:2]
    projection[units.kept] = directions.T / units.scale[units.kept, None]
    names = ["principal component 1", "principal component 2"]
    return View((table - centre) @ projection, names, projection, centre)


def of_map(model: WarpedMixture) -> View:
    """The map, without its second coordinate if the latent space is a line."""
    check_is_fitted(model)
    projection = model.training_.plane[:, : model.latent_dim_]
    points = model.embedding_[model.training_.shown_rows] @ projection
    return View(points, ["map 1", "map 2"][: model.latent_dim_], projection)


def of_rows(model: WarpedMixture) -> View:
    """The columns if they can be drawn as they are, and otherwise the map."""
    return of_table(model) if shows_columns(model) else of_map(model)


def bounds(points: np.ndarray, margin: float = 0.1) -> np.ndarray:
    """The (coordinates, 2) ends of a box around the points."""
    room = margin * np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0), 1)
    return np.column_stack([points.min(0) - room, points.max(0) + room])


def map_density(model: WarpedMixture, points: np.ndarray) -> np.ndarray:
    """Each cluster's share of the latent density at (n, 1 or 2) map points: (n, clusters)."""
    projection, shares = of_map(model).projection, np.zeros((len(points), model.n_clusters_))
    gaussians = model.components()
    for weight, mean, covariance, cluster in zip(*gaussians, strict=True):
        shares[:, cluster] += weight * projected(mean, covariance, projection).pdf(points)
    return shares
