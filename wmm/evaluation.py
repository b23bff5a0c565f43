"""Scoring a fit against true labels and held-out rows, draw by draw."""

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.validation import check_is_fitted

from wmm.diagnostics import as_dataset
from wmm.estimators.warped_mixture import WarpedMixture
from wmm.inference.summaries.partitions import rand_index


def evaluate(
    model: WarpedMixture, *, truth: ArrayLike | None = None, held_out: ArrayLike | None = None
) -> xr.Dataset:
    """Rand indices and held-out log density for each chain and draw, for ``arviz.summary``.

    Parameters
    ----------
    truth
        A class for each training row; rows where it is missing are not scored. It gives
        ``rand_index`` and ``adjusted_rand_index``, over the rows that the chains covered: for a
        variational fit, only its subsample.
    held_out
        New rows, which give ``held_out_log_density``, their mean under each draw. Only the draws
        that predict new rows are then scored; a large variational fit has one. ``model.score``
        averages the densities before it takes the logarithm, and so is higher.
    """
    if not isinstance(model, WarpedMixture):
        raise TypeError(f"Only a WarpedMixture has draws to evaluate, not {type(model).__name__}.")
    check_is_fitted(model)
    if truth is None and held_out is None:
        raise ValueError("There is nothing to evaluate: give truth, held_out or both.")
    posterior, rows, scores = model._posterior(), model.fitted_.drawn_rows, {}
    clusters = posterior.clusters
    if held_out is not None:
        densities = model.score_draws(held_out).mean(0)
        fixed = np.tile(model.labels_[rows], (1, len(densities), 1))
        clusters = clusters[:, posterior.kept] if len(posterior.kept) else fixed
        scores["held_out_log_density"] = densities.reshape(clusters.shape[:2])
    if truth is not None:
        if np.shape(truth) != model.labels_.shape:
            raise ValueError(
                f"truth has shape {np.shape(truth)}, but {len(model.labels_)} rows were fitted."
            )
        classes = pd.factorize(pd.Series(truth))[0][rows]
        known = classes >= 0
        if known.sum() < 2:
            raise ValueError("truth must give a class for at least two rows.")
        for name, index in ("rand_index", rand_index), ("adjusted_rand_index", adjusted_rand_score):
            scores[name] = np.apply_along_axis(index, 2, clusters[..., known], classes[known])
    return as_dataset(scores)
