"""The training rows' densities, each under a model that was fitted without it."""

from collections.abc import Callable

import numpy as np

from wmm.inference.gtm import atlas, em, timeline
from wmm.inference.workers import Workers
from wmm.models.gtm.latent import Rows

FOLDS = 5


def held_out_densities(
    rows: Rows, refit: Callable[[Rows], em.Model], workers: Workers
) -> np.ndarray:
    """Score each fold under `refit` of the others.

    Folds of ordered rows are stretches, since a row's neighbours in time would stand in for it.
    """
    count, scores = len(rows.table), np.empty(len(rows.table))
    folds, score = np.arange(count) % FOLDS, atlas.log_densities
    if rows.starts is not None:
        folds, score = np.arange(count) * FOLDS // count, timeline.log_densities
    for fold in np.unique(folds):
        workers.report("Scoring held-out rows", em.FITTING_TIME)
        scores[folds == fold] = score(refit(rows.take(folds != fold)), rows.take(folds == fold))
    return scores
