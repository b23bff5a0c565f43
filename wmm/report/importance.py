"""How much each fitted column matters to a model."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from wmm.estimators.base import Estimator
from wmm.estimators.clustering import Clustering
from wmm.estimators.gtm.mixed import MixedDensity

MAX_SURVEYED_ROWS = 1000


class Importance(NamedTuple):
    """A share for each of the model's columns, and what it is a share of."""

    shares: np.ndarray
    meaning: str


def importance_of(model: Estimator) -> Importance:
    """A GTM's saliencies; or else how much of each column the clusters, or the map, explain."""
    if (saliency := getattr(model, "saliency_", None)) is not None:
        return Importance(saliency, "saliency: the probability that it follows the map")
    rows = model.training_.shown_rows[:MAX_SURVEYED_ROWS]
    if isinstance(model, Clustering) and model.n_clusters_ > 1:
        terms = 1.0 * (model.labels_[rows, None] == range(model.n_clusters_))
        meaning = (
            f"share of variance that lies between the means of the {model.n_clusters_} clusters"
        )
    else:
        x, y = (model.map_[rows] - model.map_[rows].mean(0)).T
        terms = np.column_stack([np.ones(len(x)), x, y, x * x, x * y, y * y])
        meaning = "share of variance that a quadratic on the map explains"
    parts = [
        pd.get_dummies(column).to_numpy(float) if is_category(model, at) else column[:, None]
        for at, column in enumerate(model.training_rows(rows).T)
    ]
    owners = np.repeat(range(len(parts)), [part.shape[1] for part in parts])
    cells = pd.DataFrame(np.hstack(parts))
    centred = np.nan_to_num(cells - cells.mean()) * (cells.max() > cells.min()).to_numpy()
    explained, total = (
        np.bincount(owners, (part**2).sum(0), len(parts))
        for part in (terms @ np.linalg.lstsq(terms, centred)[0], centred)
    )
    return Importance(explained / (total + 1e-300), meaning)


def is_category(model: Estimator, column: int) -> bool:
    """Whether the values of one of the model's columns have no order, and so no mean."""
    return isinstance(model, MixedDensity) and [*model.noise_.values()][column] == "categorical"
