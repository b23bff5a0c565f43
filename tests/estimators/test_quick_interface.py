"""The quick method as scikit-learn expects it, and its clusters on awkward tables."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import wmm
from tests.tree.cases import blobs, fitted_blobs, fitted_mixed, mixed, quick

TABLE, TRUTH = blobs()
RNG = np.random.default_rng(0)


@parametrize_with_checks([wmm.WarpedMixture(method="quick", random_state=0)])
@pytest.mark.slow
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_training_rows_get_their_labels_again():
    frame, _, model = fitted_mixed()
    probabilities = np.asarray(model.predict_proba(frame))
    assert_allclose(probabilities.sum(1), 1)
    assert_array_equal(model.predict(frame), model.labels_)
    assert_array_equal(probabilities.argmax(1), model.labels_)


def test_a_mixed_row_gets_one_answer_alone_or_among_others():
    model, new = fitted_mixed()[2], mixed(30, seed=1)[0]
    new = new.mask(np.random.default_rng(0).random(new.shape) < 0.3)
    alone = pd.concat(model.annotate(new[at : at + 1]) for at in range(len(new)))
    pd.testing.assert_frame_equal(alone, model.annotate(new), rtol=0, atol=1e-8)


@pytest.mark.parametrize(("factor", "shift"), [(1e6, 0), (1e-6, 0), (1, 1e9)])
def test_units_move_the_density_by_their_jacobian(factor, shift):
    model = quick(TABLE * [factor, 1, 1] + [shift, 0, 0])
    assert adjusted_rand_score(TRUTH, model.labels_) == 1
    expected = fitted_blobs()[2].log_density_.mean() - np.log(factor)
    assert model.log_density_.mean() == pytest.approx(expected, abs=0.1)


AWKWARD = {
    "float32": TABLE.astype(np.float32),
    "coarse grid": TABLE.round().astype(int),
    "half repeats": np.vstack([TABLE, TABLE[[3] * len(TABLE)]]),
    "every row twice": np.vstack([TABLE, TABLE]),
    "mostly zero": np.column_stack([TABLE, RNG.exponential(size=190) * (RNG.random(190) < 0.2)]),
    "a total": np.column_stack([TABLE, TABLE.sum(1)]),
    "disconnected": TABLE + 1e3 * np.eye(3)[TRUTH],
    "more columns than rows": TABLE @ RNG.normal(size=(3, 300)) + RNG.normal(size=(190, 300)),
    "empty rows": np.vstack([TABLE, np.full((9, 3), np.nan)]),
}


@pytest.mark.parametrize("table", AWKWARD.values(), ids=AWKWARD)
def test_awkward_values_leave_the_clusters_as_they_are(table):
    model = quick(table)
    assert model.n_clusters_ == 3 and np.isfinite(model.log_density_).all()
    assert adjusted_rand_score(TRUTH, model.labels_[: len(TRUTH)]) > 0.98


@pytest.mark.parametrize("shape", [(300, 1), (300, 2), (200, 10)])
def test_one_blob_is_one_cluster(shape):
    assert quick(np.random.default_rng(0).normal(size=shape)).n_clusters_ == 1


@pytest.mark.parametrize("empty", ["", "NA", "NaN", "n/a", "?"])
def test_empty_cells_among_words_and_numbers_are_missing(empty):
    frame, truth = mixed()
    is_empty = (np.random.default_rng(0).random(frame.shape) < 0.1) & [False, True, True]
    model = quick(frame.astype(object).mask(is_empty, empty))
    assert_array_equal(model.log_density_, quick(frame.mask(is_empty)).log_density_)
    assert adjusted_rand_score(truth, model.labels_) == 1


def test_a_stray_word_beside_a_category_is_still_refused():
    frame = mixed()[0].astype(object)
    frame.loc[7, "length"] = "long"
    with pytest.raises(ValueError, match="Row 7 of column length is 'long'"):
        quick(frame)


@pytest.mark.parametrize(
    "asked",
    [
        {"warp": "gp"},
        {"latent_dim": 2},
        {"priors": wmm.Priors.paper()},
        {"join": False},
        {"search": False},
        {"n_chains": 4},
        {"n_warmup": 10},
        {"n_draws": 10},
    ],
    ids=lambda asked: next(iter(asked)),
)
def test_an_argument_for_the_sampler_is_refused(asked):
    with pytest.raises(ValueError, match=f"cannot honour {next(iter(asked))}="):
        quick(TABLE, **asked)


@pytest.mark.parametrize("asked", [{"n_clusters": 191}, {"n_clusters": 4, "max_clusters": 3}])
def test_an_impossible_level_is_refused(asked):
    with pytest.raises(ValueError, match="n_clusters"):
        quick(TABLE, **asked)


@pytest.mark.parametrize("method", ["summary", "to_arviz"])
def test_what_needs_chains_is_refused_and_no_r_hat_is_claimed(method):
    model = fitted_blobs()[2]
    assert np.isnan(model.diagnostics_.r_hat)
    with pytest.raises(ValueError, match="no chains"):
        getattr(model, method)()


def test_many_new_rows_take_little_more_memory_than_their_answers():
    model, new = fitted_blobs()[2], blobs([200_000])[0]
    tracemalloc.start()
    model.predict(new)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * new.nbytes


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_three_rows_are_one_cluster():
    assert quick(np.random.default_rng(0).normal(size=(3, 2))).n_clusters_ == 1


def test_equal_rows_are_never_parted():
    model = quick(np.repeat(np.random.default_rng(0).normal(size=(3, 2)), 50, 0))
    assert model.n_clusters_ == len(set(model.labels_)) <= 3


def test_missing_cells_leave_the_complete_rows_their_clusters():
    table, truth = blobs((200, 200, 200), 2, apart=8)
    missing = np.random.default_rng(0).random(table.shape) < 0.3
    model, whole = quick(np.where(missing, np.nan, table)), ~missing.any(1)
    assert adjusted_rand_score(truth[whole], model.labels_[whole]) > 0.95


def test_one_population_with_heavy_tails_is_not_clearly_several():
    model = quick(np.random.default_rng(0).standard_cauchy((400, 3)))
    assert model.n_clusters_ == 1 or not model.diagnostics_.clear


@pytest.mark.parametrize("shape", [(60, 200), (300, 50), (200, 200)])
def test_one_wide_blob_is_one_cluster(shape):
    assert quick(np.random.default_rng(0).normal(size=shape)).n_clusters_ == 1
