"""The three grid estimators, as their users meet them."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import homogeneity_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import wmm
from experiments.gtm import tables, worth
from tests.gtm.cases import QUICK
from wmm import GTM, HierarchicalGTM, TemporalGTM
from wmm.estimators import preparation
from wmm.inference.gtm import fitting
from wmm.inference.gtm.tree import Grower

pytestmark = pytest.mark.xdist_group("gtm")

KINDS = [GTM, HierarchicalGTM, TemporalGTM]
SETTLED = QUICK | {"grid_size": 10, "max_iter": 300, "tol": 2e-3}
FINER = SETTLED | {"grid_size": 15, "basis_size": 6}
SHEET = tables.sheet(120, np.random.default_rng(0), 4)
MIXED = tables.mixed(400, np.random.default_rng(0))
ORDER_MATTERS = ("check_methods_sample_order_invariance", "check_methods_subset_invariance")


@parametrize_with_checks(
    [kind(**QUICK | {"max_iter": 2}) for kind in KINDS],
    expected_failed_checks=lambda model: dict.fromkeys(
        ORDER_MATTERS if isinstance(model, TemporalGTM) else (), "Rows are in time order."
    ),
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("model", "table"),
    [
        (GTM(noise={0: "gaussian"}, covariance=[["size_0", 2]]), MIXED),
        (HierarchicalGTM(saliency=True), tables.sheets(300, np.random.default_rng(0), 2)[0]),
        (TemporalGTM(scale=False), MIXED[:100]),
    ],
)
def test_a_saved_model_gives_the_same_answers(model, table, tmp_path):
    model.set_params(**QUICK).fit(table).save(tmp_path / "model.nc")
    loaded = wmm.load(tmp_path / "model.nc")
    pd.testing.assert_frame_equal(loaded.annotate(table), model.annotate(table), check_exact=True)
    pd.testing.assert_frame_equal(loaded.annotate(), model.annotate(table))
    np.testing.assert_array_equal(loaded.sample(9)[0], model.sample(9)[0])
    assert json.loads(json.dumps(loaded.describe())) == model.describe()
    np.testing.assert_array_equal(loaded.fit(table).map_, model.map_)


def test_without_scaling_the_noise_is_round_in_the_users_units():
    table = SHEET * [1e4, 1e3, 1e3, 1e3] + 1e9
    model = GTM(**QUICK, scale=False).fit(table)
    centres = model.inverse_transform(model.grid_)
    squares = ((table[:5, None] - centres) ** 2).sum(2)
    variance = model._maps[0].gaussian.variance[0] * model.training_.scaling.scale[0] ** 2
    expected = np.exp(-0.5 * squares / variance).mean(1) / (2 * np.pi * variance) ** 2
    np.testing.assert_allclose(model.score_samples(table[:5]), np.log(expected))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("settings", [{}, {"covariance": "blocks"}, {"saliency": True}])
@pytest.mark.parametrize("shape", [(40, 1), (3, 2), (12, 60)])
def test_odd_shapes_get_a_fit(kind, settings, shape):
    table = np.random.default_rng(0).normal(size=shape)
    model = kind(**QUICK | {"max_iter": 4}, **settings).fit(table)
    assert np.isfinite([model.score_samples(table), model.held_out_log_density_]).all()
    assert np.abs(model.map_).max() <= 1 + 1e-12


@pytest.mark.parametrize("kind", KINDS)
def test_wild_rows_and_redundant_columns_are_noted(kind):
    table = np.column_stack([SHEET, np.ones(120), 3 - SHEET[:, 0]])
    table[60, 1] = 1e5
    model = kind(**QUICK).fit(table)
    assert [note[:8] for note in model.notes_] == ["Column 4", "Column 5", "1 row(s)"]
    assert -np.inf < model.held_out_log_density_[60] < -1e6
    # Had the row set its column's scale, the others would lose nine nats.
    assert np.median(model.log_density_) > np.median(kind(**QUICK).fit(SHEET).log_density_) - 3


@pytest.mark.parametrize("settings", [{}, {"covariance": "blocks"}, {"saliency": True}])
def test_a_rows_answer_is_its_own(settings):
    table = np.where(np.random.default_rng(0).random(SHEET.shape) < 0.1, np.nan, SHEET)
    model = GTM(**QUICK, **settings).fit(table)
    alone = pd.concat([model.annotate(row[None]) for row in table[:9]], ignore_index=True)
    np.testing.assert_allclose(alone, model.annotate()[:9], atol=1e-9)
    shuffled = GTM(**QUICK, **settings).fit(table[::-1])
    np.testing.assert_allclose(shuffled.map_[::-1], model.map_, atol=1e-9)
    shares = model.responsibilities(table)
    np.testing.assert_allclose(shares @ model.grid_, model.transform(table), atol=1e-12)
    np.testing.assert_array_equal(model.modes(table), model.grid_[shares.argmax(1)])


def test_gaps_are_filled_within_their_intervals():
    rng = np.random.default_rng(1)
    table = tables.sheet(1100, rng, 8)
    gaps = rng.random(table.shape) < 0.15
    holed = np.where(gaps, np.nan, table)
    values, lower, upper = (
        GTM(**FINER, covariance="diagonal").fit(holed[:1000]).impute(holed[1000:])
    )
    table, gaps = table[1000:], gaps[1000:]
    np.testing.assert_array_equal(values[~gaps], table[~gaps])
    assert (values - table)[gaps].std() < 0.5 * table.std(0).mean()
    assert 0.8 < ((lower < table) & (table < upper))[gaps].mean() < 0.98


def test_held_out_densities_are_like_those_of_new_rows_and_repeats_share_theirs():
    table = tables.sheet(1100, np.random.default_rng(0), 20)
    model = GTM(**SETTLED).fit(table[np.r_[:100, 7, 7]])
    held_out, new = model.held_out_log_density_, model.score(table[100:])
    assert held_out.mean() < new + 0.3 < model.log_density_.mean()
    assert held_out[7] == held_out[100] == held_out[101] < model.log_density_[7]


def two_blobs(rows, rng):
    return rng.normal(0, 0.25, (rows, 2)) + rng.integers(2, size=(rows, 1)) * 2


@pytest.mark.parametrize("kind", [GTM, HierarchicalGTM])
def test_a_small_table_gets_a_noise_as_wide_as_new_rows_need(kind, monkeypatch):
    table, new = np.split(two_blobs(2200, np.random.default_rng(0)), [200])
    # Other values are shuffled otherwise, and where a tree splits depends on that shuffle.
    monkeypatch.setattr(preparation, "row_hashes", lambda table: table[:, 0].argsort().argsort())
    model = kind(random_state=0).fit(table)
    truth = -np.log(2 * 2 * np.pi * np.e * 0.25**2)
    assert model.score(new) > truth - 0.25
    assert model.held_out_log_density_.mean() == pytest.approx(model.score(new), abs=0.2)
    other = kind(random_state=1 if kind is GTM else 0).fit(table[::-1] * [1e3, 1e-3])
    assert other.score(new * [1e3, 1e-3]) == pytest.approx(model.score(new), abs=1e-6)


def test_a_table_with_ample_rows_is_fitted_only_once(monkeypatch):
    monkeypatch.delattr(fitting, "refit")
    assert GTM(**SETTLED).fit(two_blobs(600, np.random.default_rng(0))).converged_


def test_types_choose_the_noise_and_words_come_back():
    frame = MIXED.assign(kind_0=MIXED.kind_0.astype(str), flag_0=MIXED.flag_0.astype("boolean"))
    frame.loc[:39, "kind_0"], frame.loc[:9, "flag_0"] = "?", pd.NA
    model = GTM(**QUICK).fit(frame)
    kinds = [model.noise_[name] for name in ("size_0", "count_0", "flag_0", "kind_0", "kind_1")]
    assert kinds == ["gaussian", "poisson", "bernoulli", "categorical", "categorical"]
    drawn = model.decode(model.sample(4000)[0])
    np.testing.assert_allclose(drawn.iloc[:, 3:12].mean(), MIXED.iloc[:, 3:12].mean(), rtol=0.12)
    assert np.isfinite(model.score_samples(drawn)).all()
    assert (model.decode(model.sample(5, given={"kind_1": "c"})[0]).kind_1 == "c").all()
    filled = model.impute(frame[:40])
    commonest = MIXED.kind_0[:40].value_counts(normalize=True).max()
    assert (model.decode(filled.values).kind_0 == MIXED.kind_0[:40]).mean() > commonest
    assert np.isnan(filled.lower[:, 12]).all()
    assert (model.inverse_transform(model.grid_)[:, 6] % 1 > 0).all()


def test_words_that_pandas_read_as_numbers_are_not_taken_for_codes():
    frame = pd.DataFrame({"size": SHEET[:, 0], "rooms": pd.Categorical(["1", "2", "3+"] * 40)})
    model = GTM(**QUICK).fit(frame)
    read_again = frame[:2].assign(rooms=[1, 2])
    np.testing.assert_array_equal(model.score_samples(read_again), model.score_samples(frame[:2]))
    with pytest.raises(ValueError, match="like an identifier"):
        GTM(**QUICK).fit(frame.assign(name=[f"r{at}" for at in range(120)]))


def test_one_flag_does_not_blur_the_other_columns():
    table = np.column_stack([SHEET, SHEET[:, 0] > np.median(SHEET[:, 0])])
    model = GTM(**FINER).fit(table)
    assert model._maps[0].parts[0].variance.max() < 1 / 3 / 3


def test_a_tree_that_had_no_time_to_grow_has_not_converged(monkeypatch):
    grow = Grower.grow

    def late(grower, *given):
        grower.workers.stop.is_asked = True
        return grow(grower, *given)

    monkeypatch.setattr(Grower, "grow", late)
    with pytest.warns(ConvergenceWarning):
        HierarchicalGTM(**SETTLED).fit(SHEET)


def test_named_noise_works_on_an_array_with_copies():
    counts = MIXED.count_0.to_numpy(float)
    codes = 1e7 + 3 * MIXED.kind_0.cat.codes.to_numpy(float)
    table = np.column_stack([counts, codes, 0.1 * codes, MIXED.size_0])
    model = GTM(**QUICK, noise={0: "poisson", 1: "categorical"}).fit(table)
    assert model.notes_ == ["Column 2 copies 1 and was not fitted."]
    every = [[count, code, np.nan, np.nan] for count in range(60) for code in np.unique(codes)]
    assert np.exp(model.score_samples(every)).sum() == pytest.approx(1)
    assert set(model.sample(200)[0][:, 1]) == set(codes)


@pytest.mark.parametrize(
    ("case", "least"), [("found_blocks", 1), ("hierarchy", 1), ("time", 1), ("mixed", 1)]
)
def test_each_extension_beats_its_rival_on_held_out_rows(case, least):
    make, model, rival = worth.CASES[case]
    table = make(800, np.random.default_rng(0))
    model = type(model)(**model.get_params() | SETTLED).fit(table[:500])
    if rival is worth.plain:
        theirs = GTM(**SETTLED).fit(table[:500]).score(table[500:])
    else:
        theirs = rival(table[:500], table[500:]).mean()
    assert model.score(table[500:]) > theirs + least


def test_blocks_are_found():
    model = GTM(**FINER, covariance="blocks").fit(tables.correlated(500, np.random.default_rng(1)))
    assert model.blocks_ == np.arange(12).astype(str).reshape(3, 4).tolist()


def test_saliency_ranks_real_columns_above_noise():
    rng = np.random.default_rng(0)
    table = np.hstack([tables.sheet(300, rng, 6), rng.normal(size=(300, 6))])
    model = GTM(**SETTLED, saliency=True).fit(table)
    assert model.saliency_[:6].min() > 0.5 > model.saliency_[6:].max()


@pytest.mark.slow
def test_message_length_finds_the_sheets_and_leaves_a_blob_whole():
    table, truth = tables.sheets(450, np.random.default_rng(0), 3)
    counts = []
    for seed in range(9):
        model = HierarchicalGTM(**SETTLED | {"random_state": seed}).fit(table)
        assert homogeneity_score(truth, model.labels_) == pytest.approx(1)
        counts.append(model.n_clusters_)
    # About one seed in eight gives one sheet a third map.
    assert np.median(counts) <= 6
    assert (np.diff(np.bincount(model.labels_)) <= 0).all()
    np.testing.assert_array_equal(model.predict(table), model.labels_)
    blob = np.random.default_rng(0).normal(size=(300, 3))
    assert HierarchicalGTM(**SETTLED).fit(blob).n_clusters_ == 1


def test_a_loaded_hierarchy_splits_where_the_user_points(tmp_path):
    table, truth = tables.sheets(240, np.random.default_rng(0), 3)
    HierarchicalGTM(**QUICK, max_depth=0).fit(table).save(tmp_path / "model.nc")
    model = wmm.load(tmp_path / "model.nc")
    before, points = model.score(table), [model.map_[truth == at].mean(0) for at in range(3)]
    model.split(0, points)
    np.testing.assert_array_equal(model.leaves_[model.labels_], truth + 1)
    assert model.score(table) > before + 1
    first, labels, nodes = model.project(node=1), model.labels_, model.leaves_
    model.split(2, [[-0.5, 0], [0.5, 0]])
    np.testing.assert_array_equal(model.labels_[truth != 1], labels[truth != 1])
    assert set(model.labels_[truth == 1]) == {list(nodes).index(2), 3}
    np.testing.assert_array_equal(model.project(table, node=1), first)
    assert model.tree_.parent.tolist() == [-1, 0, 0, 0, 2, 2]
    under = model.node_probabilities(table)
    np.testing.assert_allclose(under[:, [0, 2]].T, [np.ones(240), under[:, 4:].sum(1)])
    rows, labels = model.sample(300)
    assert (model.predict(rows) == labels).mean() > 0.9
    for node, places, cause in [
        (0, points, "already split"),
        (9, points, "from 0 to 5"),
        (1, [[0, 0]], "two or more"),
        (1, [[0, 0], [5, 0]], "-1 to 1"),
        (1, [[0, 0], [0, 0]], "nearest to the point"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.split(node, places)


def test_a_hierarchy_of_mixed_columns_splits_and_has_a_geometry():
    model = HierarchicalGTM(**QUICK, max_depth=0).fit(MIXED)
    before = model.score(MIXED)
    assert model.split(0, [[-0.5, 0], [0.5, 0]]).score(MIXED) > before + 0.1
    assert not np.allclose(model.magnification(node=1), model.magnification(node=2), rtol=0.1)
    assert set(model.decode(model.sample(200)[0]).kind_0) == set("abcd")


def test_the_time_model_predicts_and_notices_a_jump():
    table = tables.orbit(700, np.random.default_rng(0))
    model = TemporalGTM(**SETTLED).fit(table[:500], lengths=[200, 300])
    new = table[500:].copy()
    assert np.std(model.predict_next(new)[:-1] - new[1:]) < 0.9 * np.std(new[:-1] - new[1:])
    for method in model.score_samples, model.transform, model.filter, model.likeliest_path:
        np.testing.assert_allclose(
            method(new, lengths=[80, 120])[80:], method(new[80:]), atol=1e-12
        )
    np.testing.assert_allclose(model.smooth(new)[-1], model.filter(new)[-1], atol=1e-12)
    np.testing.assert_allclose(model.score_samples(new)[:50], model.score_samples(new[:50]))
    drawn = model.sample(500)[0]
    assert np.diff(drawn, axis=0).std() < 0.8 * np.diff(drawn[::6], axis=0).std()

    unseen = np.where(np.arange(200)[:, None] % 5 == 2, np.nan, new)
    assert (model.impute(unseen).values - new)[2::5].std() < 0.6 * new.std(0).mean()
    # Rows from half a turn away are ordinary, but not where they now stand.
    moved, jumbled = np.arange(10, 180, 20), new.copy()
    jumbled[moved] = new[moved + 12]
    detector = wmm.NoveltyDetector(model, 0.05)
    assert (detector.predict(jumbled)[moved] < 0).mean() > 0.6
    assert (detector.predict(new) < 0).mean() < 0.15


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (GTM(1), "grid_size must"),
        (TemporalGTM(41), "from 2 to 40"),
        (GTM(4, basis_size=5), "cannot be more"),
        (GTM(alpha=0), "alpha"),
        (HierarchicalGTM(max_depth=-1), "max_depth"),
        (GTM(noise="normal"), "noise must"),
        (GTM(noise={"height": "poisson"}), "noise names 'height'"),
        (GTM(noise={"size_1": "poisson"}), "Row 0 of column size_1 .* a count"),
        (GTM(noise={"count_0": "bernoulli"}), "one of 0, 1"),
        (GTM(noise={"kind_0": "gaussian"}), "kind_0 holds 4 words"),
        (GTM(noise={"size_0": "categorical"}), "400 categories"),
        (GTM(covariance=["size_0", "size_1"]), "list groups"),
        (GTM(covariance=[[0, 1], [1, 2]]), "size_1 twice"),
        (GTM(covariance=[[0, "flag_0"]]), "not Gaussian"),
        (GTM(saliency=True), "count_0 is not one"),
        (GTM(saliency=True, covariance="blocks"), "diagonal"),
    ],
)
def test_arguments_that_cannot_be_honoured_are_refused(model, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(MIXED)


def test_bad_cells_and_requests_get_their_cause():
    stray = MIXED.assign(size_1=MIXED.size_1.astype(str).mask(MIXED.index == 7, "<0.5"))
    with pytest.raises(ValueError, match=r"Row 7 of column size_1 is '<0\.5'"):
        GTM().fit(stray)
    with pytest.raises(ValueError, match="add up to 3"):
        TemporalGTM().fit(SHEET, lengths=[1, 2])
    with pytest.raises(NotFittedError):
        GTM().magnification()
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = GTM(**SETTLED, max_time=1e-9).fit(MIXED)
    assert model.n_iter_ == 0
    with pytest.raises(ValueError, match="Row 0 of column kind_1 is 'z', which is not one of a, b"):
        model.score_samples(MIXED.assign(kind_1="z"))
    with pytest.raises(ValueError, match="feature names"):
        model.transform(MIXED[MIXED.columns[::-1]])
    with pytest.raises(ValueError, match="direction"):
        model.curvature(direction=[0, 0])


def test_a_fit_whose_noise_there_was_no_time_to_widen_has_not_converged(monkeypatch):
    def interrupted(model, blank, effort, workers, rows):
        workers.stop.is_asked = True
        return model

    monkeypatch.setattr(fitting, "refit", interrupted)
    with pytest.warns(ConvergenceWarning):
        assert not GTM().fit(two_blobs(200, np.random.default_rng(0))).converged_


def test_booleans_are_flags_in_whatever_type_pandas_holds_them():
    model, flags = GTM(**QUICK).fit(MIXED), MIXED.flag_0.mask(MIXED.index == 0)
    assert flags.dtype == object
    expected = model.score_samples(MIXED.assign(flag_0=flags.astype(float)))
    for table in MIXED.assign(flag_0=flags), MIXED.assign(flag_0=flags).astype(object):
        np.testing.assert_array_equal(model.score_samples(table), expected)
    for given in {"flag_0": np.True_}, pd.Series({"flag_0": True, "kind_0": "b"}):
        assert model.decode(model.sample(5, given=given)[0]).flag_0.all()


def test_held_out_refits_are_made_once_for_all_detectors_and_saved(tmp_path, monkeypatch):
    model = GTM(**QUICK).fit(SHEET)
    offset = wmm.NoveltyDetector(model).fit().offset_
    model.save(tmp_path / "model.nc")
    monkeypatch.delattr(fitting, "refit")
    for again in model, wmm.load(tmp_path / "model.nc"):
        assert wmm.NoveltyDetector(again).fit().offset_ == offset


def test_a_tree_that_does_not_split_is_the_gtm_of_its_table():
    # Maps of so many columns are too dear to split, and a GTM of so many rows has a finer basis.
    table = tables.sheet(260, np.random.default_rng(0), 40)
    one, tree = (
        kind(max_iter=15, tol=0, random_state=0).fit(table) for kind in (GTM, HierarchicalGTM)
    )
    assert tree.n_clusters_ == 1 and tree.basis_size_ == one.basis_size_ == 5
    np.testing.assert_allclose(tree.score_samples(table + 0.1), one.score_samples(table + 0.1))


def test_a_few_leaves_share_out_a_gtms_basis_and_keep_their_rows():
    table, truth = tables.sheets(500, np.random.default_rng(0), 2)
    tree = HierarchicalGTM(max_depth=1, max_children=2, max_iter=15, tol=0, random_state=0).fit(
        table
    )
    assert tree.n_clusters_ == 2 and tree.basis_size_ == 5
    assert homogeneity_score(truth, tree.labels_) == pytest.approx(1)
    for cluster, node in enumerate(tree.leaves_):
        middle = tree.map_[tree.labels_ == cluster].mean(0)
        np.testing.assert_allclose(tree.tree_.loc[node, ["map_1", "map_2"]], middle, atol=0.02)
