"""The awkward inputs that every estimator must take alike."""

import copy
import functools
import inspect
import subprocess
import sys

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import wmm
from tests.gtm.cases import QUICK
from tests.maps.cases import NEW, TABLE, UNITS, holed
from wmm.estimators.plane import best_plane

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
    pytest.mark.xdist_group("maps"),
]

MODELS = {
    "mixture": wmm.WarpedMixture(warp="none", n_warmup=20, n_draws=12),
    "quick": wmm.WarpedMixture(method="quick"),
    "ppca": wmm.PPCA(),
    "gplvm": wmm.GPLVM(init="pca", max_iter=20),
    "bayesian": wmm.BayesianGPLVM(init="pca", n_inducing=16, max_iter=20),
    "gtm": wmm.GTM(**QUICK),
    "hierarchy": wmm.HierarchicalGTM(**QUICK),
    "temporal": wmm.TemporalGTM(**QUICK),
    "neuroscale": wmm.NeuroScale(max_iter=20),
}
FRAME = pd.DataFrame(TABLE, columns=list("abcde"))

every_model = pytest.mark.parametrize("name", MODELS)
every_density = pytest.mark.parametrize("name", list(MODELS)[:-1])
in_any_order = pytest.mark.parametrize("name", [n for n in MODELS if not MODELS[n].in_order])


def fit(name, table, seed=0):
    return clone(MODELS[name]).set_params(random_state=seed).fit(table)


@functools.cache
def fitted(name):
    return fit(name, FRAME)


def numbers(model, table=None):
    return model.annotate(table).select_dtypes("number").to_numpy()


@in_any_order
def test_a_row_gets_one_answer_alone_among_others_or_as_a_training_row(name):
    model, rows = fitted(name), pd.DataFrame(holed(NEW[::10]), columns=FRAME.columns)
    assert_allclose(numbers(model, FRAME), numbers(model), atol=1e-8)
    assert_allclose(numbers(model, rows[::-1])[::-1], numbers(model, rows), atol=1e-8)
    assert_allclose(numbers(model, rows[3:4]), numbers(model, rows)[3:4], atol=1e-8)


@in_any_order
def test_shuffled_rows_give_the_same_fit(name):
    assert_allclose(numbers(fit(name, FRAME[::-1]))[::-1], numbers(fitted(name)), atol=1e-8)


@every_model
def test_units_change_only_the_jacobian(name):
    model, moved = fitted(name), fit(name, TABLE * [1e6, 1e-6, 1e3, 1, 1] + [0, 0, 0, 0, 1e9])
    if name == "mixture":
        # Its map follows its clusters, and other units act on the chains as another seed would.
        # They leave it in doubt into how many pieces to cut this curve, but not where.
        assert_allclose(moved.embedding_, model.embedding_, atol=1e-5)
        labels = moved.cut(model.n_clusters_).labels_
        shown = moved.embedding_ @ best_plane(moved.embedding_, labels)
    else:
        shown = moved.map_
    assert spearmanr(pdist(model.map_), pdist(shown)).statistic > 0.9
    if hasattr(model, "log_density_"):
        change = (moved.log_density_ - model.log_density_).mean()
        assert change == pytest.approx(-np.log(1e3), abs=0.5)


@every_model
def test_every_method_asks_for_a_fit_first(name):
    for called, method in inspect.getmembers(type(MODELS[name]), inspect.isfunction):
        if not called.startswith(("_", "fit", "get_", "set_")):
            arguments = inspect.signature(method).parameters.values()
            needed = sum(argument.default is argument.empty for argument in arguments)
            with pytest.raises(NotFittedError):
                method(MODELS[name], *[TABLE] * (needed - 1))


def test_a_model_without_draws_is_not_evaluated():
    with pytest.raises(TypeError, match="not PPCA"):
        wmm.evaluate(fitted("ppca"), held_out=FRAME)


@every_model
def test_columns_in_another_order_or_among_others_are_refused_with_what_to_type(name):
    for frame in FRAME[FRAME.columns[::-1]], FRAME.assign(kind="word"):
        with pytest.raises(ValueError, match="feature names") as refusal:
            fitted(name).transform(frame)
        assert "Pass X[['a', 'b', 'c', 'd', 'e']]" in str(refusal.value)
    with pytest.raises(ValueError, match=r"missing:\n- a\n$"):
        fitted(name).transform(FRAME.drop(columns="a"))


@every_model
def test_the_answer_can_be_printed(name):
    lines = wmm.explain(fitted(name), pd.Series(["p", "q"] * 30, name="kind")).splitlines()
    assert lines[-2].startswith("Verdict: ") and lines[-1].startswith("Against kind: ")
    # Of the 59 other rows, 30 have another class.
    assert hasattr(fitted(name), "labels_") or lines[-1].endswith("(31 by chance).")
    with pytest.raises(ValueError, match="truth has 2 rows"):
        wmm.explain(fitted(name), [0, 1])


@pytest.mark.parametrize("name", ["ppca", "temporal"])
def test_calendar_columns_are_noted_and_still_fitted(name):
    steps = np.arange(60)
    frame = FRAME.assign(saleYear=2007 + steps % 3, Month=1 + steps % 12, day=steps**0.5)
    model = fit(name, frame)
    assert [note.split()[1] for note in model.notes_] == ["saleYear", "Month"]
    assert_allclose(numbers(model), numbers(fit(name, frame.to_numpy())), atol=1e-8)


@every_model
def test_constants_copies_repeats_and_wild_rows_are_noted_and_change_little(name):
    frame = pd.concat([FRAME, FRAME[:1] + 1e4 * UNITS, FRAME[5:6], FRAME[5:6]], ignore_index=True)
    model = fit(name, frame.assign(fixed=3, mirror=1 - 2 * frame.a))
    notes = " ".join(model.notes_)
    assert "fixed is constant" in notes and "mirror copies a" in notes and "very far" in notes
    assert np.isfinite(numbers(model)).all()
    assert spearmanr(pdist(model.map_[:60]), pdist(fitted(name).map_)).statistic > 0.7
    if hasattr(model, "log_density_"):
        assert (
            wmm.NoveltyDetector(model).predict(frame.assign(fixed=3, mirror=1 - 2 * frame.a))[60]
            < 0
        )


@every_model
@pytest.mark.parametrize(
    "table",
    [
        (TABLE / UNITS).round().astype(int),
        np.where(np.arange(60)[:, None] % 9 * [1, 0, 0, 0, 0], 0, TABLE).astype(np.float32),
        TABLE + 1e3 * UNITS * (np.arange(60) // 30)[:, None],
        holed(TABLE),
    ],
    ids=["coarse grid", "mostly zero", "far apart", "gaps"],
)
def test_awkward_values_give_finite_answers_for_every_row(name, table):
    found = numbers(fit(name, table))
    assert len(found) == len(table) and np.isfinite(found).all()


@every_model
@pytest.mark.parametrize("shape", [(5, 1), (12, 60)])
@pytest.mark.slow
def test_odd_shapes_get_a_fit(name, shape):
    model = fit(name, np.random.default_rng(0).normal(size=shape))
    assert model.map_.shape == (shape[0], 2) and np.isfinite(numbers(model)).all()


@every_model
@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (TABLE[:0], "0 sample"),
        (TABLE[:2], "at least 3 rows"),
        (np.ones((9, 2)), "rows are equal"),
        (FRAME.assign(c=np.nan), "Column c is empty"),
        (FRAME.assign(c=FRAME.c.mask(FRAME.index == 7, np.inf)), "Row 7 of column c is inf"),
        (
            FRAME.assign(c=FRAME.c.astype(object).mask(FRAME.index == 7, "<0.5")),
            "Row 7 of column c",
        ),
        (np.zeros((3, 10_001)), "limit is 10,000"),
    ],
)
def test_bad_tables_get_their_cause(name, table, cause):
    with pytest.raises(ValueError, match=cause):
        fit(name, table)


@every_model
def test_a_refused_table_leaves_the_earlier_fit_whole(name):
    model = copy.copy(fitted(name))
    with pytest.raises(ValueError, match="empty"):
        model.fit(FRAME[FRAME.columns[::-1]].assign(c=np.nan))
    assert_array_equal(numbers(model, FRAME), numbers(fitted(name), FRAME))


@every_model
def test_a_table_that_would_not_fit_in_memory_is_refused(name, monkeypatch):
    monkeypatch.setattr("wmm.memory.BYTES_A_CELL", 2**50)
    with pytest.raises(ValueError, match="GiB of memory"):
        fit(name, TABLE)


@every_density
def test_a_far_row_has_a_finite_low_density_and_a_flag(name):
    model, far = fitted(name), FRAME[:2] + np.array([[50], [1e200]]) * UNITS
    assert np.isfinite(model.score_samples(far)).all()
    assert (model.score_samples(far) < model.log_density_.min() - 10).all()
    assert (wmm.NoveltyDetector(model, 0.05).predict(far) == -1).all()


@every_density
def test_gaps_are_filled_better_than_by_the_means(name):
    rows = holed(NEW)
    gaps, filled = np.isnan(rows), fitted(name).impute(pd.DataFrame(rows, columns=FRAME.columns))
    errors = [(((guess - NEW) / UNITS)[gaps] ** 2).mean() for guess in (filled[0], NEW.mean(0))]
    assert errors[0] < 0.7 * errors[1] and (filled.lower < filled.upper)[gaps].all()


@every_model
def test_the_callers_precision_and_random_state_are_untouched(name):
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    assert type(fit(name, TABLE, seed=None).transform(TABLE)) is np.ndarray
    assert not jax.config.jax_enable_x64
    assert_array_equal(np.random.get_state()[1], before)  # noqa: NPY002


def test_a_new_process_loads_identical_models(tmp_path):
    FRAME.to_parquet(tmp_path / "rows.parquet")
    for name in MODELS:
        fitted(name).save(tmp_path / f"{name}.nc")
        with pytest.raises(FileExistsError, match="overwrite=True"):
            fitted(name).save(tmp_path / f"{name}.nc")
    script = (
        "import sys, pandas, wmm\n"
        "for name in sys.argv[1:]:\n"
        "    found = wmm.load(name + '.nc').annotate(pandas.read_parquet('rows.parquet'))\n"
        "    found.to_parquet(name + '.parquet')"
    )
    subprocess.run([sys.executable, "-c", script, *MODELS], cwd=tmp_path, check=True)
    for name in MODELS:
        found, expected = (
            pd.read_parquet(tmp_path / f"{name}.parquet"),
            fitted(name).annotate(FRAME),
        )
        pd.testing.assert_frame_equal(found, expected, check_exact=True)
