"""The training rows' densities, each as if it had been left out. A fitted row explains itself."""

from collections.abc import Sequence
from functools import partial

import jax
import numpy as np
from scipy.special import logsumexp

from wmm.inference.mcmc.linearise import whole_table
from wmm.inference.predictive.integrals import predict
from wmm.inference.predictive.predictors import freeze, predictor
from wmm.inference.runtime.compilation import pad
from wmm.inference.runtime.workers import Workers
from wmm.models.joint import State, Target

FOLDS = 8


def held_out_densities(
    draws: Sequence[tuple[Target, State]],
    slots: int,
    table: np.ndarray,
    workers: Workers,
    rng: np.random.Generator,
) -> np.ndarray:
    """The log density of each row of the draws' `table`, given the rows of the other folds.

    The draws take the folds in turn. Only the warp and the components forget a fold: the
    hyperparameters and the other rows' points stay as they are.
    """
    folds = min(FOLDS, len(table))
    turns = range(-(-len(draws) // folds) * folds)
    inside = [np.arange(len(table)) % folds == turn % folds for turn in turns]
    jobs = zip(
        inside, (draws[turn % len(draws)] for turn in turns), rng.spawn(len(turns)), strict=True
    )
    totals = np.full(len(table), -np.inf)
    for held, found in zip(inside, workers.map(partial(_score, slots, table), jobs), strict=True):
        totals[held] = np.logaddexp(totals[held], found)
    return totals - np.log(len(turns) / folds)


def _score(
    slots: int,
    table: np.ndarray,
    job: tuple[np.ndarray, tuple[Target, State], np.random.Generator],
) -> np.ndarray:
    held, (target, state), rng = job
    target = target._replace(table=whole_table(target, state), gaps=None, known=None)
    # The rows that are kept come first, and repeats of them stand in the padding.
    kept = np.flatnonzero(~held)
    order, mask = np.resize(kept, len(target.mask)), pad(np.ones(len(kept)), len(target.mask))
    smaller = target._replace(table=target.table[order] * mask[:, None], mask=mask)
    latent, labels, precisions = jax.tree.map(
        lambda rows: rows[order], (state.position.latent, state.labels, state.precisions)
    )
    state = State(state.position._replace(latent=latent), labels, precisions=precisions)
    frozen = None if latent is None else freeze(latent.shape[1], rng, "averaged")
    draw = predictor(smaller, state, frozen, slots=slots)
    return logsumexp(predict(draw, table[held]).log_terms, axis=1)
