"""The table of characteristics and the methods paragraph."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import wmm
from tests.cli.conftest import sketches, working_directory  # noqa: F401
from tests.cli.running import command
from tests.quick_fits import quick, specimens
from tests.report.cases import IMAGE, blobs, mixture
from wmm.report import characteristics, methods

pytestmark = pytest.mark.xdist_group("report")


def with_outcomes():
    rng, table = np.random.default_rng(1), specimens()
    days = np.where(np.arange(240) % 40, rng.normal(-20 + np.arange(240) % 3, 4).round(), np.nan)
    died, rare = rng.choice(["no", "yes"], 240), np.arange(240) < 4
    return table.assign(days=days, died=died, rare=rare, id=[f"S{at}" for at in range(240)])


def numbers_in(text):
    return [float(word.strip("(),%")) for word in text.replace("−", "-").split()]


def test_the_table_has_each_clusters_quartiles_counts_and_missing_cells():
    table, model = with_outcomes(), quick()
    found = characteristics(model, table, outcomes=["days"]).set_index(["variable", "statistic"])
    for cluster, own in table.groupby(model.labels_):
        cells = found[f"cluster {cluster}"]
        for name, slack in ("mass", 0.05), ("length", 0.05), ("days", 0.5):
            quartiles = own[name].quantile([0.5, 0.25, 0.75])
            np.testing.assert_allclose(
                numbers_in(cells[name, "median (Q1, Q3)"]), quartiles, atol=slack
            )
        north = (own.site == "north").sum()
        assert cells["site", "north, n (%)"] == f"{north} ({north / own.site.count():.1%})"
        assert cells["length", "missing, n"] == str(own.length.isna().sum())
    assert ("mass", "missing, n") not in found.index
    plain = characteristics(model)
    pd.testing.assert_frame_equal(plain, characteristics(model, table))
    assert "p" not in plain


def test_only_columns_that_did_not_make_the_clusters_are_tested():
    table, model = with_outcomes(), quick()
    found = characteristics(model, table, outcomes=["mass", "days", "died", "rare", "id"])
    tested = found[found.p != ""].set_index("variable")
    assert tested.test.to_dict() == {
        "days": "Kruskal–Wallis",
        "died": "chi-squared",
        "rare": "chi-squared, Monte Carlo",
    }
    days = stats.kruskal(*(own.dropna() for _, own in table.days.groupby(model.labels_)))
    died = stats.chi2_contingency(pd.crosstab(table.died, model.labels_))
    assert tested.p[:2].tolist() == [f"{days.pvalue:.3f}", f"{died.pvalue:.3f}"]
    assert "id" not in set(found.variable)


def test_the_column_of_known_labels_made_the_clusters_too():
    model, table = mixture()
    table = table.assign(kind=model.transduction_, age=np.arange(90.0))
    found = characteristics(model, table, outcomes=["kind", "age"])
    assert found.variable[found.p != ""].tolist() == ["age"]


def test_what_cannot_be_compared_is_refused():
    with pytest.raises(ValueError, match="'absent', which is no column"):
        characteristics(quick(), specimens(), outcomes=["absent"])
    with pytest.raises(ValueError, match="no clusters"):
        characteristics(wmm.PPCA().fit(blobs()))


def test_the_paragraph_states_what_this_fit_did():
    sampled, text = mixture()[0], methods(mixture()[0])
    for part in (
        "random seed 0",
        "warp='none'",
        "concentration ~ LN(0.02, 0.5)",
        "6 draws",
        "known class",
    ):
        assert part in text
    assert sampled.diagnostics_.verdict in text and "arXiv:1206.1846" in text and "rbf" not in text
    assert "runs no chains" in methods(quick()) and "LN(" not in methods(quick())
    assert "a level that we chose" in methods(quick().cut(2))
    assert "no fixed random seed" in methods(wmm.PPCA().fit(blobs()))


@pytest.mark.usefixtures("sketches")
def test_the_command_writes_both_and_a_cut_keeps_the_outcomes():
    table = with_outcomes().drop(columns=["site", "rare"]).rename(columns={"died": "=" + IMAGE})
    table.to_csv("in.csv", index=False, sep=";", decimal=",")
    options = "--method=quick", "--quiet", "--seed=7", "--ignore=days", "--show=days"
    assert command("fit", "in.csv", "--out=out", *options, f"--show=={IMAGE}").status == 0
    stated = json.loads(Path("out/summary.json").read_text("utf-8"))["methods"]
    page = Path("out/report.html").read_text("utf-8")
    assert stated["seed"] == 7 and f"wmm {stated['version']}" in stated["text"]
    assert stated["text"][:45] in page and stated["citation"] in page and IMAGE not in page
    assert command("cut", "out/model.nc", "2", "--out=two").status == 0
    for folder, count in ("two", 2), ("out", 3):
        found = pd.read_csv(f"{folder}/characteristics.csv", sep=";", dtype=str)
        assert found.filter(like="cluster").shape[1] == count
        assert found.dropna(subset="p").variable.tolist() == ["days", "'=" + IMAGE]
    assert found["all"][0] == "240 (100,0%)" and f"<td>{found['all'][1]}</td>" in page
