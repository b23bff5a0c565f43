"""One predictor for each cluster."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, normalize
from sklearn.utils.estimator_checks import parametrize_with_checks

import wmm
from tests.gtm.cases import QUICK
from tests.tree.cases import blobs, fitted_blobs, fitted_mixed, mixed

MIXTURE = wmm.WarpedMixture(method="quick", random_state=0)
SLOPES = np.array([[1.0, 0, 2], [-3, 1, 0], [0, -2, -1]])


def outcomes(table, truth):
    return (table * SLOPES[truth]).sum(1)


@parametrize_with_checks([wmm.LocalModels(MIXTURE, e) for e in (Ridge(), LogisticRegression())])
@pytest.mark.slow
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_each_cluster_gets_its_own_slopes():
    local = wmm.LocalModels(MIXTURE, LinearRegression()).fit(blobs()[0], outcomes(*blobs()))
    assert_allclose([own.coef_ for own in local.estimators_], SLOPES, atol=0.02)
    assert local.score(blobs(seed=1)[0], outcomes(*blobs(seed=1))) > 0.99
    assert not hasattr(MIXTURE, "fitted_") and not hasattr(local, "predict_proba")


def test_memberships_weigh_the_fits_and_blend_their_answers():
    table, truth, model = fitted_blobs()
    model, y, between = model.cut(5), outcomes(table, truth), blobs(apart=4)[0]

    def trimmed(shares):
        return normalize((shares - shares.max(1)[:, None] / 10).clip(0), "l1")

    weights = trimmed(model.probabilities_)
    each = np.column_stack([Ridge().fit(table, y, own).predict(between) for own in weights.T])
    expected = (trimmed(model.predict_proba(between)) * each).sum(1)
    assert_allclose(wmm.LocalModels(model, Ridge()).fit(table, y).predict(between), expected)


@pytest.mark.parametrize("estimator", [LogisticRegression(), RidgeClassifier()])
def test_clusters_may_lack_classes_or_have_only_one(estimator):
    def classes(table, truth):
        return np.array([["a", "c"], ["c", "b"], ["b", "b"]])[truth, 1 * (table[:, 2] > 0)]

    local = wmm.LocalModels(fitted_blobs()[2], estimator).fit(blobs()[0], classes(*blobs()))
    new = blobs(seed=1)
    assert list(local.classes_) == ["a", "b", "c"] and local.score(new[0], classes(*new)) > 0.9
    assert hasattr(local, "predict_proba") == hasattr(estimator, "predict_proba")


def test_a_cluster_with_no_outcomes_gets_the_predictor_of_all_rows():
    table, truth, model = fitted_blobs()
    given = table[truth < 2], outcomes(table, truth)[truth < 2]
    local = wmm.LocalModels(model, Ridge()).fit(*given)
    assert_allclose(local.estimators_[2].coef_, Ridge().fit(*given).coef_)


def test_a_pipeline_gets_its_clusters_rows_with_their_words():
    (frame, truth, model), (new, new_truth) = fitted_mixed(), mixed(seed=1)
    flags = OneHotEncoder(handle_unknown="ignore")
    columns = make_column_transformer((flags, ["tree"]), remainder="passthrough")
    local = wmm.LocalModels(model, make_pipeline(columns, LinearRegression()))
    local.fit(frame, frame.amount * (2 * truth - 1))
    # Only the few rows that are in doubt get a blend.
    assert np.isclose(local.predict(new), new.amount * (2 * new_truth - 1)).mean() > 0.9
    with pytest.raises(ValueError, match="feature names"):
        local.predict(new[new.columns[::-1]])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_hierarchy_gets_a_predictor_for_each_leaf():
    table, truth = blobs()
    local = wmm.LocalModels(wmm.HierarchicalGTM(**QUICK), Ridge())
    local.fit(table, outcomes(table, truth))
    assert len(local.estimators_) == local.model_.n_clusters_ > 1
    assert local.score(blobs(seed=1)[0], outcomes(*blobs(seed=1))) > 0.9


def test_a_later_fit_of_the_model_changes_nothing():
    table, truth, model = fitted_blobs()
    model = model.cut(3)
    local = wmm.LocalModels(model, Ridge()).fit(table, pd.Series(outcomes(table, truth)))
    before = local.predict(table)
    model.fit(-table)
    assert_array_equal(local.predict(table), before)


@pytest.mark.parametrize(
    ("model", "estimator", "cause"),
    [(wmm.PPCA(), Ridge(), "with clusters"), (MIXTURE, KMeans(), "regressor or classifier")],
)
def test_the_wrong_kind_of_part_is_refused(model, estimator, cause):
    with pytest.raises(TypeError, match=cause):
        wmm.LocalModels(model, estimator).fit(*blobs())
