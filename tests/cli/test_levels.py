"""The quick method and the tree's levels, through the commands."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import wmm
from tests.cli.running import assert_refused, command, contents
from tests.quick_fits import quick, specimens
from wmm.cli import figures

pytestmark = pytest.mark.usefixtures("sketches")

QUICK = "--method", "quick", "--quiet"
OLD_MIXTURE = Path(__file__).parents[1] / "estimators" / "format_1" / "WarpedMixture.nc"


@pytest.fixture
def fitted():
    specimens().to_csv("table.csv", index=False)
    outcome = command("fit", "table.csv", "--out", "out", "--truth", "site", *QUICK)
    assert outcome.status == 0, outcome.err
    return outcome


def test_a_quick_fit_leads_with_its_clarity_and_writes_its_levels_but_no_traces(fitted):
    assert "\nThe answer is clear: 3 clusters, with probability" in fitted.out
    assert "osterior" not in fitted.out
    written = fitted.out.split("Written to out: ")[1].splitlines()[0].split(", ")
    assert sorted(written) == sorted(path.name for path in Path("out").glob("[!.]*"))
    assert {"levels.csv", "tree.png"} <= set(written) and "traces.png" not in written
    levels, own = pd.read_csv("out/levels.csv"), wmm.load("out/model.nc").levels()
    np.testing.assert_allclose(levels.probability, own.probability)
    assert levels.smaller_rows[1] + levels.larger_rows[1] == 240
    assert levels.splits[1:].tolist() == own.splits[1:].tolist()
    facts = json.loads(Path("out/summary.json").read_text(), parse_constant=pytest.fail)
    assert facts["diagnostics"]["clear"] and facts["diagnostics"]["r_hat"] is None
    assert facts["levels"][2]["splits"] == own.splits[2]


def test_three_columns_are_pictured_in_pairs_and_two_as_they_are(monkeypatch):
    drawn = {}
    monkeypatch.setattr(figures, "save", lambda draw, _, path, *__: drawn.update({path.stem: draw}))
    for model, expected in (quick(), wmm.plot.pairs), (quick("mass", "length"), wmm.plot.clusters):
        figures.save_fit(model, None, Path())
        assert drawn["clusters"].func is expected


def test_a_cut_writes_what_a_fit_at_that_level_does(fitted):
    outcome = command("cut", "out/model.nc", 2)
    assert "The 2 clusters asked for are not clear" in outcome.out and "Against site" in outcome.out
    command("fit", "table.csv", "--out", "two", "--truth", "site", "--clusters", 2, *QUICK)
    assert {path.name for path in Path("wmm-cut").iterdir()} == {
        path.name for path in Path("two").iterdir()
    }
    for name in "clusters.csv", "levels.csv", "profiles.csv":
        pd.testing.assert_frame_equal(pd.read_csv(f"wmm-cut/{name}"), pd.read_csv(f"two/{name}"))
    assert command("cut", "out/model.nc", 4, "--out", "out", "--overwrite").status == 0
    assert wmm.load("out/model.nc").n_clusters_ == 4 and "site" in pd.read_csv("out/clusters.csv")


def test_a_cut_that_cannot_be_made_is_refused_with_the_reason(fitted):
    wmm.PPCA().fit(specimens().iloc[:, :3]).save("ppca.nc")
    before = contents(Path())
    assert_refused(command("cut", OLD_MIXTURE, 2), "saved by an earlier wmm")
    assert_refused(command("cut", "ppca.nc", 2), "PPCA, which has no cluster tree")
    assert_refused(command("cut", "out/model.nc", 200), "fit with --clusters 200")
    assert_refused(command("cut", "out/model.nc", 0), "K")
    assert_refused(command("cut", "out/model.nc", 2, "--out", "out"), "--overwrite")
    assert_refused(command("fit", "table.csv", "--model=ppca", "--clusters=2"), "no --clusters")
    assert contents(Path()) == before


@pytest.mark.slow
def test_a_model_with_a_category_is_cut_and_answers_in_words():
    model, table = quick(), specimens()
    model.save("model.nc")
    table.to_csv("table.csv", index=False)

    def output(*words):
        outcome = command(*words)
        assert outcome.status == 0, outcome.err
        return pd.read_csv(io.StringIO(outcome.out))

    assert output("predict", "model.nc", "table.csv").cluster.tolist() == model.labels_.tolist()
    filled = output("impute", "model.nc", "table.csv")
    assert filled.site.tolist() == ["north", "south", "east"] * 80 and filled.length.notna().all()
    drawn = output("sample", "model.nc", "--given", "site=east")
    assert set(drawn.site) == {"east"} and drawn.width.median() > 5
    assert set(output("sample", "model.nc").site) == {"north", "south", "east"}
    assert "often site=" in command("cut", "model.nc", 2).out
    assert "No results" not in command("cut", "wmm-cut/model.nc", 3, "--out", "again").out
    pd.testing.assert_frame_equal(pd.read_csv("again/clusters.csv")[list(table)], table)
