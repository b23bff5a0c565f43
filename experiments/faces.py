"""Faces on their map, beside faces that the model generates along each cluster."""

import math

import numpy as np
from matplotlib.figure import Figure
from matplotlib.offsetbox import AnnotationBbox, OffsetImage

from wmm import WarpedMixture
from wmm.plot import style

STEPS = 8
MOST_CLUSTERS = 6
THUMBNAIL = 24  # points


def draw(figure: Figure, model: WarpedMixture, table: np.ndarray) -> None:
    """Fill an empty figure. `table` holds the fitted rows, which are square images by column."""
    side, greys = math.isqrt(table.shape[1]), (table.min(), table.max())
    on_map, generated = style.lay_out(figure, 2)
    style.scatter(on_map, model.map_, model.labels_)
    for row, point, label in zip(table, model.map_, model.labels_, strict=True):
        image = OffsetImage(row.reshape(side, side).T, zoom=THUMBNAIL / side, cmap="gray")
        frame = {"edgecolor": style.colour(label), "linewidth": 2}
        on_map.add_artist(AnnotationBbox(image, point, pad=0, bboxprops=frame, zorder=4))
    style.describe(on_map, "Faces on the map, framed by cluster", ["map 1", "map 2"])

    clusters = range(min(model.n_clusters_, MOST_CLUSTERS))
    paths = [model.inverse_transform(_path(model.embedding_[model.labels_ == c])) for c in clusters]
    sheet = np.block([[row.reshape(side, side).T for row in path] for path in paths])
    generated.imshow(sheet.clip(*greys), cmap="gray")
    generated.set_yticks([side * (cluster + 0.5) for cluster in clusters], map(str, clusters))
    generated.set_xticks([])
    style.describe(generated, "Generated faces", ["along the cluster", "cluster"])


def _path(points: np.ndarray) -> np.ndarray:
    """Even steps from one end of the points' longest axis to the other."""
    centre = points.mean(0)
    axis = np.linalg.svd(points - centre, full_matrices=False)[2][0]
    along = (points - centre) @ axis
    return centre + np.linspace(along.min(), along.max(), STEPS)[:, None] * axis
