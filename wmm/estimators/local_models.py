"""One predictor for each cluster, blended by the rows' memberships."""

import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier, is_regressor
from sklearn.dummy import DummyClassifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    has_fit_parameter,
    validate_data,
)

from wmm.estimators.clustering import Clustering
from wmm.estimators.frames import as_pandas

# This share of a row's highest membership is taken off all of them. However small its weight, a far
# row has leverage in a fit, and a far cluster's predictor can say anything.
TRIM = 0.1


class LocalModels(MetaEstimatorMixin, BaseEstimator):
    """A regressor or classifier for each cluster: p(y | x) = Σ P(cluster | x) p(y | x, cluster).

    The clusters come from the table alone, and never from the outcome. Memberships under a tenth
    of a row's highest count as none.

    Parameters
    ----------
    model
        Any of wmm's estimators that has clusters. A fitted one is used as it is.
    estimator
        A scikit-learn regressor or classifier. If its ``fit`` takes ``sample_weight``, each copy
        gets the rows' memberships as weights; otherwise it gets the rows that its cluster labels.

    Attributes
    ----------
    model_
        The fitted model.
    estimators_
        The fitted predictor of each cluster. Where a cluster's rows are all of one class, it is a
        ``DummyClassifier``. Where a cluster has under two rows, it is fitted to the whole table.
    classes_
        A classifier's classes.
    """

    def __init__(self, model: Clustering, estimator: Any) -> None:
        self.model = model
        self.estimator = estimator

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit each cluster's predictor of `y`, after fitting a copy of the model if need be."""
        if not isinstance(self.model, Clustering):
            raise TypeError(f"model must be a wmm estimator with clusters, not {self.model!r}.")
        if not (is_classifier(self) or is_regressor(self)):
            raise TypeError(f"estimator must be a regressor or classifier, not {self.estimator!r}.")
        outcomes = validate_data(self, y=y, y_numeric=is_regressor(self))
        table = self._table(X, reset=True)
        check_consistent_length(table, outcomes)
        if is_classifier(self):
            check_classification_targets(outcomes)
            self.classes_ = np.unique(outcomes)
        # A later fit of the model must not part it from these predictors.
        is_fitted = hasattr(self.model, "fitted_")
        self.model_ = copy.copy(self.model) if is_fitted else clone(self.model).fit(table)
        memberships = self._memberships(table)
        if not has_fit_parameter(self.estimator, "sample_weight"):
            memberships = np.eye(memberships.shape[1])[memberships.argmax(1)]
        self.estimators_ = [self._fit_one(table, outcomes, weights) for weights in memberships.T]
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Each row's expected outcome, or its likeliest class: (rows,)."""
        blend = self._blend(X)
        return self.classes_[blend.argmax(1)] if is_classifier(self) else blend[:, 0]

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Each row's probability of each of ``classes_``: (rows, classes)."""
        return self._blend(X)

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """A classifier's accuracy, or a regressor's R²."""
        return float((accuracy_score if is_classifier(self) else r2_score)(y, self.predict(X)))

    def _table(self, X: ArrayLike, reset: bool) -> Any:
        """A DataFrame keeps its words, which the model and the estimator each read their way."""
        X = as_pandas(X)
        is_frame = isinstance(X, pd.DataFrame)
        return validate_data(
            self, X, reset=reset, skip_check_array=is_frame, ensure_all_finite=False
        )

    def _memberships(self, table: Any) -> np.ndarray:
        found = np.asarray(self.model_.predict_proba(table))
        trimmed = np.maximum(found - TRIM * found.max(1, keepdims=True), 0)
        return trimmed / trimmed.sum(1, keepdims=True)

    def _fit_one(self, table: Any, outcomes: np.ndarray, weights: np.ndarray) -> Any:
        if np.count_nonzero(weights) < 2:
            weights = np.ones(len(weights))
        rows = weights > 0
        is_pure = is_classifier(self) and len(np.unique(outcomes[rows])) == 1
        local = DummyClassifier() if is_pure else clone(self.estimator)
        given = (
            {"sample_weight": weights[rows]} if has_fit_parameter(local, "sample_weight") else {}
        )
        return local.fit(table[rows], outcomes[rows], **given)

    def _blend(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self, "estimators_")
        table = self._table(X, reset=False)
        memberships = self._memberships(table)
        pairs = zip(memberships.T, self.estimators_, strict=True)
        return np.asarray(sum(own[:, None] * self._answer(local, table) for own, local in pairs))

    def _answer(self, local: Any, table: Any) -> np.ndarray:
        """One predictor's outcomes as a column, or its probabilities or votes for every class."""
        if not is_classifier(self):
            return local.predict(table)[:, None]
        if not hasattr(local, "predict_proba"):
            return local.predict(table)[:, None] == self.classes_
        return local.predict_proba(table) @ (local.classes_[:, None] == self.classes_)

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.estimator_type, tags.target_tags.required = inner.estimator_type, True
        tags.regressor_tags = copy.copy(inner.regressor_tags)
        tags.classifier_tags = copy.copy(inner.classifier_tags)
        if tags.classifier_tags is not None:
            tags.classifier_tags.multi_label = False
        tags.input_tags.allow_nan = inner.input_tags.allow_nan
        return tags
