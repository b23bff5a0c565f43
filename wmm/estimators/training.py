"""What every fit keeps of its table, and how a table's rows are put to a fitted model."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

import jax
import numpy as np
import pandas as pd

from wmm.estimators.plane import best_plane
from wmm.estimators.preparation import Prepared, row_hashes
from wmm.estimators.scaling import Scaling
from wmm.inference.protocols import Answer, Generative
from wmm.inference.runtime.workers import Workers

CHUNK = 4096  # the most rows in one task
MOST_SHOWN_ROWS = 10_000

Result = TypeVar("Result")


class Training(NamedTuple):
    """The training rows as a fit sees them. The densities are None for a model that has none."""

    scaling: Scaling
    shown_rows: np.ndarray  # a sample of the rows, kept for plots and profiles
    shown_table: np.ndarray  # with NaN for missing cells
    embedding: np.ndarray  # (rows, latent)
    plane: np.ndarray  # (latent, 2)
    notes: list[str]
    hashes: np.ndarray  # (rows,): by which a training row is known when it comes again
    gaps: np.ndarray  # (rows,): how many cells each lacks
    log_density: np.ndarray | None = None  # (rows,)
    held_out: np.ndarray | None = None  # (rows,): the same, were each row left out of the fit


def training_of(
    prepared: Prepared, embedding: np.ndarray, labels: np.ndarray | None = None
) -> Training:
    """The record for the `embedding` of all the user's rows. The map is to show their `labels`."""
    shown = pd.unique(prepared.order[:MOST_SHOWN_ROWS])  # a row with a weight may be there again
    plane = best_plane(embedding[shown], 0 * shown if labels is None else labels[shown])
    rows = shown, prepared.original[shown]
    marks = row_hashes(prepared.original), np.isnan(prepared.original).sum(1, dtype=np.int16)
    return Training(prepared.scaling, *rows, embedding, plane, prepared.notes, *marks)


def training_with_density(prepared: Prepared, answer: Answer, held_out: np.ndarray) -> Training:
    """The record for the result of `answer_rows` on all the user's rows.

    `held_out` gives the log densities of the first rows of the standardised table, each under a
    fit without it. Any others are taken to have too little say in the fit for that to matter.
    """
    jacobian = prepared.scaling.log_jacobian(prepared.table[: len(held_out)])
    return training_with_scores(prepared, answer, held_out + jacobian)


def training_with_scores(prepared: Prepared, answer: Answer, held_out: np.ndarray) -> Training:
    """`training_with_density`, for held-out densities that are in the user's units already."""
    log_density = answer.log_density()
    covered = (prepared.places >= 0) & (prepared.places < len(held_out))
    left_out = log_density.copy()
    left_out[covered] = held_out[prepared.places[covered]]
    training = training_of(prepared, answer.latent, answer.probabilities.argmax(1))
    return training._replace(log_density=log_density, held_out=left_out)


def in_pieces(
    task: Callable[[np.ndarray], Result], table: np.ndarray, workers: Workers, most: int = CHUNK
) -> Result:
    """Share the user's rows among the workers, and join the arrays returned."""
    size = min(most, max(64, -(-len(table) // 2)))
    chunks = (table[at : at + size] for at in range(0, len(table), size))
    return jax.tree.map(lambda *parts: np.concatenate(parts), *workers.map(task, chunks))


def in_chunks(
    task: Callable[[np.ndarray], Result],
    units: Scaling,
    table: np.ndarray,
    workers: Workers,
    most: int = CHUNK,
) -> Result:
    """`in_pieces`, for a task that takes standardised rows."""
    return in_pieces(partial(_standardised, task, units), table, workers, most)


def _standardised(task: Callable[[np.ndarray], Result], units: Scaling, rows: np.ndarray) -> Result:
    return task(units.apply(rows))


def answer_rows(model: Generative, units: Scaling, table: np.ndarray, workers: Workers) -> Answer:
    """What `model` says of the user's rows, with densities in the user's units."""
    return in_chunks(partial(_answer, model, units), units, table, workers)


def in_users_units(answer: Answer, units: Scaling, rows: np.ndarray) -> Answer:
    """The `answer` for standardised `rows`, with the Jacobian in its densities."""
    return answer._replace(log_densities=answer.log_densities + units.log_jacobian(rows)[:, None])


def _answer(model: Generative, units: Scaling, rows: np.ndarray) -> Answer:
    return in_users_units(model.answer(rows), units, rows)
