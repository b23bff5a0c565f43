"""GTM through time."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from wmm.estimators.gtm import design
from wmm.estimators.gtm.base import Core, GridDensity
from wmm.estimators.gtm.design import Sizes
from wmm.estimators.preparation import Prepared, prepare_in_order, wild_rows
from wmm.estimators.scaling import Scaling
from wmm.estimators.training import Training, in_users_units
from wmm.inference.gtm import held_out, timeline
from wmm.inference.protocols import Answer
from wmm.inference.runtime.workers import Workers
from wmm.models.gtm.latent import Rows
from wmm.models.gtm.markov import Chain


class Fitted(NamedTuple):
    """What a fit of sequences learns."""

    core: Core
    chain: Chain
    lengths: np.ndarray


class TemporalGTM(GridDensity):
    """A `GTM` whose rows are in time order, and move over the grid as a hidden Markov chain.

    It has the parameters and attributes of `GTM`. A table is one sequence, unless `lengths` gives
    the number of rows in each of several that follow one another. Densities are those of each row
    given the rows before it. Places and responsibilities are given the whole sequence.

    Attributes
    ----------
    transitions_ : (grid points, grid points)
        The probability of a step from each point to each.
    lengths_ : (sequences,)
        Those of the training table.
    """

    in_order = True
    _sizes = Sizes(rows_a_bump=30, basis=8, fineness=2, grid=40)

    def fit(self, X: ArrayLike, y: object = None, *, lengths: ArrayLike | None = None) -> Self:
        """Fit the sequences in `X`, where a row of NaN is a step unseen; `y` is ignored."""
        return self._fit(X, lengths=lengths)

    def fit_transform(
        self, X: ArrayLike, y: object = None, *, lengths: ArrayLike | None = None
    ) -> np.ndarray:
        """`fit`, and then `embedding_`."""
        return self.fit(X, lengths=lengths).embedding_.copy()

    def _prepare(self, table: np.ndarray, rng: np.random.Generator) -> Prepared:
        standard = prepare_in_order(table, self.column_names(), True)
        return design.in_own_units(standard, self._coding, self.scale)

    def _learn(
        self,
        prepared: Prepared,
        workers: Workers,
        rng: np.random.Generator,
        lengths: ArrayLike | None = None,
    ) -> tuple[Fitted, Training]:
        starts = _starts(len(prepared.table), lengths)
        rows = Rows(prepared.table, np.ones(len(starts)), starts)
        model, history, blank = self._first_fit(prepared, rows, workers)
        model, history = held_out.finished(model, history, blank, rows, self._effort(), workers)
        line = timeline.timeline_of(model)
        answer = _answer(line, prepared.scaling, prepared.original, starts)
        sizes = np.diff(np.flatnonzero(starts), append=len(starts))
        fitted = Fitted(self._core(model.sheet, model.maps, blank, history), line.chain, sizes)
        return fitted, self._training(prepared, answer, model, rows, workers)

    def _kept_rows(self) -> Rows:
        table = self.training_.shown_table
        calm = self.training_.scaling.apply(np.where(wild_rows(table)[:, None], np.nan, table))
        return Rows(calm, np.ones(len(calm)), _starts(len(calm), self.lengths_))

    @property
    def _model(self) -> timeline.Timeline:
        return timeline.Timeline(self._sheet, self._maps[0], self.fitted_.chain)

    def _adopt(self, fitted: Fitted, training: Training) -> None:
        super()._adopt(fitted, training)
        self.transitions_, self.lengths_ = fitted.chain.transitions, fitted.lengths

    def describe(self) -> dict[str, Any]:
        """A few plain values that sum up the fit."""
        return super().describe() | {"sequences": len(self.lengths_)}

    def score_samples(self, X: ArrayLike, *, lengths: ArrayLike | None = None) -> np.ndarray:
        """log p(a row's seen cells | the rows before it), in the table's units."""
        table = self._validated(X)
        return self._score_table(table, _starts(len(table), lengths))

    def score(self, X: ArrayLike, y: object = None, *, lengths: ArrayLike | None = None) -> float:
        """The mean of `score_samples`, which is the log likelihood for each row."""
        return float(self.score_samples(X, lengths=lengths).mean())

    def transform(self, X: ArrayLike, *, lengths: ArrayLike | None = None) -> np.ndarray:
        """Each row's mean latent point, given its whole sequence: (rows, 2)."""
        rows, starts = self._sequences(X, lengths)
        return self._model.locate(rows, starts)

    def filter(self, X: ArrayLike, *, lengths: ArrayLike | None = None) -> np.ndarray:
        """P(grid point | the row and those before it): (rows, grid points)."""
        rows, starts = self._sequences(X, lengths)
        steps = self._model.filtering(rows, starts)
        return self._gathered(((step.at, step.filtered[:, 0]) for step in steps), len(rows))

    def smooth(self, X: ArrayLike, *, lengths: ArrayLike | None = None) -> np.ndarray:
        """P(grid point | the whole sequence): (rows, grid points)."""
        rows, starts = self._sequences(X, lengths)
        return self._gathered(self._model.posteriors(rows, starts), len(rows))

    def likeliest_path(self, X: ArrayLike, *, lengths: ArrayLike | None = None) -> np.ndarray:
        """The grid points that are likeliest together: (rows, 2)."""
        rows, starts = self._sequences(X, lengths)
        self._check_room(len(rows))
        return self.grid_[self._model.likeliest_path(rows, starts)]

    def predict_next(self, X: ArrayLike, *, lengths: ArrayLike | None = None) -> np.ndarray:
        """For each row, the expected next one, given it and those before it: (rows, columns)."""
        rows, starts = self._sequences(X, lengths)
        expected = [
            self._maps[0].expected(self._sheet.features, step.filtered[:, 0] @ self.transitions_)
            for step in self._model.filtering(rows, starts)
        ]
        return self.training_.scaling.undo(np.vstack(expected))

    def _score_table(self, table: np.ndarray, starts: np.ndarray | None = None) -> np.ndarray:
        # One pass forward; placing the rows as well would take three more.
        rows = self.training_.scaling.apply(table)
        return self._model.log_densities(rows, starts) + self.training_.scaling.log_jacobian(rows)

    def _answer_table(self, table: np.ndarray) -> Answer:
        return _answer(self._model, self.training_.scaling, table, None)

    def _placer(self, node: int) -> timeline.Timeline:
        return self._model._replace(map=self._map(node))

    def _sequences(self, X: ArrayLike, lengths: ArrayLike | None) -> tuple[np.ndarray, np.ndarray]:
        rows = self._standard(X)
        return rows, _starts(len(rows), lengths)


def _answer(
    line: timeline.Timeline, units: Scaling, table: np.ndarray, starts: np.ndarray | None
) -> Answer:
    rows = units.apply(table)
    return in_users_units(line.answer(rows, starts), units, rows)


def _starts(rows: int, lengths: ArrayLike | None) -> np.ndarray:
    """Which rows begin a sequence."""
    sizes = np.asarray([rows] if lengths is None else lengths)
    if sizes.ndim != 1 or sizes.dtype.kind not in "iu" or (sizes < 1).any():
        raise ValueError("lengths must be a list of positive whole numbers.")
    if sizes.sum() != rows:
        raise ValueError(f"lengths add up to {sizes.sum():,}, but there are {rows:,} rows.")
    return np.isin(np.arange(rows), sizes.cumsum() - sizes)
