import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.base import BaseEstimator
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KernelDensity as Reference

import wmm
from wmm.cli import comparing, runtime
from wmm.cli.main import run
from wmm.comparison import PLAIN, WARPED, Comparison, KernelDensity, default_models
from wmm.inference.runtime.workers import working

TABLE = wmm.datasets.circles(120)[0]


class Memory(BaseEstimator):
    """Scores a row by its first cell, or NaN if it was fitted. Like a real fit, it maps tasks."""

    def fit(self, X):
        with working() as workers:
            self.seen_ = workers.map(float, X[:, 0])
        return self

    def score_samples(self, X):
        return np.where(np.isin(X[:, 0], self.seen_), np.nan, X[:, 0])


def test_each_row_is_scored_by_a_fit_that_never_saw_it_even_on_one_worker():
    with ThreadPoolExecutor(1) as pool, wmm.parallel(pool):
        found = wmm.compare(TABLE, {"memory": Memory()})
    assert np.array_equal(found.log_densities.memory, TABLE[:, 0])


def test_models_share_their_folds_and_a_long_table_is_sampled():
    models = {"one": KernelDensity(), "twin": KernelDensity(), "Gaussian": GaussianMixture()}
    found = wmm.compare(TABLE, models, max_rows=100, random_state=None)
    assert len(found.log_densities) == 100
    assert found.table.loc["twin", ["difference", "standard_error"]].tolist() == pytest.approx(
        found.table.loc["one", ["difference", "standard_error"]].tolist()
    )
    assert found.log_densities.one.equals(found.log_densities.twin)


def test_a_wild_row_is_left_out_and_said_to_be():
    found = wmm.compare(np.vstack([TABLE, [1234, 0]]), {"KDE": KernelDensity()})
    assert found.log_densities.KDE.min() > -20 and "all others: 1 row." in str(found)


def test_a_failed_fit_cuts_short_those_beside_it():
    class Endless(KernelDensity):
        def fit(self, X):
            with working(max_time=600) as workers:
                while workers.spent() < 1:
                    time.sleep(0.01)
                stopped.append(workers.stop.is_asked)
            return super().fit(X)

    stopped, models = [], {"endless": Endless(), "failing": GaussianMixture(n_components=500)}
    with ThreadPoolExecutor(4) as pool, wmm.parallel(pool), pytest.raises(ValueError):
        wmm.compare(TABLE, models, n_folds=2)
    assert stopped and all(stopped)


def test_redundant_columns_flatter_no_model():
    models = {"Gaussian": GaussianMixture(), "KDE": KernelDensity()}
    padded = np.column_stack([TABLE, 3 * TABLE[:, 0], np.ones(len(TABLE))])
    pd.testing.assert_frame_equal(
        wmm.compare(padded, models).table, wmm.compare(TABLE, models).table
    )


@pytest.mark.parametrize(
    ("gain", "words"), [(0.5, "is worth"), (0.05, "no clear difference"), (-0.5, "is not worth")]
)
def test_the_verdict_goes_by_the_paired_error(gain, words):
    # The rows differ far more than the models do, which only pairing sees through.
    plain = np.array([-50.0, 0, 20, 70])
    scores = pd.DataFrame({WARPED: plain + gain + [0.1, -0.1, 0.1, -0.1], PLAIN: plain})
    found = Comparison(scores, pd.Series(0, scores.columns))
    assert words in found.verdict
    assert found.table.difference.tolist() == pytest.approx([0, -abs(gain)])
    assert found.table.standard_error.tolist() == pytest.approx([0, 0.1 / np.sqrt(3)])


@pytest.mark.parametrize(("gain", "words"), [(0.5, "that of GTM."), (0.05, "density: GTM, KDE.")])
def test_a_winner_is_named_only_if_it_is_clear(gain, words):
    scores = pd.DataFrame({"KDE": 0.0, "GTM": gain + np.array([0.1, -0.1] * 2), "PPCA": -3.0})
    assert Comparison(scores, pd.Series(0, scores.columns)).verdict.endswith(words)


def test_the_kernel_density_is_scikit_learns_and_copies_do_not_narrow_it():
    model = KernelDensity(scale=False).fit(TABLE)
    expected = Reference(bandwidth=model.bandwidth_).fit(TABLE).score_samples(TABLE + 0.05)
    assert model.score_samples(TABLE + 0.05) == pytest.approx(expected)
    doubled = KernelDensity(scale=False).fit(np.vstack([TABLE, TABLE]))
    assert doubled.bandwidth_ == pytest.approx(model.bandwidth_, rel=1e-3)


def test_a_model_of_sequences_gets_stretches_of_rows_in_order():
    angles = np.arange(300) / 8
    table = np.column_stack([np.cos(angles), np.sin(angles)])
    table += np.random.default_rng(0).normal(0, 0.03, table.shape)
    models = {"time": wmm.TemporalGTM(10, max_iter=30), "KDE": KernelDensity()}
    assert wmm.compare(table, models, n_folds=3).table.difference["KDE"] < -0.3


@pytest.mark.parametrize(("rows", "folds"), [(20, 1), (4, 5), (4, 2)])
def test_impossible_folds_are_refused(rows, folds):
    with pytest.raises(ValueError, match="Cannot split"):
        wmm.compare(TABLE[:rows], n_folds=folds)


def test_the_command_prints_each_model_and_a_verdict(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(runtime, "_keep_compilations", lambda: None)

    def least(**arguments):
        models = default_models(latent_dim=2, search=False, **arguments)
        return {name: models[name] for name in (WARPED, PLAIN, "PPCA", "KDE")}

    monkeypatch.setattr(comparing, "default_models", least)
    file = tmp_path / "rings.csv"
    pd.DataFrame(TABLE, columns=["x", "y"]).assign(extra=TABLE.prod(1)).to_csv(file, index=False)
    effort = ["--folds", "2", "--warmup", "10", "--draws", "8"]
    assert run(["compare", str(file), "--ignore", "extra", *effort]) == 0
    out, err = capsys.readouterr()
    for name, doubtful in (WARPED, 2), (PLAIN, 2), ("PPCA", 0), ("KDE", 0):
        [line] = [line for line in out.splitlines() if line.startswith(name)]
        assert -5 < float(line.split()[-4]) < 2 and int(line.split()[-1]) == doubtful
    assert "120 rows of 2 columns" in out and out.splitlines()[-1].startswith("The warp ")
    assert "8 of 8 fits done" in err and "fits done" not in out


def test_any_frame_is_compared_with_its_codes_found_once():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=list("abc"))
    table.loc[::5, "a"] = np.nan
    models = {"PPCA": wmm.PPCA(random_state=0), "KDE": wmm.comparison.KernelDensity()}
    expected = wmm.compare(table, models).log_densities
    for code, told in (-999, "auto"), (7, (7,)):
        found = wmm.compare(pa.table(table.fillna(code)), models, missing_values=told)
        pd.testing.assert_frame_equal(found.log_densities, expected)
        assert len(found.notes) == 1 and found.notes[0] in str(found)
    assert wmm.compare(table.fillna(-999), models, missing_values=()).notes == ()
