"""What the page and the model hold of the table, after a fit and after any splits."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import wmm
from tests.cli.cases import HALVES, PPCA, TREE, patients
from tests.cli.running import command, contents
from tests.fits import LEAST_EFFORT, quietly
from wmm.cli.results import Destination, write_derived

pytestmark = pytest.mark.usefixtures("sketches")

WORDS = {"BADGE", "SURNAME", "WARD"}
IN_PLACE = ["--out", "out", "--overwrite"]


@pytest.fixture(autouse=True)
def table(working_directory):
    patients().to_csv("table.csv", index=False)


def words_in(path):
    return {word for word in WORDS if re.search(rf"{word}\d".encode(), Path(path).read_bytes())}


@pytest.mark.parametrize(
    ("options", "shared"),
    [
        ("", WORDS),
        ("--ignore SURNAME", {"BADGE", "WARD"}),
        ("--ignore surname --ignore id --show ID", {"BADGE", "WARD"}),
        ("--columns x,y", set()),
        ("--columns x,y --show id --truth ward", {"BADGE", "WARD"}),
        ("--ignore ward --truth ward", {"BADGE", "SURNAME"}),
        ("--no-rows", set()),
    ],
)
def test_a_left_out_column_reaches_neither_page_nor_model(options, shared):
    fit = "fit", "table.csv", *TREE, *options.split()
    for words in fit, ("split", "out/model.nc", *HALVES):
        outcome = command(*words, *IN_PLACE)
        assert outcome.status == 0, outcome.err
        assert words_in("out/report.html") == shared
        assert words_in("out/clusters.csv") == WORDS
        assert wmm.load("out/model.nc").column_names() == ["x", "y"]
        assert ("holds rows of the table" in outcome.out) == (options != "--no-rows")
        assert ("surname" in Path("out/report.html").read_text()) == ("SURNAME" in shared)


def test_a_page_without_rows_has_no_fitted_value_either():
    values = patients().x.astype(str)[patients().x.astype(str).str.len() > 5]
    for options, expected in ([], 1), (["--no-rows"], 0):
        command("fit", "table.csv", *PPCA, *IN_PLACE, *options)
        text = Path("out/report.html").read_text()
        own = text[: text.index("<script")] + text[text.rindex("<script") :]
        assert np.mean([value in own for value in values]) == expected


def test_splits_add_up_keep_the_other_numbers_and_write_all_the_results():
    awkward = patients().rename(columns={"id": "cluster", "x": "=x"})
    awkward.loc[3, ["surname", "ward"]] = "=two\nlines", "'-5"
    awkward.to_csv("table.csv", index=False, sep=";", decimal=",")
    options = "--ignore", "surname", "--truth", "ward"
    assert command("fit", "table.csv", *TREE, *options, "--out", "out").status == 0
    first, facts = contents(Path("out")), json.loads(Path("out/summary.json").read_text())
    assert facts["table"]["line_of_row"] == {"0": 2, "4": 7}

    def rows():
        return pd.read_csv("out/clusters.csv", sep=";", dtype=str)

    for count, node in enumerate([0, 1, 2], 2):
        before, old = rows(), wmm.load("out/model.nc")
        assert command("split", "out/model.nc", "--node", node, *HALVES, *IN_PLACE).status == 0
        model, labels = wmm.load("out/model.nc"), rows().cluster.astype(int)
        assert model.n_clusters_ == count
        np.testing.assert_array_equal(labels, model.labels_)
        others = old.leaves_[old.labels_] != node
        np.testing.assert_array_equal(labels[others], old.labels_[others])
        pd.testing.assert_frame_equal(rows().iloc[:, :5], before.iloc[:, :5])
        assert f"{count} clusters, from a tree" in Path("out/report.html").read_text()
    assert contents(Path("out")).keys() == first.keys()
    last = json.loads(Path("out/summary.json").read_text())
    assert last["fit"]["leaves"] == model.leaves_.tolist() and last["truth"]["rows"] == 120
    assert (last["table"], last["set_aside"]) == (facts["table"], facts["set_aside"])
    assert words_in("out/report.html") == {"BADGE", "WARD"}


def test_a_summary_that_names_no_shared_columns_gives_a_page_without_them():
    command("fit", "table.csv", *TREE, "--out", "out")
    facts = json.loads(Path("out/summary.json").read_text())
    del facts["table"]
    Path("out/summary.json").write_text(json.dumps(facts))
    assert command("split", "out/model.nc", *HALVES).status == 0
    assert words_in("wmm-split/clusters.csv") == WORDS and not words_in("wmm-split/report.html")


@pytest.mark.parametrize("has_names", [True, False])
def test_a_model_is_not_given_the_rows_of_other_results(has_names):
    command("fit", "table.csv", *TREE, "--out", "out")
    values = patients()[["x", "y"]][::-1]
    tree = wmm.HierarchicalGTM(6, max_depth=0, tol=0, max_iter=5)
    tree.fit(values if has_names else values.to_numpy()).save("out/other.nc")
    outcome = command("split", "out/other.nc", *HALVES)
    assert outcome.status == 0 and "only fitted columns" in outcome.out
    again = "split", "wmm-split/model.nc", "--node", 1, *HALVES, "--overwrite", "--no-rows"
    assert "No results" not in command(*again).out
    rows = pd.read_csv("wmm-split/clusters.csv")
    np.testing.assert_array_equal(rows.iloc[:, :2], values)
    assert rows.cluster.nunique() == 3 and not words_in("wmm-split/clusters.csv")


def test_a_derived_model_that_lacks_some_rows_labels_them_and_leaves_their_novelty_empty():
    values = patients()[["x", "y"]]
    values.loc[7] = 1e6
    model = quietly(values, warp="none", **LEAST_EFFORT)
    write_derived(model, Path("model.nc"), list, Destination(Path("out"), False))
    rows = pd.read_csv("out/clusters.csv")
    np.testing.assert_array_equal(rows.cluster, model.labels_)
    assert np.flatnonzero(rows.x.isna()).tolist() == np.flatnonzero(rows.p_value.isna()).tolist()
    assert rows.x.count() == 119


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_rows_are_utf_8_and_messages_whole_whatever_the_locale(encoding):
    table = patients().rename(columns={"x": "Łuk"}).assign(ward="Łódź 東京")
    table.to_csv("table.csv", index=False)
    command("fit", "table.csv", *PPCA, "--out", "out")
    for words in ["predict", "table.csv"], ["impute", "table.csv"], ["sample"]:
        words.insert(1, "out/model.nc")
        outcome = command(*words, encoding=encoding)
        assert outcome == command(*words) and outcome.out.startswith("Łuk,y")
    table.drop(columns="ward").to_csv("table.csv", index=False)
    outcome = command("fit", "table.csv", *PPCA, "--out", "東京", encoding=encoding)
    assert outcome.status == 0 and r"\u0141uk" in outcome.out and r"\u6771\u4eac" in outcome.out
