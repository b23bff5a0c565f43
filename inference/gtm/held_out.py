"""The training rows' densities, each under a model that was fitted without it."""

from collections.abc import Callable

import numpy as np

from wmm.inference.gtm import atlas, em, timeline
from wmm.inference.workers import Workers
from wmm.models.gtm.latent import Rows

FOLDS = 5
FORGETTING = 5  # iterations without a fold before it is scored


def held_out_densities(
    model: em.Model, rows: Rows, workers: Workers, refit: Callable[[Rows], em.Model] | None
) -> np.ndarray:
    """Score each fold under `refit` of the others, or else after EM has gone on without it.

    Going on is much quicker, but the sheet keeps the folds that the rows helped it to find.
    Folds of ordered rows are stretches, since a row's neighbours in time would stand in for it.
    """
    count, scores = len(rows.table), np.empty(len(rows.table))
    folds, score = np.arange(count) % FOLDS, atlas.log_densities
    if rows.starts is not None:
        folds, score = np.arange(count) * FOLDS // count, timeline.log_densities
    for fold in np.unique(folds):
        workers.report("Scoring held-out rows", em.FITTING_TIME)
        others = rows.take(folds != fold)
        without = refit(others) if refit and workers.spent() < em.FITTING_TIME else model
        # A refit that ran out of time is far worse than the model that it stands for.
        if refit is None or workers.spent() >= em.FITTING_TIME:
            without = model
            for _ in range(FORGETTING if count <= em.SAMPLE and workers.spent() < 1 else 1):
                without = em.maximise(without, em.expect(without, others, workers))
        scores[folds == fold] = score(without, rows.take(folds == fold))
    return scores
