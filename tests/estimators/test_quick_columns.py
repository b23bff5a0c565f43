"""What the mixture learns of its columns: categories, skews and a shared unit."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score

from tests.tree.cases import WORDS, blobs, fitted_mixed, quick
from wmm.estimators.skews import find_skews

TABLE, TRUTH = blobs()
FRAME = pd.DataFrame(TABLE, columns=list("xyz"))


def noted(model, words):
    return any(words in note for note in model.notes_)


def skews_of(amounts):
    standard = (amounts - amounts.mean()) / amounts.std()
    origin = np.array([-amounts.mean() / amounts.std()])
    return standard[:, None], find_skews(standard[:, None], origin, np.zeros(1))


def test_the_log_scale_has_its_inverse_and_its_slope():
    rows, skews = skews_of(np.random.default_rng(0).lognormal(size=300))
    rows = np.vstack([rows, -5])
    assert_allclose(skews.inverse(skews.forward(rows)), rows)
    slopes = (skews.forward(rows + 1e-6) - skews.forward(rows - 1e-6)) / 2e-6
    assert_allclose(np.exp(skews.log_slopes(skews.forward(rows))), slopes, rtol=1e-6)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.normal(20, 2, 400),
        lambda rng: rng.normal(np.repeat([10, 60], [360, 40]), 2),
        lambda rng: rng.lognormal(size=400) - 1,
    ],
    ids=["symmetric", "unequal clusters", "of either sign"],
)
def test_only_skewed_amounts_get_a_log_scale(draw):
    assert skews_of(draw(np.random.default_rng(0)))[1] is None


@pytest.mark.parametrize("apart", [0, 8])
def test_lognormal_populations_are_counted_rightly(apart):
    table, truth = blobs((200, 150), apart=apart)
    model = quick(np.exp(table))
    assert noted(model, "0, 1, 2 were fitted on a log")
    assert adjusted_rand_score(truth * (apart > 0), model.labels_) > 0.98


def test_principal_components_keep_their_noise_small():
    table, truth = blobs((100, 100, 100), 60, apart=20)
    model = quick(PCA(50).fit_transform(table))
    assert noted(model, "share a unit") and adjusted_rand_score(truth, model.labels_) == 1
    assert_allclose(model.training_.scaling.scale, model.training_.scaling.scale[0])


@pytest.mark.parametrize(("factor", "shift"), [(1e6, 0), (30, 120)])
def test_a_column_in_its_own_unit_does_not_drown_those_that_share_one(factor, shift):
    table = blobs(columns=24)[0]
    table[:, -1] = shift + factor * table[:, -1]
    scale = quick(table).training_.scaling.scale
    assert_allclose(scale, [*[table[:, :-1].std(0).max()] * 23, table[:, -1].std()])


@pytest.mark.parametrize("change", ["spreads", "places"])
def test_columns_in_their_own_units_are_standardised(change):
    table, steps = blobs(columns=24)[0], np.arange(24)
    table = table * 2.0**steps if change == "spreads" else table + 100 * steps
    assert not noted(quick(table), "share a unit")


def test_without_scaling_no_scale_is_learnt():
    table = np.exp(blobs(columns=24, apart=0)[0] / 2)
    assert quick(table).notes_ and not quick(table, scale=False).notes_


def test_words_alone_make_clusters():
    rng = np.random.default_rng(0)
    codes = np.where(rng.random((190, 40)) < 0.6, TRUTH[:, None], rng.integers(3, size=(190, 40)))
    model = quick(pd.DataFrame(WORDS[codes]).add_prefix("q"))
    assert adjusted_rand_score(TRUTH, model.labels_) == 1 and model.strays_.mean() < 0.1


def test_a_category_that_says_nothing_cuts_no_cluster():
    idle = WORDS[np.random.default_rng(0).integers(3, size=len(FRAME))]
    assert adjusted_rand_score(TRUTH, quick(FRAME.assign(tree=idle)).labels_) == 1


@pytest.mark.parametrize("ordered", [False, True])
def test_typed_codes_are_a_category_unless_they_are_ordered(ordered):
    frame = FRAME.assign(ward=pd.Categorical(np.array([7, 300, 12])[TRUTH], ordered=ordered))
    model = quick(frame)
    assert model.categories_ == ({} if ordered else {"ward": ["7", "12", "300"]})
    assert_allclose(model.score_samples(frame.astype(float)), model.log_density_)


SOME = WORDS[TRUTH % 2]
ODD_CATEGORIES = {
    "constant": {"tree": "ash"},
    "one level seen": {"tree": pd.Categorical(["ash", None] * 95, WORDS)},
    "a level unseen": {"tree": pd.Categorical(SOME, WORDS)},
    "two cells seen": {"tree": ["ash", "birch", *[None] * 188]},
    "copied": {"tree": SOME, "again": SOME},
    "mirrored": {"tree": SOME, "again": WORDS[1 - TRUTH % 2]},
    "copy of a number": {"number": 3.0 + 10 * (TRUTH % 2), "tree": SOME},
    "copy with more levels": {"more": pd.Categorical(WORDS[TRUTH % 2 * 2], WORDS), "tree": SOME},
}


@pytest.mark.parametrize("cells", ODD_CATEGORIES.values(), ids=ODD_CATEGORIES)
def test_odd_categories_keep_the_clusters_and_a_normalised_density(cells):
    frame = FRAME.assign(**cells)
    model = quick(frame, n_clusters=3)
    assert adjusted_rand_score(TRUTH, model.labels_) == 1
    # Where the category is not fitted, its one level has all the probability.
    words = ["ash"] if noted(model, "constant") else model.categories_["tree"]
    rows = pd.DataFrame({"tree": words}).reindex(columns=frame.columns)
    assert np.exp(model.score_samples(rows)).sum() == pytest.approx(1)
    drawn = model.sample(2000)[0]
    assert not model.training_.scaling.breaches(drawn).any()
    assert_allclose(drawn[:, 3:], drawn[:, 3:].round(), atol=1e-9)


def test_a_level_may_be_too_rare_for_the_rows_that_are_surveyed():
    table, truth = blobs((30_000, 20_000))
    rare = {name: np.where(np.arange(50_000) == at, "yes", "no") for at, name in enumerate("pq")}
    model = quick(pd.DataFrame(table).add_prefix("x").assign(**rare))
    assert adjusted_rand_score(truth, model.labels_) > 0.999
    assert np.isfinite(model.log_density_).all()


def test_an_unknown_word_in_a_new_row_is_named():
    frame, _, model = fitted_mixed()
    with pytest.raises(ValueError, match="Row 1 of column tree is 'oak'"):
        model.predict(frame[:2].assign(tree=["ash", "oak"]))


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_a_scale_beyond_the_arithmetic_is_refused(unit):
    with pytest.raises(ValueError, match=r"Column y runs from .* change its units"):
        quick(FRAME * [1, unit, 1])
