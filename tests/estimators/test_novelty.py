import functools

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.utils.estimator_checks import parametrize_with_checks

import wmm
from tests.fits import quietly
from tests.support import share_margin
from wmm.inference.predictive.tails import Tail

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
    pytest.mark.xdist_group("plain"),
]

MIXING = np.eye(6) + 0.6 * np.eye(6, k=1)


def rows(count, seed):
    frame = pd.DataFrame(np.random.default_rng(seed).normal(size=(count, 6)) @ MIXING)
    return frame.set_axis(list("abcdef"), axis="columns").assign(fixed=2.0)


@functools.cache
def detector():
    model = quietly(rows(125, 0), warp="none", n_warmup=30, n_draws=20)
    return wmm.NoveltyDetector(model, false_alarm_rate=0.1)


@parametrize_with_checks([wmm.NoveltyDetector(wmm.PPCA(random_state=0), 0.1)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_held_out_densities_are_those_of_fresh_rows_and_not_of_fitted_ones():
    model, truth = detector().model, stats.multivariate_normal(cov=MIXING.T @ MIXING)
    own, fresh = (truth.logpdf(frame.iloc[:, :6]) for frame in (rows(125, 0), rows(2000, 1)))
    loss = (fresh - model.score_samples(rows(2000, 1))).mean()
    assert (own - model.log_density_).mean() < 0 < loss
    assert (own - model.held_out_log_density_).mean() == pytest.approx(loss, abs=0.1)


def test_p_values_agree_with_the_flags_and_are_about_uniform():
    fresh = rows(2000, 1)
    p_values = detector().p_values(fresh)
    np.testing.assert_array_equal(p_values < 0.1, detector().predict(fresh) == -1)
    assert stats.kstest(p_values, "uniform").statistic < 1.63 / np.sqrt(125)
    assert (detector().predict(rows(125, 0)) == -1).sum() == 12


def test_the_column_that_breaks_a_correlation_is_blamed_and_so_is_a_broken_constant():
    strange = pd.concat([rows(1, 0)] * 4, ignore_index=True) * 0 + [0, 0, 0, 0, 0, 0, 2]
    strange.loc[1, "f"], strange.loc[2, "fixed"], strange.loc[3, ["a", "f"]] = 7, 2.1, [8, np.nan]
    found = detector().annotate(strange)
    assert found.novel.tolist() == [False, True, True, True]
    assert [names.split(", ")[0] for names in found.to_blame] == ["", "f", "fixed", "a"]
    assert np.isnan(detector().blame(strange).f[3])


def test_a_novel_row_whose_cells_vouch_for_each_other_still_has_a_column_to_blame():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(200, 1)) + rng.normal(0, 0.05, (200, 6))
    model, far = wmm.PPCA(1).fit(table), np.full((1, 6), 12.0)
    far = model.inverse_transform(model.transform(far))
    found = wmm.NoveltyDetector(model)
    assert (found.blame(far) < 0).all(axis=None)
    assert found.annotate(far).to_blame[0] in model.column_names()


def test_the_p_value_of_a_row_with_a_gap_does_not_depend_on_that_columns_units():
    units, fresh = [1e6, 1, 1, 1, 1, 1, 1], rows(200, 1).assign(a=np.nan)
    other = wmm.NoveltyDetector(quietly(rows(125, 0) * units, warp="none", n_warmup=30, n_draws=20))
    assert np.abs(other.p_values(fresh) - detector().p_values(fresh)).mean() < 0.05
    assert 0.03 < (detector().predict(fresh) == -1).mean() < 0.15


def test_gaps_and_wild_rows_in_training_leave_the_false_alarm_rate_alone():
    rng, rates, tables = np.random.default_rng(0), [], 4
    for _ in range(tables):
        table, fresh = np.split(rng.normal(size=(24_000, 6)) @ MIXING, [4000])
        table[rng.random(table.shape) < 0.4], table[:5, 0] = np.nan, -999
        found = wmm.NoveltyDetector(wmm.PPCA(5, random_state=0)).fit(table)
        rates.append((found.predict(fresh) == -1).mean())
        assert found.extreme_threshold(1000) > found.offset_ - 30
    # The rate has the errors of both the rows that set the threshold and those that meet it.
    counts = len(found.model_.training_.shown_table), len(fresh)
    tolerance = np.hypot(*(share_margin(0.01, tables * count) for count in counts))
    assert np.mean(rates) == pytest.approx(0.01, abs=tolerance)


def test_a_detector_keeps_the_fit_that_it_was_calibrated_on():
    model = wmm.PPCA().fit(rows(125, 0))
    found = wmm.NoveltyDetector(model).fit()
    before = found.p_values(rows(9, 1))
    model.fit(10 * rows(125, 0))
    np.testing.assert_array_equal(found.p_values(rows(9, 1)), before)


def test_the_extreme_threshold_falls_with_the_rows_and_starts_at_the_offset():
    thresholds = [detector().extreme_threshold(count) for count in (1, 100, 10**6)]
    assert thresholds[0] == pytest.approx(detector().offset_)
    assert (np.diff(thresholds) < 0).all()


def test_the_tail_extrapolates_to_the_exact_quantile_of_a_gaussians_density():
    law, rng = stats.gamma(2), np.random.default_rng(0)  # of −log density in four columns
    tails = [Tail.of(-law.rvs(1000, rng)) for _ in range(20)]
    for level in 0.01, 1e-4:
        scores = [tail.score_at(level) for tail in tails]
        assert np.median(law.sf(-np.array(scores))) == pytest.approx(level, rel=0.5)
        assert tails[0].p_values(np.array(scores[:1])) == pytest.approx(level)


def test_a_wild_reference_row_does_not_excuse_another():
    reference = np.append(-stats.gamma(2).rvs(100, np.random.default_rng(0)), -1e6)
    assert Tail.of(reference).p_values(np.array([-40.0])) < 0.002
