"""A whole fit of one map, from its start to the end of EM, and the same again on fewer rows."""

from wmm.inference.gtm import atlas, em, start
from wmm.inference.gtm.grouping import find_groups
from wmm.inference.runtime.workers import Workers
from wmm.models.gtm.latent import Rows
from wmm.models.gtm.maps import Map
from wmm.models.gtm.markov import random_walk
from wmm.models.gtm.sheet import Sheet


def fit_map(
    blank: Map, sheet: Sheet, rows: Rows, effort: em.Effort, workers: Workers
) -> tuple[em.Model, em.History]:
    """One map with the noise of `blank`, under a Markov chain if the rows are in order."""
    first = atlas.alone(sheet, start.first_map(blank, sheet, rows))
    if rows.starts is not None:
        first = first._replace(prior=random_walk(sheet.nodes))
    return em.fit(first, rows, effort, workers)


def with_found_blocks(
    design: start.Design, sheet: Sheet, rows: Rows, effort: em.Effort, workers: Workers
) -> start.Design:
    """A `design` of one block, divided by the correlations that a fit of it finds."""
    sample = em.sample_of(rows)
    full = fit_map(start.blank_map(design, sheet), sheet, sample, effort, workers)[0].maps[0]
    assert full.blocks is not None
    return design._replace(groups=find_groups(full.blocks.covariance, len(sample.table)))


def refit(model: em.Model, blank: Map, effort: em.Effort, workers: Workers, rows: Rows) -> em.Model:
    """A fit from a new start, since a sheet keeps the folds that its rows helped it to find.

    It takes the noise level of the `model` that it stands for, which EM does not have the last
    word on: see `held_out.calibrated`.
    """
    if workers.spent() >= em.FITTING_TIME:
        return one_more_step(model, workers, rows)
    if len(model.maps) == 1:
        again = fit_map(blank, model.sheet, rows, effort, workers)[0]
    else:
        labels = atlas.Atlas(model).answer(rows.table).probabilities.argmax(1)
        first = start.first_mixture(blank, model.sheet, rows, labels)
        again = em.fit(first, rows, effort, workers)[0]
    if workers.spent() >= em.FITTING_TIME:
        # A refit that ran out of time is far worse than the model that it stands for.
        return one_more_step(model, workers, rows)
    return again.widened(model.noise_ratio(again))


def one_more_step(model: em.Model, workers: Workers, rows: Rows) -> em.Model:
    """One step of EM on `rows`, which forgets the others well enough if there are many."""
    return em.maximise(model, em.expect(model, rows, workers))
