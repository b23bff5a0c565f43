"""The levels of a fit's tree, and what it says of them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from sklearn.metrics import adjusted_rand_score

import wmm
from tests.tree.cases import blobs, fitted_blobs, fitted_mixed, quick

each_fit = pytest.mark.parametrize("case", [fitted_blobs, fitted_mixed], ids=["numbers", "mixed"])


@each_fit
def test_plain_clusters_are_found_and_called_clear(case):
    _, truth, model = case()
    assert adjusted_rand_score(truth, model.labels_) == 1
    assert model.diagnostics_.clear and model.n_clusters_ in model.diagnostics_.plausible
    assert (np.diff(np.bincount(model.labels_)) <= 0).all()


@pytest.mark.parametrize("apart", [0, 2.5, 3, 3.5])
def test_the_headline_agrees_with_its_distribution(apart):
    model = quick(blobs(apart=apart)[0])
    belief, plausible = pd.Series(model.n_clusters_distribution_), model.diagnostics_.plausible
    assert belief.sum() == pytest.approx(1) and belief.idxmax() == model.n_clusters_
    assert belief[list(plausible)].sum() >= 0.9 > belief.nlargest(len(plausible) - 1).sum()
    assert_allclose(model.levels().set_index("n_clusters").probability[belief.index], belief)


@each_fit
@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_cut_is_the_fit_at_that_level_also_after_loading(case, count, tmp_path):
    table, _, model = case()
    model.save(tmp_path / "model.nc")
    direct, before = quick(table, n_clusters=count), model.annotate()
    for cut in model.cut(count), wmm.load(tmp_path / "model.nc").cut(count):
        assert cut.n_clusters_ == count and cut.get_params() == direct.get_params()
        pd.testing.assert_frame_equal(cut.annotate(), direct.annotate())
        pd.testing.assert_frame_equal(cut.annotate(table), direct.annotate())
        pd.testing.assert_frame_equal(cut.profiles().columns, direct.profiles().columns)
    pd.testing.assert_frame_equal(model.annotate(), before)


def test_a_cut_model_is_saved_at_its_level(tmp_path):
    table, _, model = fitted_blobs()
    model.cut(5).save(tmp_path / "model.nc")
    loaded = wmm.load(tmp_path / "model.nc")
    assert_array_equal(loaded.predict_proba(table), model.cut(5).predict_proba(table))
    assert_array_equal(loaded.cut(3).labels_, model.labels_)


def test_each_level_splits_one_cluster_and_the_probabilities_add():
    model, new = fitted_blobs()[2], 6 * np.random.default_rng(1).normal(size=(50, 3))
    for count in range(2, 8):
        fine, coarse = model.cut(count).predict_proba(new), model.cut(count - 1).predict_proba(new)
        parents = np.linalg.lstsq(fine, coarse)[0].round()
        assert np.isin(parents, [0, 1]).all() and (parents.sum(1) == 1).all()
        assert_allclose(fine @ parents, coarse, atol=1e-12)


def test_scipy_cuts_the_linkage_into_the_clusters():
    model = fitted_blobs()[2]
    assert hierarchy.is_valid_linkage(model.linkage_, throw=True)
    for count in 2, 3:
        theirs = hierarchy.fcluster(model.linkage_, count, "maxclust")[model.leaf_labels_]
        assert adjusted_rand_score(theirs, model.cut(count).labels_) == 1


def test_levels_lose_support_and_name_what_splits():
    levels = fitted_mixed()[2].levels()
    assert list(levels.n_clusters) == list(range(1, len(levels) + 1))
    assert_allclose(levels.support, levels.probability[::-1].cumsum()[::-1])
    assert levels.rows[1] == (150, 150) and "length" in levels.splits[1]


def test_a_level_that_nobody_believes_is_not_clear_and_has_no_sure_rows():
    cut = quick(blobs([200])[0], n_clusters=2)
    assert not cut.diagnostics_.clear and cut.diagnostics_.plausible[0] == 1
    assert cut.probabilities_.max() < 0.8 and set(cut.labels_) == {0, 1}


def test_coclustering_is_that_of_the_classes_and_the_same_at_every_level():
    _, truth, model = fitted_blobs()
    together, same = model.coclustering(), truth[:, None] == truth
    assert_allclose(together, together.T)
    assert (np.diag(together) == 1).all()
    assert together[same].mean() > 0.9 and together[~same].mean() < 0.05
    assert_allclose(model.cut(6).coclustering([100, 3, 7]), together[np.ix_(*[[100, 3, 7]] * 2)])


def test_a_level_beyond_the_tree_is_refused_with_a_remedy_that_works():
    table, _, model = fitted_blobs()
    beyond = len(model.levels()) + 1
    with pytest.raises(ValueError, match=f"fit with n_clusters={beyond}"):
        model.cut(beyond)
    assert quick(table, n_clusters=beyond).n_clusters_ == beyond


@pytest.mark.parametrize("count", [0, -1, 2.5, True, "2"])
def test_a_level_is_a_count(count):
    with pytest.raises(ValueError, match="n_clusters"):
        fitted_blobs()[2].cut(count)


def test_a_limit_binds_the_answer_the_belief_and_the_cuts():
    model = quick(blobs()[0], max_clusters=2)
    assert model.n_clusters_ == max(model.n_clusters_distribution_) == len(model.levels()) == 2
    with pytest.raises(ValueError, match="raise max_clusters"):
        model.cut(3)


@pytest.mark.parametrize(("rows", "few"), [(300, 6), (20_000, 20)])
def test_a_small_remote_group_is_a_cluster(rows, few):
    table, truth = blobs([rows, few], apart=15)
    model = quick(table)
    assert adjusted_rand_score(truth, model.labels_) == 1 and not model.strays_[rows:].any()


def test_told_the_number_no_cluster_is_spent_on_outliers():
    table, truth = blobs()
    model = quick(np.vstack([table, [[40, 40, 40], [-30, 0, 30]]]), n_clusters=3)
    assert adjusted_rand_score(truth, model.labels_[:-2]) == 1


def test_known_labels_name_their_clusters_and_leave_the_others_new():
    table, truth = blobs()
    known = np.full(len(table), None)
    known[[0, 1, 100]] = "oak", "oak", "elm"
    model, expected = quick(table, known), np.array(["oak", "elm", "new"])[truth]
    assert_array_equal(model.transduction_, expected)
    assert_array_equal(model.predict_class(blobs(seed=1)[0]), expected)
    assert list(model.cut(3).cluster_classes_) == ["oak", "elm", "new"]


def test_known_labels_part_classes_that_no_valley_parts():
    table = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    truth = (table[:, 0] > 0).astype(int)
    model = quick(table, np.where(np.arange(300) < 60, truth, -1))
    assert (model.predict_class(table[60:]) == truth[60:]).mean() > 0.85
