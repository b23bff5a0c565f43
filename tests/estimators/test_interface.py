"""The estimator as scikit-learn expects it, and on awkward tables."""

import itertools
import os
import signal
import weakref

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import wmm
from tests.fits import LEAST_EFFORT, quietly
from wmm.inference.mcmc import mass_matrix
from wmm.inference.runtime import compilation
from wmm.inference.runtime.workers import Workers

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
    pytest.mark.xdist_group("plain"),
]

TABLE, TRUTH = make_blobs([60, 40, 25], centers=[[0, 0], [9, 1], [3, 9]], random_state=0)


def plain(table, **settings):
    return quietly(table, **{"warp": "none", "n_warmup": 30, "n_draws": 20} | settings)


@parametrize_with_checks([wmm.WarpedMixture(warp="none", **LEAST_EFFORT)])
@pytest.mark.slow
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_it_works_in_a_pipeline_and_in_cross_validation():
    pipeline = make_pipeline(StandardScaler(), wmm.WarpedMixture(warp="none", **LEAST_EFFORT))
    assert adjusted_rand_score(TRUTH, pipeline.fit_predict(TABLE)) == 1
    scores = cross_val_score(pipeline[-1], TABLE, cv=2)
    # The true density's mean is −log(2πe) less the labels' entropy.
    assert scores.mean() == pytest.approx(-2.84 - 1.04, abs=0.3)


@pytest.mark.parametrize(("factor", "shift"), [(1e6, 0), (1e-6, 0), (1, 1e9)])
def test_units_move_the_density_by_their_jacobian(factor, shift):
    model = plain(TABLE * [factor, 1] + [shift, 0])
    assert adjusted_rand_score(TRUTH, model.labels_) == 1
    expected = plain(TABLE).log_density_.mean() - np.log(factor)
    assert model.log_density_.mean() == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(
    "table",
    [TABLE.astype(np.float32), TABLE.round().astype(int), np.vstack([TABLE, TABLE[[3] * 125]])],
    ids=["float32", "coarse grid", "half repeats"],
)
def test_ties_make_no_clusters(table):
    model = plain(table)
    assert model.n_clusters_ == 3
    assert adjusted_rand_score(TRUTH, model.labels_[: len(TRUTH)]) == 1
    assert model.log_density_.max() < 0


def test_one_rounded_column_keeps_its_frequencies():
    heights = np.random.default_rng(0).normal(170, 7, (125, 1)).round()
    model = plain(heights)
    assert not model.notes_
    expected = norm.logpdf([170, 184], heights.mean(), heights.std())
    np.testing.assert_allclose(model.score_samples([[170], [184]]), expected, atol=0.1)


def test_a_wild_row_changes_nothing_else():
    model = plain(np.vstack([TABLE, [1e4, -1e4]]))
    assert "1 row(s) lie very far" in model.notes_[0]
    assert adjusted_rand_score(TRUTH, model.labels_[:-1]) == 1
    assert model.log_density_[:-1].mean() == pytest.approx(plain(TABLE).score(TABLE), abs=0.02)
    assert model.log_density_[-1] < -30


def test_unscaled_values_may_be_large():
    priors = wmm.Priors(spread=wmm.LogNormal(1e14, 1.0))
    assert adjusted_rand_score(TRUTH, plain(TABLE * 1e7, scale=False, priors=priors).labels_) == 1


def test_redundant_columns_are_named_and_put_back():
    frame = pd.DataFrame({"a": TABLE[:, 0], "fixed": 0.1, "b": TABLE[:, 1]})
    frame["mirror"] = 32 - 1.8 * frame.a
    model = plain(frame)
    assert [note.split()[1] for note in model.notes_] == ["fixed", "mirror"]
    rows = model.sample(5)[0]
    np.testing.assert_allclose(rows[:, 1], 0.1)
    np.testing.assert_allclose(rows[:, 3], 32 - 1.8 * rows[:, 0])
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[frame.columns[::-1]])


@pytest.mark.parametrize("size", [25, 90])
@pytest.mark.slow
def test_a_small_remote_group_in_a_large_table_is_found(size):
    table, truth = make_blobs(
        [6000, 5000, size], centers=[[0, 0], [9, 1], [30, 30]], random_state=0
    )
    model = plain(table)
    assert model.method_ == "variational"
    assert model.n_clusters_ == 3
    assert adjusted_rand_score(truth, model.labels_) > 0.999
    assert len(set(model.labels_[truth == 2])) == 1


@pytest.mark.parametrize("shape", [(40, 1), (5, 2), (12, 60)])
@pytest.mark.slow
def test_odd_shapes_get_a_fit(shape):
    table = np.random.default_rng(0).normal(size=shape)
    model = quietly(table, **LEAST_EFFORT)
    assert np.isfinite(model.score_samples(table)).all()
    assert model.map_.shape == (shape[0], 2)


@pytest.mark.parametrize(
    "settings",
    [
        {"warp": "GP"},
        {"latent_dim": 3},
        {"latent_dim": 1, "warp": "none"},
        {"method": "basis", "warp": "none"},
        {"max_clusters": 0},
        {"n_chains": 1.5},
        {"max_time": -1},
        {"priors": "paper"},
    ],
)
def test_arguments_that_cannot_be_honoured_are_refused(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        wmm.WarpedMixture(**settings).fit(TABLE)


def test_compiled_code_is_dropped_once_there_is_too_much(monkeypatch):
    monkeypatch.setattr(compilation, "MOST_COMPILATIONS", 2)
    monkeypatch.setattr(compilation, "_compilations", [])
    monkeypatch.setattr(compilation, "_jitted", weakref.WeakSet())
    traced = []
    double = compilation.compiled(lambda values: traced.append(len(values)) or 2 * values)
    for size in 1, 2, 1, 2, 3, 1:
        compilation.make_room()
        assert double(np.ones(size)).sum() == 2 * size
    assert traced == [1, 2, 3, 1]


def test_a_start_that_fails_is_counted_and_left_out(monkeypatch):
    build, calls = mass_matrix.build, itertools.count()

    def failing_once(*given):
        if next(calls) == 0:
            raise np.linalg.LinAlgError("not positive definite")
        return build(*given)

    monkeypatch.setattr(mass_matrix, "build", failing_once)
    model = plain(TABLE)
    assert model.diagnostics_.failures == 1
    assert adjusted_rand_score(TRUTH, model.labels_) == 1


def test_ctrl_c_keeps_the_best_answer_so_far(monkeypatch, request):
    # A shell's background job ignores Ctrl-C, and this fit would then never end.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    def interrupt(workers, stage, _):
        if stage == "Sampling" and not workers.stop.is_asked:
            os.kill(os.getpid(), signal.SIGINT)

    monkeypatch.setattr(Workers, "report", interrupt)
    model = plain(TABLE, n_draws=10**6)
    assert model.diagnostics_.cut_short
    assert adjusted_rand_score(TRUTH, model.labels_) == 1
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
