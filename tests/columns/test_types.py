"""Which type each column is given, and that every answer keeps to it."""

import functools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

import wmm
from tests.columns.cases import STAGES, fitted, hidden, patients
from tests.tree.cases import blobs, quick

FRAME, SICK = patients()
TYPES = {
    "balance": "continuous",
    "copper": "positive",
    "saturation": "share",
    "visits": "count",
    "pain": "ordinal",
    "smokes": "binary",
    "stage": "ordinal",
    "ward": "category",
}


@functools.cache
def detector():
    return wmm.NoveltyDetector(fitted(), 0.1)


def assert_in_support(rows):
    _, copper, saturation, visits, pain, smokes, stage = rows.T[:7]
    assert (copper > 0).all() and ((saturation > 0) & (saturation < 1)).all()
    assert (visits >= 0).all() and (visits == visits.round()).all()
    assert set(pain) <= {1, 2, 3, 4, 5} and set(smokes) <= {0, 1} and set(stage) <= {0, 1, 2}


def test_types_are_found_from_dtypes_and_values():
    assert fitted().column_types_ == TYPES and fitted().categories_["stage"] == STAGES
    assert adjusted_rand_score(SICK, fitted().labels_) > 0.95


def test_a_few_rows_say_nothing_of_a_type():
    assert set(quick(FRAME[["copper", "visits"]][:12]).column_types_.values()) == {"continuous"}


def test_samples_keep_to_the_types_without_piling_up_at_an_end():
    rows = fitted().sample(20_000)[0]
    assert_in_support(rows)
    assert len(np.unique(rows[:, 1:3])) == 2 * len(rows)
    assert_allclose(rows[:, 3:6].mean(0), FRAME.iloc[:, 3:6].mean(), rtol=0.06)
    assert_in_support(fitted().sample(500, given={"stage": "severe", "visits": 0})[0])


def test_imputed_values_and_intervals_keep_to_the_types():
    values, lower, upper = fitted().impute(hidden(FRAME[:60]))
    for rows in values, lower, upper:
        assert_in_support(rows)
    assert (lower[:, :7] <= upper[:, :7]).all() and (lower[:, 6] < upper[:, 6]).any()


@pytest.mark.parametrize(
    ("column", "value"),
    [("copper", -0.01), ("saturation", 1.001), ("visits", 2.5), ("visits", -1), ("pain", 6)],
)
def test_a_value_outside_its_type_is_novel_and_keeps_a_finite_score(column, value):
    row = FRAME[:1].assign(**{column: value})
    judged = detector().annotate(row)
    assert judged.novel.item() and judged.to_blame.item() == column
    assert np.isfinite(fitted().score(row)) and fitted().predict(row) == fitted().labels_[0]
    with pytest.raises(ValueError, match=f"Column {column} cannot have the value"):
        fitted().sample(given={column: value})


def test_false_alarms_keep_their_rate():
    assert 0.04 < (detector().predict(patients(2000, seed=1)[0]) < 0).mean() < 0.16


def test_the_units_of_a_column_change_only_the_density():
    other = quick(FRAME.assign(copper=FRAME.copper * 1024), n_clusters=2)
    assert adjusted_rand_score(other.labels_, fitted().cut(2).labels_) > 0.95
    assert other.log_density_.mean() + np.log(1024) == pytest.approx(
        fitted().log_density_.mean(), abs=0.1
    )


def test_declared_types_override_and_are_saved(tmp_path):
    asked = {"visits": "continuous", 4: "category", "stage": "category"}
    model = quick(FRAME, column_types=asked)
    model.save(tmp_path / "model.nc")
    same = wmm.load(tmp_path / "model.nc")
    changed = {"visits": "continuous", "pain": "category", "stage": "category"}
    assert same.column_types_ == model.column_types_ == TYPES | changed
    assert same.column_types == changed and same.categories_["pain"] == list("12345")
    assert_array_equal(same.score_samples(FRAME), model.score_samples(FRAME))
    assert set(same.decode(same.sample(9, given={"pain": 2})[0]).pain) == {"2"}
    assert_array_equal(same.sample(50)[0], model.sample(50)[0])


def test_one_type_may_stand_for_all_numbers_and_a_fit_s_types_may_be_given_back():
    frame = FRAME.assign(one=1.0, again=2 * FRAME.balance)
    plain = quick(frame, column_types="continuous").column_types_
    assert list(plain.values()) == [
        *["continuous"] * 6,
        *["ordinal", "category", "constant", "derived"],
    ]
    assert quick(frame, column_types=plain).column_types_ == plain


def test_levels_need_not_be_evenly_spaced_and_percentages_end_at_a_hundred():
    table = np.column_stack(
        [np.array([0.5, 1, 2, 5, 10])[FRAME.pain.astype(int) - 1], 100 * FRAME.saturation]
    )
    rows = quick(table, column_types={0: "ordinal", 1: "share"}).sample(5000)[0]
    assert set(rows[:, 0]) == {0.5, 1, 2, 5, 10} and 99 < rows[:, 1].max() < 100


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"column_types": {"balance": "positive"}}, "of column balance is -"),
        ({"column_types": {"copper": "count"}}, "Row 0 of column copper .* whole number"),
        ({"column_types": {"pain": "binary"}}, "pain has 5 different values"),
        ({"column_types": {"ward": "ordinal"}}, "whose order is unknown"),
        ({"column_types": {"ward": "count"}}, "its type cannot be count"),
        ({"column_types": {"age": "count"}}, "column_types names 'age'"),
        ({"column_types": {"pain": "likert"}}, "column_types must be one of"),
        ({"column_types": ["count"]}, "column_types must be one of"),
        ({"column_types": "count", "method": "auto", "join": False}, "With join=False"),
    ],
)
def test_a_type_that_cannot_be_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        wmm.WarpedMixture(**{"method": "quick"} | arguments).fit(FRAME)


def test_a_category_in_an_array_needs_codes_from_zero():
    table = FRAME[["balance", "pain"]].to_numpy()
    with pytest.raises(ValueError, match="must have the codes 0, 1"):
        quick(table, column_types={1: "category"})
    model = quick(table - [0, 1], column_types={1: "category"})
    assert model.categories_ == {"1": list("01234")}


@pytest.mark.parametrize(("turn", "start"), [(360, 0), (2 * np.pi, -np.pi)])
def test_a_cluster_of_angles_may_lie_across_the_ends_of_the_turn(turn, start):
    rng = np.random.default_rng(0)
    heading = start + turn * ((SICK / 2 + rng.normal(0, 0.04, len(SICK))) % 1)
    frame = pd.DataFrame({"heading": heading, "speed": rng.normal(50 + 30 * SICK, 6)})
    model = quick(frame, column_types={"heading": "angle"})
    assert adjusted_rand_score(SICK, model.labels_) > 0.95
    drawn = model.sample(2000)[0][:, 0]
    assert (drawn >= start).all() and (drawn <= start + turn).all()
    assert_allclose(model.score_samples(frame + np.array([turn, 0])), model.log_density_)
    value, lower, upper = (
        (part[0, 0] - start) / turn
        for part in model.impute(frame[:1].assign(heading=np.nan, speed=50))
    )
    assert min(value, 1 - value) < 0.05 and lower > 0.8 and upper < 0.2


def test_a_shared_scale_may_be_declared():
    table = blobs()[0] * [1, 0.1, 0.01]
    assert_allclose(quick(table, scale="shared").training_.scaling.scale, table[:, 0].std())
    with pytest.raises(ValueError, match="scale must be one of True, False, not 'shared'"):
        wmm.PPCA(scale="shared").fit(table)
