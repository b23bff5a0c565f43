"""Expectation–maximisation for any latent prior and any noise."""

from collections.abc import Iterable, Iterator
from functools import partial, reduce
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np

from wmm.inference.gtm import newton
from wmm.inference.runtime.workers import Workers
from wmm.models.gtm.latent import Beliefs, Independent, Prior, Rows
from wmm.models.gtm.maps import Map
from wmm.models.gtm.sheet import Sheet

CHUNK = 512  # rows whose responsibilities are held at once, few enough to stay in a cache
ORDERED_CHUNK = 2048  # a chain needs many pieces side by side
TASK = 4096  # rows that a worker takes
TASKS = 16  # whose statistics are held at once
SAMPLE = 16_384  # rows that a longer table is fitted to first
PASSES = 5  # over the whole of a longer table
PATIENCE = 10  # iterations whose mean gain is judged, since a sheet may pause before it unfolds
FITTING_TIME = 0.85  # the share of the time budget; the rest is for scoring rows

Sums = TypeVar("Sums")


class Model(NamedTuple):
    """Maps over one sheet, and a prior over all their nodes."""

    sheet: Sheet
    maps: tuple[Map, ...]
    prior: Prior

    def believe(self, rows: Rows) -> Beliefs:
        """The posterior over the nodes."""
        logs = [one.log_likelihood(rows.table) for one in self.maps]
        return self.prior.believe(np.hstack(logs) if len(logs) > 1 else logs[0], rows)

    def log_prior(self) -> float:
        """The penalty in the objective."""
        return self.prior.log_prior() + sum(one.log_prior() for one in self.maps)

    def parameter_count(self) -> int:
        """How many numbers are free in the maps. It falls when something is pruned."""
        return sum(one.parameter_count() for one in self.maps)

    def noise_ratio(self, other: "Model") -> float:
        """The geometric mean ratio of a row's `Map.variances`, over those that both models have."""
        ours, theirs = (
            model.prior.proportions @ np.log([one.variances() for one in model.maps])
            for model in (self, other)
        )
        shared = ~np.isnan(ours - theirs)
        return float(np.exp((ours - theirs)[shared].sum() / max(shared.sum(), 1)))

    def widened(self, factor: float) -> "Model":
        """The model with every map `Map.widened`."""
        return self._replace(maps=tuple(one.widened(factor) for one in self.maps))


class Tally(NamedTuple):
    """The result of an E step."""

    log_likelihood: float
    prior: np.ndarray
    maps: list[list[Any]]


class Effort(NamedTuple):
    """When to stop."""

    iterations: int
    tolerance: float  # on the objective's gain for each row


class History(NamedTuple):
    """How a run went."""

    objective: np.ndarray  # (steps,): log likelihood plus log prior, for each row
    pruned: np.ndarray  # (steps,): whether a map, or a side of a column, had just been removed
    iterations: int  # with those on a sample of the rows, which are not in the arrays
    converged: bool


def fit(model: Model, rows: Rows, effort: Effort, workers: Workers) -> tuple[Model, History]:
    """`run`, but a long table's first rows do the slow work, and all rows a few last passes."""
    if len(rows.table) <= SAMPLE:
        return run(model, rows, effort, workers)
    model, first = run(model, sample_of(rows), effort, workers)
    passes = effort._replace(iterations=min(effort.iterations, PASSES))
    model, last = run(model, rows, passes, workers)
    return model, last._replace(
        iterations=first.iterations + last.iterations, converged=first.converged
    )


def sample_of(rows: Rows) -> Rows:
    """At most `SAMPLE` rows: the first, which are shuffled, or else stretches from all over."""
    if rows.starts is None or len(rows.table) <= SAMPLE:
        return rows.take(slice(SAMPLE))
    stretches = np.arange(len(rows.table)) // CHUNK
    return rows.take(np.isin(stretches, np.linspace(0, stretches[-1], SAMPLE // CHUNK).astype(int)))


def run(model: Model, rows: Rows, effort: Effort, workers: Workers) -> tuple[Model, History]:
    """Iterate until the objective settles. It never falls, unless something is pruned."""
    objective: list[float] = []
    cuts = [False]
    while True:
        tally, done = expect(model, rows, workers), len(objective)
        objective.append((tally.log_likelihood + model.log_prior()) / rows.weights.sum())
        converged = done >= PATIENCE and not any(cuts[-PATIENCE:])
        converged = converged and bool(
            np.ptp(objective[-PATIENCE - 1 :]) < PATIENCE * effort.tolerance
        )
        if converged or done >= effort.iterations or workers.spent() > FITTING_TIME:
            return model, History(np.array(objective), np.array(cuts), done, converged)
        workers.report("Fitting the map", FITTING_TIME * done / effort.iterations)
        before, model = model.parameter_count(), maximise(model, tally)
        cuts.append(model.parameter_count() < before)


def expect(model: Model, rows: Rows, workers: Workers) -> Tally:
    """The E step, in memory that does not grow with the rows.

    It stays in this process, since other workers would be sent the table at every iteration.
    """
    if len(rows.table) <= TASK:
        return _tally(model, rows)
    task = partial(_tally, model)
    return total(
        total(workers.map(task, chunks(many, TASK), locally=True))
        for many in chunks(rows, TASK * TASKS)
    )


def maximise(model: Model, tally: Tally) -> Model:
    """The M step."""
    pairs = zip(model.maps, tally.maps, strict=True)
    maps = tuple(improved(one, tallies, model.sheet) for one, tallies in pairs)
    return pruned(Model(model.sheet, maps, model.prior.improved(tally.prior)))


def improved(one: Map, tallies: list[Any], sheet: Sheet) -> Map:
    """The M step of one map."""
    waiting = iter(tallies)

    def step(part: Any) -> Any:
        if isinstance(part, newton.Discrete):
            return newton.ascend(part, next(waiting), sheet)
        return part and part.improved(next(waiting), sheet)

    return Map(*map(step, one))


def pruned(model: Model) -> Model:
    """The model without the maps whose probability is zero."""
    if not isinstance(model.prior, Independent):
        return model
    kept = np.flatnonzero(model.prior.proportions)
    left = model.prior.proportions[kept]
    prior = model.prior._replace(proportions=left / left.sum())
    return Model(model.sheet, tuple(model.maps[at] for at in kept), prior)


def chunks(rows: Rows, size: int = CHUNK) -> Iterator[Rows]:
    """The rows, a few at a time."""
    return (rows.take(slice(at, at + size)) for at in range(0, len(rows.table), size))


def _tally(model: Model, rows: Rows) -> Tally:
    def of(chunk: Rows) -> Tally:
        beliefs = model.believe(chunk)
        shares = beliefs.shares.reshape(len(chunk.table), len(model.maps), -1)
        tallies = [one.tally(chunk.table, shares[:, at]) for at, one in enumerate(model.maps)]
        return Tally(chunk.weights @ beliefs.log_densities, beliefs.tally, tallies)

    return total(map(of, chunks(rows, CHUNK if rows.starts is None else ORDERED_CHUNK)))


def total(tallies: Iterable[Sums]) -> Sums:
    """The sum of statistics of any one shape."""
    return reduce(partial(jax.tree.map, np.add), tallies)
