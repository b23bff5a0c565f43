"""What rows say of a model that was fitted without them: their densities, and its noise's width.

EM bends a sheet towards its own rows, so their residuals understate those of new ones. Counting
weights does not say by how much, since the grid's images also settle on chance clumps of rows.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from wmm.inference.gtm import atlas, em, fitting, timeline
from wmm.inference.runtime.workers import Workers
from wmm.models.gtm.latent import Rows
from wmm.models.gtm.maps import Map

FOLDS = 5
AMPLE = 40  # cells for each parameter, with which the residuals can be taken as they are
JUDGES = 200  # held-out rows that are enough to choose one number
FACTORS = 2 ** np.arange(0, 8, 0.25)  # by which a variance may be multiplied
STRAYS = 0.01  # the share of the held-out rows, the least likely, that have no say in the factor

Refit = Callable[[Rows], em.Model]


def calibrated(
    model: em.Model, blank: Map, rows: Rows, effort: em.Effort, workers: Workers
) -> em.Model:
    """The fitted `model`, with its Gaussian noise as wide as held-out rows ask for.

    This takes more fits, so it is for a model whose EM had the effort to converge.
    """
    cells = rows.weights @ (~np.isnan(rows.table)).sum(1)
    is_ample = cells >= AMPLE * model.parameter_count()
    has_variance = np.isfinite(model.maps[0].variances()).any()
    if is_ample or not has_variance or workers.spent() > em.FITTING_TIME:
        return model
    folds = _folds(rows)
    if rows.starts is None:
        # Dealt by rank, so that neither the seed nor the columns' units change the fit.
        folds[np.lexsort(rows.table.T)] = np.random.default_rng(0).permutation(folds)
    needed = math.ceil(FOLDS * JUDGES / rows.weights.sum())
    refit = partial(fitting.refit, model, blank, effort, workers)
    held = [folds == fold for fold in np.unique(folds)[:needed]]
    trials = [(refit(rows.take(~some)), rows.take(some)) for some in held]
    return model.widened(_best_factor(trials))


def finished(
    model: em.Model,
    history: em.History,
    blank: Map,
    rows: Rows,
    effort: em.Effort,
    workers: Workers,
) -> tuple[em.Model, em.History]:
    """A converged fit, `calibrated`. If the time runs out first, it has not converged."""
    if not history.converged:
        return model, history
    model = calibrated(model, blank, rows, effort, workers)
    return model, history._replace(converged=workers.spent() <= em.FITTING_TIME)


def held_out_densities(rows: Rows, refit: Refit, workers: Workers) -> np.ndarray:
    """Score each fold under `refit` of the others."""
    folds, scores = _folds(rows), np.empty(len(rows.table))
    for fold in np.unique(folds):
        workers.report("Scoring held-out rows", em.FITTING_TIME)
        scores[folds == fold] = _score(refit(rows.take(folds != fold)), rows.take(folds == fold))
    return scores


def _folds(rows: Rows) -> np.ndarray:
    """Folds of ordered rows are stretches, since a row's neighbours in time would stand in."""
    places = np.arange(len(rows.table))
    return places % FOLDS if rows.starts is None else places * FOLDS // len(places)


def _score(model: em.Model, rows: Rows) -> np.ndarray:
    return (atlas.log_densities if rows.starts is None else timeline.log_densities)(model, rows)


def _best_factor(trials: list[tuple[em.Model, Rows]]) -> float:
    """The first of the `FACTORS` beyond which the models find their unseen rows less likely."""
    weights = np.concatenate([rows.weights for _, rows in trials])
    best, highest = 1.0, -np.inf
    for factor in FACTORS:
        scores = np.concatenate([_score(model.widened(factor), rows) for model, rows in trials])
        # One outlier would otherwise blur the density of all the other rows.
        least = np.quantile(scores, STRAYS, method="inverted_cdf", weights=weights)
        if (total := weights @ np.maximum(scores, least)) <= highest:
            break
        best, highest = float(factor), total
    return best
