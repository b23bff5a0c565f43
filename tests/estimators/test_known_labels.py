import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError

import wmm
from tests.fits import quietly
from wmm.estimators import known_labels

pytestmark = pytest.mark.xdist_group("plain")

TABLE, TRUTH = make_blobs(
    [40, 35, 25, 25], centers=12 * np.eye(4, 2) - [[0], [0], [0], [12]], random_state=0
)


def fit(table, known):
    return quietly(table, known_labels=known, warp="none", n_warmup=30, n_draws=20)


def test_a_class_may_span_clusters_and_an_unlabelled_cluster_is_new(tmp_path):
    known = pd.Series(None, range(len(TRUTH)), dtype=object)
    for blob, name in enumerate(["oak", "ash", "oak"]):
        known[np.flatnonzero(blob == TRUTH)[0]] = name
    fit(TABLE, known).save(tmp_path / "model.nc")
    model, expected = wmm.load(tmp_path / "model.nc"), np.array(["oak", "ash", "oak", "new"])[TRUTH]
    assert (model.classes_.tolist(), model.new_class_, model.n_clusters_) == (
        ["ash", "oak"],
        "new",
        4,
    )
    assert model.transduction_.tolist() == model.predict_class(TABLE).tolist() == expected.tolist()
    assert model.cluster_classes_[model.labels_].tolist() == expected.tolist()
    assert model.annotate().class_probability.min() > 0.99


@pytest.mark.parametrize("cell", [1e4, np.nan], ids=["wild", "empty"])
def test_a_row_that_is_not_fitted_gives_its_label_to_no_cluster(cell, tmp_path):
    known = np.full(len(TABLE) + 1, None)
    known[[np.argmax(TRUTH == 0), -1]] = "oak", "ash"
    model = fit(np.vstack([TABLE, [cell, cell]]), known)
    model.save(tmp_path / "model.nc")
    for each in model, wmm.load(tmp_path / "model.nc").cut(6):
        assert set(each.cluster_classes_) == {"oak", "new"}


def test_labels_part_what_no_valley_would():
    rng = np.random.default_rng(0)
    truth = np.arange(125) % 2
    table = rng.normal(size=(125, 2)) + np.outer(truth, [2.2, 0])
    known = np.where(np.arange(125) < 24, truth, -1)
    assert fit(table, None).n_clusters_ == 1
    model = fit(table, known)
    assert model.transduction_.dtype.kind == "i"
    assert (model.transduction_ == truth)[24:].mean() > 0.75  # the best possible is 0.86


@pytest.mark.parametrize(
    ("labels", "names", "codes", "new"),
    [
        ([7, -1, 3], [3, 7], [1, -1, 0], -1),
        (["1", "-1", "0"], ["0", "1"], [1, -1, 0], "new"),
        ([1, -1, None], [-1, 1], [1, 0, -1], -2),
        (np.array([2.5, np.nan, 2.5]), [2.5], [0, -1, 0], -1),
        (["new", "", "007"], ["007", "new"], [1, -1, 0], "new_"),
        (np.array(["b", -1, "a"], dtype=object), ["a", "b"], [1, -1, 0], "new"),
        (pd.Series(["b", None, "a"], dtype="category"), ["a", "b"], [1, -1, 0], "new"),
        (pd.array([4, pd.NA, 0], dtype="Int64"), [0, 4], [1, -1, 0], -1),
    ],
)
def test_unknown_labels_are_spelt_in_many_ways(labels, names, codes, new):
    known = known_labels.read(labels)
    assert (known.names, known.codes.tolist(), known.new_name()) == (names, codes, new)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [([0, 1], "2 labels for 125 rows"), ([None] * 125, "not 0"), (range(125), "1 to 64 classes")],
)
def test_bad_labels_get_their_cause(labels, cause):
    with pytest.raises(ValueError, match=cause):
        fit(TABLE, labels)


def test_classes_need_labels():
    with pytest.raises(NotFittedError, match="known_labels"):
        fit(TABLE, None).predict_class(TABLE)
