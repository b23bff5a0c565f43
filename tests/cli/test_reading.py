"""The options that say how to read a table, and reading back what the commands write."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import wmm
from tests.cli.cases import HALVES, PPCA, TREE, patients
from tests.cli.running import assert_refused, command

pytestmark = pytest.mark.usefixtures("sketches")

COMPARE = ["--model", "ppca", "--folds", 2, "--quiet"]


def printed(*words):
    outcome = command(*words)
    assert outcome.status == 0, outcome.err
    return pd.read_csv(io.StringIO(outcome.out))


def rows_read_by_each_command(*table):
    fit = command("fit", *table, *PPCA, "--out", "out", "--overwrite")
    assert fit.status == 0, fit.err
    compared = command("compare", *table, *COMPARE).out.split("log density of ")[1].split()[0]
    answers = (printed(name, "out/model.nc", *table) for name in ("predict", "impute"))
    return {len(pd.read_csv("out/clusters.csv")), int(compared), *map(len, answers)}


def test_every_command_is_told_of_the_header():
    patients(40)[["x", "y"]].to_csv("table.csv", index=False, header=False)
    assert rows_read_by_each_command("table.csv", "--header") == {39}
    assert rows_read_by_each_command("table.csv", "--no-header") == {40}


def test_every_command_is_told_of_the_sheet():
    with pd.ExcelWriter("book.xlsx") as book:
        for rows in 30, 40:
            patients(rows).to_excel(book, sheet_name=f"of {rows}", index=False)
    for rows in 30, 40:
        assert rows_read_by_each_command("book.xlsx", "--sheet", f"of {rows}") == {rows}


def with_codes(*codes, **dialect):
    table = patients()
    table["x"] = [*codes, *table.x[len(codes) :]]
    table.to_csv("table.csv", index=False, **dialect)


@pytest.mark.parametrize(
    ("options", "argument", "empty_rows"),
    [
        ("--missing ND", "auto", [0, 1]),
        ("--missing ND --missing -1", (-1,), [0, 2]),
        ("--missing ND --missing none", (), [0]),
    ],
)
def test_named_codes_are_fitted_imputed_and_split_as_empty_cells(options, argument, empty_rows):
    with_codes("ND", -999, -1)
    assert command("fit", "table.csv", *TREE, *options.split(), "--out", "out").status == 0
    model = wmm.load("out/model.nc")
    assert model.missing_values == argument
    assert np.flatnonzero(model.training_.gaps).tolist() == empty_rows
    assert_refused(command("impute", "out/model.nc", "table.csv"), "--missing")
    filled = printed("impute", "out/model.nc", "table.csv", "--missing", "ND")
    assert np.flatnonzero(filled.x_lower.notna()).tolist() == empty_rows
    assert not filled.x[empty_rows].isin([-999, -1]).any()
    assert command("split", "out/model.nc", *HALVES).status == 0
    assert pd.read_csv("wmm-split/clusters.csv").x[:3].tolist() == ["ND", "-999", "-1"]


def test_a_code_may_have_the_tables_decimal_comma():
    with_codes(-9.5, sep=";", decimal=",")
    command("fit", "table.csv", *PPCA, "--missing", "-9,5", "--out", "out")
    assert wmm.load("out/model.nc").missing_values == (-9.5,)


def test_a_models_codes_can_be_cleared_for_new_rows():
    with_codes(-999)
    command("fit", "table.csv", *PPCA, "--out", "out")
    for options, is_real in ([], False), (["--missing", "none"], True):
        rows = printed("predict", "out/model.nc", "table.csv", *options)
        assert (rows.log_density[0] < -100) == (rows.p_value[0] < 1e-4) == is_real
        assert (printed("impute", "out/model.nc", "table.csv", *options).x[0] == -999) == is_real


def test_a_comparison_scores_every_model_on_the_same_cells():
    def table_of(*codes, options=()):
        with_codes(*codes)
        return command("compare", "table.csv", *COMPARE, *options).out.split("Mean log")[1]

    empty = table_of(*[""] * 8)
    assert table_of(*[-1] * 8, options=["--missing", "-1"]) == empty
    # A code that the user did not name is pointed out.
    note = "Note: 8 cell(s) of -999 in column(s) x were taken as missing.\n"
    before, after = table_of(*[-999] * 8).split(note)
    assert before + after == empty
    assert table_of(*[-999] * 8, options=["--missing", "none"]) != empty


def test_rows_that_we_write_are_read_again_when_a_name_looks_like_a_formula():
    table = patients().rename(columns={"x": "=x", "y": "+y"})
    table.loc[0, "=x"] = np.nan
    table.to_csv("table.csv", index=False)
    command("fit", "table.csv", *PPCA, "--out", "out")
    model = wmm.load("out/model.nc")
    for words in ["impute", "out/model.nc", "table.csv"], ["sample", "out/model.nc"]:
        assert command(*words, "--out", "rows.csv", "--overwrite").status == 0
        assert Path("rows.csv").read_text().startswith("'=x,'+y")
        rows = printed("predict", "out/model.nc", "rows.csv")
        values = rows.iloc[:, :2].set_axis(["=x", "+y"], axis="columns")
        np.testing.assert_allclose(rows.log_density, model.score_samples(values))
