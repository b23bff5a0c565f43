"""What all estimators with a normalised density share: scores, samples and filling in gaps."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_array, check_is_fitted

from wmm.estimators import checks
from wmm.estimators.base import Estimator, generator
from wmm.estimators.frames import indexed_like
from wmm.estimators.scaling import Scaling
from wmm.estimators.training import Training, answer_rows, in_pieces
from wmm.inference.protocols import Answer, Generative
from wmm.inference.runtime.workers import working
from wmm.memory import MAX_CELLS

COMPLETIONS = 512  # draws of a row from which its gaps are filled
COMPLETED_CELLS = 8192  # rows × columns in one task, each of which holds all those draws


class Imputation(NamedTuple):
    """A table with its gaps filled. An observed cell has its own value in all three."""

    values: np.ndarray  # (rows, columns): the expected value, given the row's other cells
    lower: np.ndarray
    upper: np.ndarray

    @classmethod
    def of(cls, drawn: np.ndarray, coverage: float) -> Self:
        """The means and central intervals of (rows, draws, columns) completions."""
        return cls(drawn.mean(1), *np.quantile(drawn, [0.5 - coverage / 2, 0.5 + coverage / 2], 1))


class Density(Estimator):
    """An estimator that generates rows. Missing cells are integrated out in every method."""

    @property
    @abstractmethod
    def _model(self) -> Generative: ...

    def _adopt(self, fitted: Any, training: Training) -> None:
        super()._adopt(fitted, training)
        self.log_density_ = np.asarray(training.log_density)

    @property
    def held_out_log_density_(self) -> np.ndarray:
        check_is_fitted(self)
        return np.asarray(self.training_.held_out)

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """The normalised log density of each row's observed cells, in the table's units."""
        return self._score_table(self._validated(X))

    def score(self, X: ArrayLike, y: object = None) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(X).mean())

    def annotate(self, X: ArrayLike | None = None) -> pd.DataFrame:
        """All that the model says of the rows of `X`, or else of the training rows, in one pass.

        The columns are ``log_density``, ``map_1`` and ``map_2``, and any that the model adds.
        """
        check_is_fitted(self)
        answer = self._training_answer() if X is None else self._answer(X)
        return indexed_like(self._annotations(answer), X)

    def _training_answer(self) -> Answer:
        return Answer(self.log_density_[:, None], np.ones((len(self.map_), 1)), self.embedding_)

    def _annotations(self, answer: Answer) -> pd.DataFrame:
        across, up = (answer.latent @ self.training_.plane).T
        return pd.DataFrame({"log_density": answer.log_density(), "map_1": across, "map_2": up})

    def inverse_transform(self, Z: ArrayLike) -> np.ndarray:
        """The expected row at each of the (n, latent) points: (n, columns).

        In a column on a log scale, or of any type but continuous, it is the median.
        """
        points = self._latent_points(Z)
        return self.training_.scaling.undo(self._model.unlocate(points))

    def sample(
        self,
        n_samples: int = 1,
        *,
        given: Mapping[Any, Any] | None = None,
        random_state: int | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """New (n_samples, columns) rows and their clusters, −1 for a row that opens a new one.

        Parameters
        ----------
        given
            Values that the rows must have, by column name or position.
        random_state
            The estimator's own, if not given.
        """
        check_is_fitted(self)
        checks.check_count("n_samples", n_samples)
        if n_samples > (most := MAX_CELLS // self.n_features_in_):
            raise ValueError(f"At most {most:,} rows can be sampled at once, not {n_samples:,}.")
        rng = generator(self.random_state if random_state is None else random_state)
        units = self.training_.scaling
        if given is None or not len(given):
            rows, labels = self._model.sample(n_samples, rng)
            return units.undo(rows), labels
        row = self._partial_row(given)
        drawn = units.undo(self._model.complete(units.apply(row), n_samples, rng)[0])
        drawn = units.coordinates.reconcile(row, drawn)
        return drawn, rng.multinomial(1, self._answer_table(drawn).probabilities).argmax(1)

    def impute(self, X: ArrayLike, *, coverage: float = 0.9) -> Imputation:
        """Fill the missing cells of `X`, with central intervals of probability `coverage`.

        Categories have no order, so such a gap gets its likeliest one, and NaN for an interval.
        """
        checks.check_share("coverage", coverage)
        table = self._validated(X)
        filled = np.stack([table] * 3)
        for rows, found in self._imputations(table, coverage):
            filled[:, rows] = np.where(np.isnan(table[rows]), found, table[rows])
        return Imputation(*filled)

    def _imputations(
        self, table: np.ndarray, coverage: float
    ) -> Iterator[tuple[np.ndarray, Imputation]]:
        """The positions of rows that have gaps, in any batches, and the summary of their draws."""
        units = self.training_.scaling
        if len(wanting := np.flatnonzero(np.isnan(table).any(1))):
            task = partial(_impute, self._model, units, self._summary(coverage))
            with working() as workers:
                found = in_pieces(task, table[wanting], workers, completed_together(table))
            yield wanting, found

    def _summary(self, coverage: float) -> Callable[[np.ndarray], Imputation]:
        """What sums up (rows, draws, columns) completions."""
        return partial(Imputation.of, coverage=coverage)

    def _answer(self, X: ArrayLike) -> Answer:
        return self._answer_table(self._validated(X))

    def _score_table(self, table: np.ndarray) -> np.ndarray:
        return self._answer_table(table).log_density()

    def _answer_table(self, table: np.ndarray) -> Answer:
        with working() as workers:
            return answer_rows(self._model, self.training_.scaling, table, workers)

    def _latent_points(self, Z: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        points = check_array(Z, dtype=np.float64)
        if points.shape[1] != self.latent_dim_:
            raise ValueError(
                f"Z has {points.shape[1]} columns, but the latent space has {self.latent_dim_}."
            )
        return points

    def _partial_row(self, given: Mapping[str | int, float]) -> np.ndarray:
        names, row = self.column_names(), np.full((1, self.n_features_in_), np.nan)
        for column, value in given.items():
            at = checks.position("given", column, names)
            if not (isinstance(value, Real | np.bool_) and np.isfinite(float(value))):
                raise ValueError(f"The value given for {column!r} must be a number, not {value!r}.")
            row[0, at] = value
        if (broken := self.training_.scaling.breaches(row)).any():
            raise ValueError(
                f"Column {names[broken.argmax()]} cannot have the value given: it is outside the "
                "column's type, or the column is constant, or follows from others."
            )
        if (totals := self.training_.scaling.coordinates.totals) is not None:
            for at, weights in zip(totals.columns, totals.weights, strict=True):
                if not np.isnan(row[0, at]) and np.isnan(row[0, weights != 0]).sum() > 1:
                    raise ValueError(f"Column {names[at]} follows from others: give those instead.")
        return row


def completed_together(table: np.ndarray) -> int:
    """How many of the table's rows may hold all their draws at once."""
    return max(1, COMPLETED_CELLS // table.shape[1])


def _impute(
    model: Generative, units: Scaling, summary: Callable[[np.ndarray], Imputation], rows: np.ndarray
) -> Imputation:
    """Sum up the draws of the user's `rows` in values that their columns can have."""
    drawn = model.complete(units.apply(rows), COMPLETIONS, np.random.default_rng(0))
    coordinates, angles = units.coordinates, units.coordinates.angles
    drawn = coordinates.reconcile(rows[:, None], units.undo(drawn))
    found = np.stack(summary(drawn if angles is None else angles.centred(drawn)))
    if units.supports.discrete:
        cells = units.supports.nearest(found[..., units.kept])
        found = np.where(units.scale == 0, found, units.with_copies(cells))
    values, lower, upper = found if angles is None else angles.show(found)
    return Imputation(coordinates.reconcile(rows, values), lower, upper)
