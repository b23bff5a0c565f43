"""Which new rows do not belong, under any fitted density."""

import copy
import math
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OutlierMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from wmm.estimators import checks
from wmm.estimators.density import Density
from wmm.estimators.frames import indexed_like
from wmm.estimators.preparation import row_hashes
from wmm.inference.predictive.tails import Tail
from wmm.pipelines import last_step, model_input, named_model

COMPLETED_TOGETHER = 32  # reference rows whose gaps are drawn in one call
TYPICAL_ROWS = 128  # sampled to show how surprising a column usually is
MOST_BLAMED_COLUMNS = 64  # beyond which `annotate` names only broken constants and copies
MOST_NAMED, LEAST_SHARE = 3, 0.5  # the columns named have this share of the worst one's blame
IMPOSSIBLE = 1e-9  # the p-value of a row that breaks a constant or copied column


class NoveltyDetector(OutlierMixin, BaseEstimator):
    """Flags rows whose density is lower than all but a small share of ordinary rows'.

    The reference is the training rows' densities, each as if it had been left out of the fit.

    Parameters
    ----------
    model
        Any of wmm's estimators that has a density, or a `Pipeline` that ends in one. A fitted one
        is used as it is, and then `fit` need not be called.
    false_alarm_rate
        The share of fresh rows from the training distribution that are to be flagged.

    Attributes
    ----------
    model_
        The fitted model, or a pipeline's last step, whose columns are the ones that are blamed.
    offset_
        The log density below which a row is novel.
    """

    def __init__(self, model: Density | Pipeline, false_alarm_rate: float = 0.01) -> None:
        self.model = model
        self.false_alarm_rate = false_alarm_rate

    def fit(self, X: ArrayLike | None = None, y: object = None) -> Self:
        """Calibrate on the ordinary rows `X`, or else on the model's training rows.

        A model that is not yet fitted is copied, and the copy is fitted to `X`.
        """
        checks.check_share("false_alarm_rate", self.false_alarm_rate)
        if not isinstance(last := last_step(self.model), Density):
            raise TypeError(f"model must be a wmm estimator with a density, not {last!r}.")
        fitted = self.model
        if X is not None and not hasattr(last, "fitted_"):
            fitted, X = clone(self.model).fit(X), None
        else:
            check_is_fitted(last)
            # A GTM works these out when first asked. Asked itself, it keeps them and saves them.
            _ = last.held_out_log_density_
        # A later fit of the model must not part it from this calibration.
        self.model_ = copy.copy(named_model(fitted))
        self._steps = copy.deepcopy(fitted, {id(last_step(fitted)): self.model_})
        training, self._entropies = self.model_.training_, dict[int, float]()
        own = pd.Series(self.model_.held_out_log_density_, training.hashes)
        self._held_out = own[~own.index.duplicated()]
        table = training.shown_table if X is None else self._table(X)
        held_out = own.to_numpy()[training.shown_rows]
        scores = self._levelled(held_out, table) if X is None else self._unseen(table)
        reference = self._completed(scores, table)
        checks.check_size(len(reference), 1)
        self.tail_ = Tail.of(reference)
        self.offset_ = self.tail_.score_at(self.false_alarm_rate)
        for name in "n_features_in_", "feature_names_in_":
            if hasattr(fitted, name):
                setattr(self, name, getattr(fitted, name))
        return self

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Each row's log density, as if its gaps held ordinary values and it were not fitted."""
        table = self._ready()._table(X)
        return self._judged(table, self._unseen(table))

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """`score_samples` less `offset_`, and so negative for a novel row."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> np.ndarray:
        """−1 for a novel row, and 1 for an ordinary one."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def p_values(self, X: ArrayLike) -> np.ndarray:
        """The share of ordinary rows that are stranger than each row."""
        return self._ready().tail_.p_values(self.score_samples(X))

    def extreme_threshold(self, n_rows: int) -> float:
        """The log density that the lowest of `n_rows` ordinary rows falls below, at that rate."""
        checks.check_count("n_rows", n_rows)
        each = -math.expm1(math.log1p(-self.false_alarm_rate) / n_rows)
        return self._ready().tail_.score_at(each)

    def blame(self, X: ArrayLike) -> pd.DataFrame:
        """How many nats more surprising than usual each cell is, given the rest of its row.

        This scores the rows once for each column. A missing cell gets NaN.
        """
        return indexed_like(self._blame(self._ready()._table(X)), X)

    def annotate(self, X: ArrayLike, log_density: ArrayLike | None = None) -> pd.DataFrame:
        """Each row's ``p_value``, whether it is ``novel``, and if so the columns ``to_blame``.

        `log_density` is the model's ``score_samples(X)``, if that is at hand. If it is a Series,
        the result takes its index, and so joins the table that it came from.
        """
        table = self._ready()._table(X)
        scores = self._judged(table, self._unseen(table, log_density))
        novel, names = scores < self.offset_, np.full(len(table), "", dtype=object)
        if novel.any():
            asked, scored = novel | self.model_.in_order, table.shape[1] <= MOST_BLAMED_COLUMNS
            blame = self._blame(table[asked], scored)[novel[asked]]
            names[novel] = [_worst(row) for _, row in blame.iterrows()]
            # Cells can vouch for each other, above all in a row that the fit has bent to reach.
            if scored and (unexplained := novel & (names == "")).any():
                names[unexplained] = self._most_extreme(table[unexplained])
        columns = {"p_value": self.tail_.p_values(scores), "novel": novel, "to_blame": names}
        named = log_density if isinstance(log_density, pd.Series) else X
        return indexed_like(pd.DataFrame(columns), named)

    def _ready(self) -> Self:
        return self if hasattr(self, "tail_") else self.fit()

    def _table(self, X: ArrayLike) -> np.ndarray:
        """The rows as the model reads them, after any earlier steps of its pipeline."""
        return self.model_.encode(model_input(self._steps, self.model_, X))

    def _unseen(self, table: np.ndarray, log_density: ArrayLike | None = None) -> np.ndarray:
        """The log densities of the rows' seen cells, held out for those that were fitted."""
        if log_density is None:
            log_density = self.model_._score_table(table)
        scores, hashes = np.asarray(log_density), row_hashes(table)
        if np.array_equal(hashes, self.model_.training_.hashes):
            scores = self.model_.held_out_log_density_
        elif not self.model_.in_order:
            places = self._held_out.index.get_indexer(hashes)
            scores = np.where(places < 0, scores, self._held_out.to_numpy()[places])
        return self._levelled(scores, table)

    def _levelled(self, scores: np.ndarray, table: np.ndarray) -> np.ndarray:
        """Without the height of any spike, or a zero in one column would excuse all the others."""
        return scores - self.model_.training_.scaling.log_height(table)

    def _completed(self, scores: np.ndarray, table: np.ndarray) -> np.ndarray:
        """The rows' scores with their gaps drawn, which vary as those of whole rows do."""
        units, rng = self.model_.training_.scaling, np.random.default_rng(0)
        rows = units.apply(table)
        if not len(wanting := np.flatnonzero(np.isnan(rows).any(1))):
            return scores
        for some in np.split(wanting, range(COMPLETED_TOGETHER, len(wanting), COMPLETED_TOGETHER)):
            # The rows share their random numbers, so each takes another draw.
            own = np.arange(len(some))
            rows[some] = self.model_._model.complete(rows[some], len(some), rng)[own, own]
        whole = np.where(np.isnan(table), units.undo(rows), table)
        return scores + self._log_density(whole) - self._log_density(table)

    def _as_if_whole(self, scores: np.ndarray, table: np.ndarray) -> np.ndarray:
        """Charge each gap its usual surprise, or a change of units would change the p-value."""
        gaps = np.isnan(self.model_.training_.scaling.apply(table))
        for column in np.flatnonzero(gaps.any(0)).tolist():
            scores = scores - gaps[:, column] * self._entropy(column)
        return scores

    def _judged(self, table: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """The scores as if whole, lowered where a row breaks a column that has no density."""
        scores = self._as_if_whole(scores, table)
        broken = self.model_.training_.scaling.breaches(table).any(1)
        return np.minimum(scores, np.where(broken, self.tail_.score_at(IMPOSSIBLE), np.inf))

    def _blame(self, table: np.ndarray, scored: bool = True) -> pd.DataFrame:
        blame, units = np.zeros(table.shape), self.model_.training_.scaling
        if scored:
            whole = self._log_density(table)
            for column, place in enumerate(units.kept):
                blame[:, place] = self._log_density(table, column) - whole - self._entropy(column)
        blame[units.breaches(table)], blame[np.isnan(table)] = np.inf, np.nan
        return pd.DataFrame(blame, columns=self.model_.column_names())

    def _most_extreme(self, table: np.ndarray) -> np.ndarray:
        """For each row, the column in which it is the most deviations from the training mean."""
        training = self.model_.training_
        rows, known = (training.scaling.apply(each) for each in (table, training.shown_table))
        distances = ((pd.DataFrame(rows) - np.nanmean(known, 0)) / np.nanstd(known, 0)).abs()
        furthest = distances.fillna(-1).to_numpy().argmax(1)
        return np.array(self.model_.column_names())[training.scaling.kept[furthest]]

    def _entropy(self, column: int) -> float:
        """The mean surprise of a fitted column, given all the others."""
        if column not in self._entropies:
            drawn = self.model_._model.sample(TYPICAL_ROWS, np.random.default_rng(0))[0]
            rows = self.model_.training_.scaling.undo(drawn)
            surprises = self._log_density(rows, column) - self._log_density(rows)
            self._entropies[column] = surprises.mean()
        return self._entropies[column]

    def _log_density(self, table: np.ndarray, without: int | None = None) -> np.ndarray:
        """That of the rows, or of what is left of them `without` one fitted column."""
        units = self.model_.training_.scaling
        if without is not None:
            table = np.where((units.source == without) & (units.scale != 0), np.nan, table)
        return self._levelled(self.model_._score_table(table), table)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _worst(blame: pd.Series) -> str:
    named = blame[(blame > 0) & (blame >= LEAST_SHARE * blame.max())].nlargest(MOST_NAMED)
    return ", ".join(named.index)
