"""Codes such as −999 are missing cells, in the training table and in new rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

import wmm
from tests.estimators.old_formats import MODELS as OLD_MODELS
from tests.fits import LEAST_EFFORT
from wmm.cli.catalogue import MODELS
from wmm.estimators.missing_values import find_codes, without_codes

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
    pytest.mark.xdist_group("saved"),
]

CLEAN = pd.DataFrame(
    np.random.default_rng(0).normal([12, 1500, 6.5], [2, 300, 0.4], (60, 3)),
    columns=["length", "mass", "ph"],
)
HOLED = CLEAN.assign(ph=CLEAN.ph.mask(CLEAN.index % 8 == 3))
CODED = HOLED.fillna(-999)
SMALL_GRID = {"grid_size": 4, "basis_size": 2, "max_iter": 5}


def taken(column, asked="auto"):
    table = np.asarray(column, float)[:, None]
    return np.isnan(without_codes(table, find_codes(table, asked, np.ones(1, bool))))[:, 0]


@pytest.mark.parametrize(
    "model",
    [
        wmm.PPCA(),
        wmm.GTM(**SMALL_GRID),
        wmm.HierarchicalGTM(max_depth=0, **SMALL_GRID),
        wmm.TemporalGTM(**SMALL_GRID),
        wmm.WarpedMixture(warp="none", **LEAST_EFFORT),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_code_gives_the_fit_of_empty_cells_and_a_note(model, tmp_path):
    coded, holed = (clone(model).set_params(random_state=0).fit(X) for X in (CODED, HOLED))
    assert coded.notes_ == ["8 cell(s) of -999 in column(s) ph were taken as missing."]
    assert not holed.notes_ and not holed.missing_values_
    pd.testing.assert_frame_equal(coded.annotate(), holed.annotate())
    coded.save(tmp_path / "model.nc")
    loaded = wmm.load(tmp_path / "model.nc")
    assert loaded.missing_values_["ph"] == [-999]
    assert_array_equal(loaded.score_samples(CODED), holed.score_samples(HOLED))
    assert_array_equal(loaded.impute(CODED[:5]), holed.impute(HOLED[:5]))


@pytest.mark.parametrize("name", sorted({estimator for estimator, _ in MODELS.values()}))
@pytest.mark.parametrize("wrong", [-999, "none", ["-999"], [np.nan], None, {"ph": -999}])
def test_every_estimator_refuses_what_is_no_list_of_codes(name, wrong):
    with pytest.raises(ValueError, match="missing_values must be 'auto' or a list"):
        getattr(wmm, name)(missing_values=wrong).fit(CLEAN)


@pytest.mark.parametrize("code", [-999, -9999, 999, 99, -99.9, -999.25, 9999999999, -32768, 1e20])
def test_customary_codes_are_found(code):
    assert_array_equal(taken(HOLED.ph.fillna(code)), HOLED.ph.isna())


@pytest.mark.parametrize("code", [-99.9, -9999, 1e20])
def test_codes_are_found_in_single_precision(code):
    assert_array_equal(taken(HOLED.ph.fillna(code).astype(np.float32)), HOLED.ph.isna())


def test_several_codes_and_a_negative_one_among_amounts_are_found():
    assert taken([-999, -888, 999, *CLEAN.ph]).sum() == 3
    assert taken([-999, *np.linspace(0, 1e6, 50)]).sum() == 1


@pytest.mark.parametrize(
    "column",
    [
        [*CLEAN.ph, 998.2, 999, 999, 999.5, 1001],
        [*CLEAN.ph, *[500] * 8],
        [*CLEAN.ph + 1000, *[0] * 8],
        [*CLEAN.mass, 999, 999],
        [*CLEAN.mass - 1500, -999],
        [0] * 30 + [99] * 30,
    ],
    ids=["remote group", "remote ties", "zeros", "within", "signed", "two values"],
)
def test_real_values_are_no_codes(column):
    assert not taken(column).any()


def test_a_code_applies_to_other_columns_only_where_it_is_far_outside():
    model = wmm.PPCA().fit(HOLED.fillna(999))
    assert model.missing_values_ == {"length": [999], "ph": [999]}


def test_codes_can_be_named_or_turned_off(tmp_path):
    assert not wmm.PPCA(missing_values=()).fit(CODED).training_.gaps.any()
    table = HOLED.fillna(0).to_numpy()
    model = wmm.PPCA(missing_values=(0, -1)).fit(table)
    assert model.training_.gaps.sum() == 8 and not np.isnan(table).any()
    model.save(tmp_path / "model.nc")
    loaded = wmm.load(tmp_path / "model.nc")
    assert loaded.get_params() == model.get_params()
    assert_array_equal(loaded.transform([[-1, 1400, 6]]), model.transform([[np.nan, 1400, 6]]))


def test_a_code_is_not_novel():
    detector = wmm.NoveltyDetector(wmm.PPCA(random_state=0)).fit(CODED)
    row = CLEAN.mean().to_frame().T
    assert detector.predict(row.assign(ph=-999))[0] == 1
    assert detector.predict(row.assign(ph=-500))[0] == -1


def test_counts_may_hold_codes_but_words_and_flags_do_not():
    frame = CLEAN.assign(kind=["a", "b"] * 30, flag=CLEAN.ph > 6.5, eggs=[-1, 2, 3, 5] * 15)
    model = wmm.GTM(noise={"eggs": "poisson"}, missing_values=[-1, 0], **SMALL_GRID).fit(frame)
    assert_array_equal(model.training_.gaps, frame.eggs < 0)
    assert np.isfinite(model.score_samples(frame)).all()


def test_an_old_model_has_no_codes():
    model = wmm.load(OLD_MODELS[0])
    assert model.missing_values == () and model.missing_values_ == {}
