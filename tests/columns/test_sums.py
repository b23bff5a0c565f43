"""Shares of a whole, and columns that follow from others."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import adjusted_rand_score

import wmm
from tests.columns.cases import hidden, soils
from tests.tree.cases import blobs, quick
from wmm.estimators.columns.totals import find_relations

SOILS, GROUPS = soils()
PARTS = pd.DataFrame(np.random.default_rng(0).gamma(3, size=(150, 4)), columns=list("abcd"))


def relations(frame):
    found = find_relations(frame.to_numpy(), np.arange(frame.shape[1]))
    return [dict(zip(frame.columns[each.columns], each.weights, strict=True)) for each in found]


@pytest.mark.parametrize("decimals", [1, 4, 15])
def test_sums_differences_and_means_are_found_through_their_rounding(decimals):
    a, b, c, _ = (PARTS[name] for name in PARTS)
    assert relations(PARTS.assign(t=a + b + c).round(decimals).iloc[:, ::-1]) == [
        {"a": -1, "b": -1, "c": -1, "t": 1}
    ]
    assert relations(PARTS.assign(t=a - b).round(decimals)) == [{"b": -1, "t": -1, "a": 1}]
    assert relations(PARTS.assign(t=(a + b) / 2).round(decimals)) == [
        {"a": -0.5, "b": -0.5, "t": 1}
    ]


def test_other_relations_and_broken_ones_are_left_alone():
    a, b = PARTS.a, PARTS.b
    noise = np.random.default_rng(1).normal(0, 0.05, len(a))
    for column in 0.3 * a + 1.7 * b, a + b + noise, a + b + (np.arange(len(a)) == 7), 2 * a:
        assert relations(PARTS.assign(t=column)) == []


def test_a_total_changes_no_answer_and_is_put_back(tmp_path):
    frame = pd.DataFrame(blobs()[0], columns=list("xyz"))
    whole = frame.assign(pair=frame.x + frame.y, total=frame.sum(axis=1))
    quick(whole).save(tmp_path / "model.nc")
    model, plain = wmm.load(tmp_path / "model.nc"), quick(frame)
    assert list(model.column_types_.values())[3:] == ["derived"] * 2 and len(model.notes_) == 2
    assert adjusted_rand_score(model.labels_, plain.labels_) == 1
    assert model.log_density_.mean() == pytest.approx(plain.log_density_.mean(), abs=0.05)
    x, y, z, pair, total = model.sample(100)[0].T
    assert_allclose([pair, total], [x + y, x + y + z], atol=1e-12)
    for name in whole:
        assert_allclose(model.impute(whole[:3].assign(**{name: np.nan})).values, whole[:3])
    judged = wmm.NoveltyDetector(model).annotate(whole[:1].assign(total=whole.total[0] + 0.1))
    assert judged.to_blame.item() == "total"
    with pytest.raises(ValueError, match="pair follows from others"):
        model.sample(given={"pair": 1.0})
    assert quick(whole, column_types="continuous").notes_ == []


@pytest.mark.parametrize(("whole", "decimals"), [(1, 15), (100, 0)])
def test_shares_add_up_in_every_answer(whole, decimals, tmp_path):
    frame = (whole * SOILS).round(decimals)
    quick(frame, n_clusters=3).save(tmp_path / "model.nc")
    model = wmm.load(tmp_path / "model.nc")
    assert set(model.column_types_.values()) == {"share"}
    assert adjusted_rand_score(GROUPS, model.labels_) > 0.9
    gappy = hidden(frame, 0.5)
    values, lower, upper = model.impute(gappy[gappy.isna().any(axis=1)][:40])
    for rows in model.sample(5000)[0], model.sample(99, given={"clay": whole / 2})[0], values:
        assert_allclose(rows.sum(1), whole, rtol=1e-2 if decimals == 0 else 1e-9)
        assert rows.min() >= 0
    assert lower.min() >= 0 and upper.max() <= whole
    detector = wmm.NoveltyDetector(model)
    assert (detector.predict(frame[:20] * 0.9) < 0).all()
    assert (detector.predict(frame) < 0).mean() < 0.05
