"""What a fit of the mixture learns, and the stages that learn it."""

from typing import NamedTuple

import numpy as np

from wmm.estimators import profiles
from wmm.estimators import weights as weighting
from wmm.estimators.columns.likelihood import Typed
from wmm.estimators.gtm.coding import Coding
from wmm.estimators.known_labels import Known
from wmm.estimators.preparation import Prepared
from wmm.estimators.profiles import Moments
from wmm.estimators.training import (
    Training,
    answer_rows,
    in_pieces,
    training_with_density,
    training_with_scores,
)
from wmm.inference.protocols import Answer
from wmm.inference.runtime.workers import Workers
from wmm.inference.summaries.clusters import WarpedLevel
from wmm.inference.summaries.posterior import Posterior
from wmm.inference.tree.answers import Level
from wmm.inference.tree.memberships import Memberships
from wmm.inference.tree.survey import MAX_ROWS

OUTLIER = 0.5  # the probability of being in no cluster above which a row is marked
SLIGHT = 1.1  # counts with a lower mean move no row's density enough to score the rows again
_UNMEASURED = Moments(*np.zeros((3, 0, 0)))


class Fitted(NamedTuple):
    """A quick fit has no posterior. One whose clusters are raw components has no level."""

    posterior: Posterior | None
    drawn_rows: np.ndarray  # the training rows that the posterior's draws cover
    probabilities: np.ndarray
    stray: np.ndarray
    moments: Moments
    known: Known | None
    level: Level | None = None
    memberships: Memberships | None = None  # of the training rows
    coding: Coding | None = None  # None if every column is of numbers
    types: list[str] | None = None  # of the user's columns; None if the fit knew of none
    weights: np.ndarray | None = None  # of the training rows, if they were given


class Parts(NamedTuple):
    """What a fit has found before its rows are labelled."""

    level: Level
    posterior: Posterior | None
    held_out: np.ndarray  # under the posterior, of the first rows' numbers
    coding: Coding | None
    types: list[str]
    known: Known | None
    weights: np.ndarray | None


def with_counts(parts: Parts, prepared: Prepared, rng: np.random.Generator) -> Parts:
    """The same parts, in whose densities each fitted row counts as often as it occurs."""
    if (counts := weighting.counts_of(prepared, parts.weights)) is None:
        return parts
    table, quick, posterior = prepared.table, parts.level.quick, parts.posterior
    density = weighting.weighted_bag(quick.density, table, prepared.rounding, counts, rng)
    parts = parts._replace(level=parts.level._replace(quick=quick._replace(density=density)))
    if posterior is None:
        return parts
    numbers, held_out = density.columns.numbers(table), parts.held_out
    ensemble = weighting.weighted_ensemble(posterior.ensemble, numbers, counts, rng)
    if len(first := numbers[: len(held_out)]) and counts.mean() > SLIGHT * counts.min():
        after, before = (
            each.answer(first).log_density() for each in (ensemble, posterior.ensemble)
        )
        held_out = held_out + after - before
    return parts._replace(posterior=posterior._replace(ensemble=ensemble), held_out=held_out)


def of_components(
    posterior: Posterior,
    held_out: np.ndarray,
    prepared: Prepared,
    known: Known | None,
    workers: Workers,
) -> tuple[Fitted, Training]:
    """The fit whose clusters are those of the posterior's summary partition."""
    asked = prepared.scaling, prepared.original, workers
    answer = answer_rows(posterior.ensemble, *asked)
    sizes = np.bincount(answer.probabilities.argmax(1), minlength=answer.probabilities.shape[1])
    by_size = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    posterior = posterior._replace(ensemble=posterior.ensemble.renumbered(by_size))
    answer = answer._replace(probabilities=answer.probabilities[:, by_size])
    if len(by_size) < len(sizes):
        answer = answer_rows(posterior.ensemble, *asked)
    drawn_rows, stray = prepared.order[: posterior.clusters.shape[2]], np.asarray(answer.stray)
    fitted = Fitted(posterior, drawn_rows, answer.probabilities, stray, _UNMEASURED, known)
    fitted = _described(fitted, *_fitted_rows(prepared))
    return fitted, training_with_density(prepared, answer, held_out)


def of_tree(
    parts: Parts, n_clusters: int | None, prepared: Prepared, workers: Workers
) -> tuple[Fitted, Training]:
    """The fit at the level of `n_clusters`, or else at the likeliest, which the map shows."""
    level, posterior, held_out, coding, types, known, weights = parts
    units, seen, nothing = prepared.scaling, _fitted_rows(prepared), np.zeros(0, int)
    if posterior is None:
        model: Level | WarpedLevel = level
        drawn_rows = nothing
    else:
        model = WarpedLevel(level, posterior.ensemble)
        drawn_rows = prepared.order[: posterior.clusters.shape[2]]
    typed, first = Typed(model, units), prepared.order[: max(MAX_ROWS, len(held_out))]
    held_out = typed.held_out(prepared.original[first], prepared.table, held_out)
    placed = in_pieces(typed.place, prepared.original, workers)
    fitted = Fitted(posterior, drawn_rows, nothing, placed.memberships.outlier, _UNMEASURED, known)
    fitted = fitted._replace(
        level=level, memberships=placed.memberships, coding=coding, types=types, weights=weights
    )
    fitted = at_level(fitted, level.tree.likeliest(), *seen)
    answer = Answer(placed.log_densities, fitted.probabilities, placed.latent)
    training = training_with_scores(prepared, answer, held_out)
    if n_clusters is not None:
        fitted = at_level(fitted, n_clusters, *seen)
    return fitted, training


def at_level(fitted: Fitted, n_clusters: int, rows: np.ndarray, table: np.ndarray) -> Fitted:
    """The same fit at another level. The profiles come from `table`, which holds these `rows`."""
    level, memberships = fitted.level, fitted.memberships
    assert level is not None and memberships is not None
    clusters = level.tree.cut(n_clusters)
    probabilities = memberships.probabilities(level.tree, clusters)
    sizes = np.bincount(probabilities.argmax(1), fitted.weights, n_clusters)
    by_size = np.argsort(-sizes, kind="stable")
    level = level._replace(clusters=np.argsort(by_size)[clusters])
    return _described(
        fitted._replace(probabilities=probabilities[:, by_size], level=level), rows, table
    )


def _described(fitted: Fitted, rows: np.ndarray, table: np.ndarray) -> Fitted:
    """`fitted` with the profiles and known classes of its clusters."""
    labels, count = fitted.probabilities.argmax(1), fitted.probabilities.shape[1]
    members = np.where(fitted.stray <= OUTLIER, labels, -1)[rows]
    cells = profiles.with_flags(table, fitted.coding)
    if fitted.weights is not None:
        again = weighting.repeats(fitted.weights[rows], cells.shape[1])
        cells, members = cells[again], members[again]
    moments = profiles.measure(cells, members, count)
    return fitted._replace(
        moments=moments, known=fitted.known and fitted.known.with_clusters(labels, count)
    )


def _fitted_rows(prepared: Prepared) -> tuple[np.ndarray, np.ndarray]:
    rows = np.flatnonzero(prepared.places >= 0)
    return rows, prepared.original if len(rows) == len(prepared.original) else prepared.original[
        rows
    ]
