"""A sampled fit ends on the cluster tree: its levels, and its columns of words."""

import functools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

import wmm
from tests.fits import LEAST_EFFORT, quietly
from tests.support import share_margin
from tests.tree.cases import WORDS
from wmm.inference.optimise import variational
from wmm.inference.summaries import posterior

# The tables have the shape of the curves, whose compilations these fits share.
pytestmark = pytest.mark.xdist_group("curves")

PATHS = {
    "plain": {"warp": "none"},
    "warped": {"latent_dim": 1},
    "variational": {"latent_dim": 1, "method": "variational"},
}
each_path = pytest.mark.parametrize("path", PATHS)


def strokes(sizes=(100, 70, 20), seed=0):
    """Three short stretches of a parabola, each with its own word, and their labels."""
    rng, truth = np.random.default_rng(seed), np.repeat(range(3), sizes)
    along = rng.normal(truth - 1, 0.07)
    numbers = np.column_stack([along, along**2]) + rng.normal(0, 0.03, (len(truth), 2))
    return pd.DataFrame(numbers, columns=["x", "y"]).assign(tree=WORDS[truth]), truth


FRAME, TRUTH = strokes()


@functools.cache
def fitted(path, words=False, n_clusters=None):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(variational, "MAX_STEPS", 10)
        patch.setattr(posterior, "MAX_REFINED", 2)
        table = FRAME if words else FRAME[["x", "y"]]
        return quietly(table, n_clusters=n_clusters, **PATHS[path], **LEAST_EFFORT)


@each_path
@pytest.mark.parametrize("words", [False, True], ids=["numbers", "words"])
def test_the_clusters_are_found_on_each_path(path, words):
    model = fitted(path, words)
    assert (model.warp_ == "none") == (path == "plain")
    assert (model.method_ == "variational") == (path == "variational")
    assert_array_equal(model.labels_, TRUTH)
    new, truth = strokes(seed=1)
    assert_array_equal(model.predict(new[model.feature_names_in_]), truth)


@each_path
def test_a_cut_is_the_fit_at_that_level_also_after_loading(path, tmp_path):
    model, direct = fitted(path), fitted(path, n_clusters=2)
    model.save(tmp_path / "model.nc")
    for cut in model.cut(2), wmm.load(tmp_path / "model.nc").cut(2):
        assert cut.n_clusters_ == 2 and cut.get_params() == direct.get_params()
        pd.testing.assert_frame_equal(cut.annotate(), direct.annotate())
        pd.testing.assert_frame_equal(cut.annotate(FRAME[["x", "y"]]), direct.annotate())
        pd.testing.assert_frame_equal(cut.profiles().clusters, direct.profiles().clusters)
        pd.testing.assert_frame_equal(cut.levels(), direct.levels())
    assert model.n_clusters_ == 3


@each_path
def test_levels_nest_and_leave_the_density_alone(path):
    model, new = fitted(path), strokes((12, 12, 8), seed=1)[0][["x", "y"]]
    levels = model.levels().set_index("n_clusters")
    assert levels.probability.sum() == pytest.approx(1) and levels.probability.idxmax() == 3
    assert len(levels) > 3
    for count in 2, 3, 4:
        cut = model.cut(count)
        fine, coarse = cut.probabilities_, model.cut(count - 1).probabilities_
        parents = np.linalg.lstsq(fine, coarse)[0].round()
        assert np.isin(parents, [0, 1]).all() and (parents.sum(1) == 1).all()
        assert_allclose(fine @ parents, coarse, atol=1e-12)
        assert set(cut.labels_) == set(cut.components()[3]) == set(range(count))
        assert len(cut.cluster_dims_) == count
        assert_array_equal(cut.score_samples(new), model.score_samples(new))


@each_path
def test_coclustering_is_that_of_the_classes_and_the_same_at_every_level(path):
    model, same = fitted(path), TRUTH[:, None] == TRUTH
    together = model.coclustering()
    assert_allclose(together, together.T)
    assert together[same].mean() > 0.85 and together[~same].mean() < 0.1
    assert_allclose(model.cut(4).coclustering([180, 3, 7]), together[np.ix_(*[[180, 3, 7]] * 2)])


@each_path
def test_the_density_sums_over_the_words_to_that_of_the_numbers(path):
    model, new = fitted(path, words=True), strokes((12, 12, 8), seed=1)[0]
    new.loc[::3, "y"] = np.nan
    joint = np.column_stack([model.score_samples(new.assign(tree=word)) for word in WORDS])
    alone = model.score_samples(new.assign(tree=None))
    assert_allclose(logsumexp(joint, axis=1), alone, atol=1e-8)
    assert_array_equal(WORDS[joint.argmax(1)], new.tree)
    units, rows = model.training_.scaling, new.assign(tree=np.nan).to_numpy()
    warped = model.fitted_.posterior.ensemble.answer(units.apply(rows)[:, :2]).log_density()
    assert_allclose(alone, warped + units.log_jacobian(units.apply(rows)))


@each_path
def test_drawn_rows_come_with_their_words_and_clusters(path):
    model = fitted(path, words=True)
    rows, labels = model.sample(1000)
    rows, labels = model.decode(rows[labels >= 0]), labels[labels >= 0]
    assert (rows.tree == WORDS[labels]).mean() > 0.9
    assert adjusted_rand_score(labels, model.predict(rows)) > 0.9
    shares = np.bincount(TRUTH) / len(TRUTH)
    assert_allclose(np.bincount(labels) / len(labels), shares, atol=0.02 + share_margin(0.5, 1000))


@each_path
def test_draws_given_a_rare_word_lie_in_its_cluster_and_seldom_repeat(path):
    model = fitted(path, words=True)
    rows = model.decode(model.sample(100, given={"tree": "cedar"})[0])
    assert (rows.tree == "cedar").all() and (rows.x > 0.5).mean() > 0.7
    assert rows.x.nunique() > 85


def test_a_single_draw_heeds_the_word_that_is_given():
    model, given = fitted("plain", words=True), {"tree": "cedar"}
    along = np.array([model.sample(given=given, random_state=at)[0][0, 0] for at in range(12)])
    assert (along > 0.5).sum() >= 7


@each_path
def test_words_and_numbers_are_filled_from_each_other(path):
    model, (new, truth) = fitted(path, words=True), strokes((2, 2, 2), seed=1)
    holed = pd.concat([new.assign(tree=None), new.assign(x=np.nan)], ignore_index=True)
    filled = model.decode(model.impute(holed).values)
    assert_array_equal(filled.tree, np.tile(new.tree, 2))
    # The ends of the parabola have the same y, so only the word tells them apart.
    assert_array_equal(filled.x.round(), np.tile(truth - 1, 2))
    assert_allclose(model.impute(holed[-1:]).values[0, 0], filled.x.iloc[-1])


@each_path
def test_a_word_out_of_place_is_novel_and_blamed(path):
    detector = wmm.NoveltyDetector(fitted(path, words=True), 0.1)
    new = strokes((200, 140, 40), seed=1)[0]
    assert (detector.predict(new) < 0).mean() < 0.1 + share_margin(0.1, 1 / (1 / 190 + 1 / 380))
    odd = pd.DataFrame({"x": [-1.0], "y": 1.0, "tree": "birch"})
    assert detector.predict(odd)[0] < 0 and detector.blame(odd).idxmax(axis=1)[0] == "tree"


@each_path
def test_a_fit_with_words_is_saved_whole_and_has_a_report(path, tmp_path):
    model = fitted(path, words=True)
    model.save(tmp_path / "model.nc")
    loaded = wmm.load(tmp_path / "model.nc")
    pd.testing.assert_frame_equal(loaded.annotate(FRAME), model.annotate())
    assert_array_equal(loaded.sample(9)[0], model.sample(9)[0])
    typical = model.embedding_[model.profiles().clusters.index.map(list(TRUTH).index)]
    assert list(loaded.decode(loaded.inverse_transform(typical)).tree) == list(WORDS)
    wmm.report.save(loaded, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "3 clusters" in page and all(word in page for word in WORDS)


def test_a_sampled_fit_keeps_to_its_types_and_its_weights():
    frame = FRAME.assign(x=FRAME.x + 1.3, y=(6 * FRAME.y).round().abs())
    model = wmm.WarpedMixture(**LEAST_EFFORT, warp="none")
    with pytest.warns(ConvergenceWarning):
        model.fit(frame, sample_weight=np.array([1, 1, 20])[TRUTH])
    assert list(model.column_types_.values()) == ["positive", "count", "category"]
    x, y, _ = model.sample(2000)[0].T
    assert x.min() > 0 and y.min() == 0 and (y == y.round()).all()
    assert (x > 1.8).mean() == pytest.approx(400 / 570, abs=0.07)
    # Given the number, the counts and the words have probabilities that sum to one.
    cells = pd.MultiIndex.from_product([[1.3], range(120), WORDS], names=list(frame))
    scores = model.score_samples(cells.to_frame(index=False))
    alone = model.score_samples(pd.DataFrame({"x": [1.3], "y": np.nan, "tree": None}))
    assert logsumexp(scores) == pytest.approx(alone.item(), abs=1e-3)
    assert_allclose(model.score_samples(frame), model.log_density_)
    assert 0 < np.median(model.log_density_ - model.held_out_log_density_) < 1
