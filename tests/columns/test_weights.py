"""Weights are counts, and repeated rows count as often as they occur."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

import wmm
from tests.tree.cases import blobs, fitted_blobs, quick
from wmm.estimators import weights as weighting

TABLE, TRUTH = blobs()
NEW, NEW_TRUTH = blobs(seed=1)


def weighted(table, weights):
    return wmm.WarpedMixture(method="quick", random_state=0).fit(table, sample_weight=weights)


@pytest.mark.parametrize("step", [1e-9, 2], ids=["fine", "coarse"])
def test_weights_give_the_fit_of_the_repeated_rows(step, tmp_path):
    table, weights = (TABLE / step).round() * step, np.random.default_rng(0).integers(4, size=190)
    weighted(table, weights).save(tmp_path / "model.nc")
    model, same = wmm.load(tmp_path / "model.nc"), quick(table.repeat(weights, 0))
    assert_array_equal(model.labels_.repeat(weights), same.labels_)
    assert_allclose(model.score_samples(NEW), same.score_samples(NEW))
    for own, theirs in zip(model.cut(3).profiles(), same.cut(3).profiles(), strict=True):
        name = "share" if "share" in own else "mean"
        assert_allclose(own[name], theirs[name])
    assert_array_equal(model.training_rows()[weights > 0], table[weights > 0])


@pytest.mark.parametrize("most", [weighting.MAX_ROWS, 100], ids=["all rows", "thinned"])
def test_counts_set_the_shares_of_the_density_and_of_samples(most, monkeypatch):
    monkeypatch.setattr(weighting, "MAX_ROWS", most)
    weights = np.array([1, 1, 15])[TRUTH]
    model = weighted(TABLE, weights)
    assert adjusted_rand_score(TRUTH, model.labels_) == 1 and model.labels_[-1] == 0
    assert model.profiles().clusters.share[0] == pytest.approx(0.8)
    assert (model.sample(3000)[1] == 0).mean() == pytest.approx(0.8, abs=0.05)
    gain = model.score_samples(NEW) - fitted_blobs()[2].score_samples(NEW)
    assert np.median(gain[NEW_TRUTH == 2]) == pytest.approx(np.log(0.8 * 190 / 40), abs=0.3)


def test_weights_move_the_density_within_a_cluster():
    table = np.random.default_rng(0).normal(size=(400, 2))
    weights = (1e9 * np.exp(0.7 * table[:, 0])).round()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(weighting, "MAX_REPEATED_CELLS", 5000)
        drawn = weighted(table, weights).sample(4000)[0]
    assert_allclose(np.median(drawn, 0), np.average(table, 0, weights), atol=0.15)


def test_a_row_that_often_repeats_makes_no_cluster():
    model = weighted(TABLE, np.where(np.arange(190) == 5, 60, 1))
    assert adjusted_rand_score(TRUTH, model.labels_) == 1


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.ones(7), r"must have shape \(190,\)"),
        (np.full(190, 0.5), "weight of row 0 is 0.5"),
        (np.r_[np.ones(189), -1], "weight of row 189 is -1"),
        (np.r_[np.nan, np.ones(189)], "weight of row 0 is nan"),
        (np.r_[1, 1, np.zeros(188)], "at least 3 rows whose weight is above zero"),
        (["heavy"] * 190, "must be numbers"),
    ],
)
def test_weights_that_are_no_counts_are_refused(weights, message):
    with pytest.raises(ValueError, match=message):
        weighted(TABLE, weights)
