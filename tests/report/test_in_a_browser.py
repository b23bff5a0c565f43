import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import wmm
from tests.report.cases import IMAGE, NAMES, NOTES, SCRIPT, blobs, fitted, mixture
from wmm.cli import figures, main, runtime
from wmm.plot.stacks import fanned

pytestmark = pytest.mark.xdist_group("report")


def generated_at(reader, point):
    """Where a click near `point` fell, and the row that the page gives there."""
    before = reader.data("spot", "x")
    reader.click(point)
    reader.wait(f"find('spot').data.x.length && find('spot').data.x[0] !== {before}[0]")
    spot = [reader.data("spot", "x") + reader.data("spot", "y")]
    lines = reader.page.locator(".generated .bk-clearfix").inner_text().splitlines()[1:]
    return np.array(spot), pd.Series(dict(line.rsplit(": ", 1) for line in lines)).astype(float)


def test_a_mixture_is_explored_and_its_awkward_text_stays_text(visit, tmp_path):
    model, table = mixture()
    wmm.report.save(model, tmp_path / "page.html", table)
    reader = visit(tmp_path / "page.html")
    page, places = reader.page, reader.places()
    np.testing.assert_allclose(places, model.map_, rtol=1e-6)
    answer = page.locator(".wmm-answer").inner_text()
    assert "2 clusters" in answer and model.diagnostics_.verdict in answer
    assert f"class {SCRIPT}" in answer and f"high {IMAGE}" in answer
    assert page.locator("#profiles tr").first.locator("th").all_inner_texts()[2:] == NAMES
    assert set(table) <= set(page.locator(".slick-column-name").all_text_contents())
    assert {SCRIPT, IMAGE, "007"} <= set(page.locator(".slick-cell").all_text_contents())
    for section in "coclustering", "diagnostics":
        page.locator(f"#{section} canvas").first.wait_for()

    gaps = np.linalg.norm((places[:, None] - places) / np.ptp(places, axis=0), axis=2)
    lone = 4 * np.sort(gaps)[::4, 1].argmax()
    page.mouse.move(*reader.pixel(places[lone]))
    tip = page.locator(".bk-tooltip-content")
    tip.wait_for()
    labels, cells = (tip.locator(f".bk-tooltip-row-{part}") for part in ("label", "value"))
    shown = dict(zip(labels.all_text_contents(), cells.all_text_contents(), strict=True))
    for name, cell in table.iloc[lone].items():
        assert shown[f"{name}: "].strip() == str(cell)

    page.locator(".slick-column-name").get_by_text("cluster", exact=True).click()
    members = np.flatnonzero(model.labels_ == 1)
    (left, bottom), (right, top) = places[members].min(0) - 0.1, places[members].max(0) + 0.1
    reader.lasso([(left, bottom), (right, bottom), (right, top), (left, top), (left, bottom)])
    page.get_by_text("45 rows selected.").wait_for()
    for view in "lines", "listed":
        assert sorted(reader.value(f"find('{view}').indices")) == members.tolist()
    first_cells = page.locator(".slick-row .slick-cell.l0").all_text_contents()
    assert set(map(str, members[:5])) <= set(first_cells) and str(1 - members[0]) not in first_cells
    saved = pd.read_csv(reader.download(), dtype={"id": str})
    assert saved.row.tolist() == members.tolist() and (saved.cluster == 1).all()
    assert saved.id.tolist() == table.id[members].tolist()
    np.testing.assert_array_equal(saved[IMAGE], table[IMAGE][members])
    reader.press("Clear the selection")
    page.get_by_text("90 rows on this map.").wait_for()
    saved = pd.read_csv(reader.download())
    assert "'" + NAMES[2] in saved and len(saved) == 90
    assert saved[SCRIPT[:30]][:4].tolist() == [*NOTES[:2], "'" + NOTES[2], "'" + NOTES[3]]

    # Without a warp, the row expected at a point of the map is one that falls on that point.
    spot, row = generated_at(reader, places[members].mean(0))
    assert list(row.index) == NAMES
    np.testing.assert_allclose(row, table[NAMES].iloc[members].mean(), atol=0.3)
    back = model.training_.scaling.apply(np.array([row])) @ model.training_.plane
    np.testing.assert_allclose(back, spot, atol=0.02)

    assert (pd.factorize(np.array(reader.data("rows", "colour")))[0] == np.arange(90) % 2).all()
    reader.choose("Colour by", SCRIPT[:30])
    page.locator(".bk-Div.legend").get_by_text(IMAGE).wait_for()
    assert (pd.factorize(np.array(reader.data("rows", "colour")))[0] == np.arange(90) % 4).all()
    reader.choose("Colour by", NAMES[1])
    page.locator(".bk-Div.legend").get_by_text(NAMES[1]).wait_for()
    assert reader.data("image", "x")
    reader.choose("Background", "none")
    reader.wait("find('image').data.image.length == 0")


def test_a_tree_is_descended_and_its_command_splits_a_leaf(visit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(runtime, "_keep_compilations", lambda: None)
    monkeypatch.setattr(figures, "save", lambda *_: None)
    table = pd.DataFrame(blobs(240, groups=3).round(3), columns=list("abc"))
    table.to_csv(name := f"{IMAGE}.csv", sep=";", decimal=",", index=False)
    out = "-it's $(here); ok"
    settings = ["--model", "hierarchical-gtm", "--set", "max_depth=1", "--set", "max_iter=30"]
    assert main.run(["fit", name, f"--out={out}", "--quiet", *settings]) == 0
    model, reader = wmm.load(Path(out, "model.nc")), visit(Path(out, "report.html"))
    assert reader.page.locator("h1").inner_text() == name

    leaf = model.leaves_[0]
    reader.click(model.tree_.loc[leaf, ["map_1", "map_2"]].tolist())
    reader.page.get_by_text("To split this leaf").wait_for()
    under = model.labels_ == 0
    reader.page.get_by_text(f"{under.sum()} rows on this map.").wait_for()
    places = fanned(model.project(node=leaf)[under], model.grid_size_)
    np.testing.assert_allclose(reader.places()[under], places, atol=1e-6)
    saved = pd.read_csv(reader.download(), sep=";", decimal=",")
    whole = pd.read_csv(Path(out, "clusters.csv"), sep=";", decimal=",")
    expected = whole.assign(line=whole.index + 2)[under].reset_index(drop=True)
    pd.testing.assert_frame_equal(saved, expected, check_dtype=False)

    for point in (-0.5, 0.4), (0.6, -0.3):
        spot, row = generated_at(reader, point)
    expected = model.inverse_transform(spot, node=leaf)[0]
    np.testing.assert_allclose(row, expected, atol=0.02)
    program, *words = shlex.split(reader.page.get_by_text("wmm split ").inner_text())
    assert program == "wmm" and main.run(words) == 0
    tree = pd.read_csv(Path(out, "tree.csv"), sep=";", decimal=",")
    children = tree[tree.parent == leaf][["map_1", "map_2"]]
    np.testing.assert_allclose(children, [(-0.5, 0.4), (0.6, -0.3)], atol=0.02)

    reader.press("Up to the parent")
    reader.page.get_by_text("240 rows on this map.").wait_for()
    assert reader.data("picks", "x") == []
    reader.click((1, -1), "tree")
    reader.wait("find('Map').value == '2'")


def test_a_path_is_played_and_never_joins_two_sequences(visit, tmp_path):
    turns = np.arange(120) / 5
    table = pd.DataFrame({NAMES[1]: np.sin(turns), "b": np.cos(turns)}) + blobs(120, 2, 1) / 50
    model = fitted(wmm.TemporalGTM(grid_size=10, max_iter=5), table, lengths=[100, 20])
    wmm.report.save(model, tmp_path / "page.html")
    reader = visit(tmp_path / "page.html")
    reader.press("Play")
    reader.wait("find('time').value >= 3")
    reader.press("Pause")
    reader.page.get_by_role("button", name="Play").wait_for()
    now = reader.value("find('time').value")
    reader.page.get_by_text(f"row {now}, in sequence").wait_for()
    places = fanned(model.map_, 10)
    np.testing.assert_allclose(reader.data("head", "x"), places[[now], 0], atol=1e-6)

    reader.value("find('time').value = 116")
    reader.press("Play")
    reader.page.get_by_text("row 119, in sequence 2").wait_for()
    reader.wait("find('trail').data.y.length == 20")
    np.testing.assert_allclose(reader.data("trail", "y"), places[100:, 1], atol=1e-6)
    reader.page.get_by_role("button", name="Play").wait_for()

    reader.choose("Map", "the two columns")
    reader.page.get_by_text("only from its map").wait_for()
    np.testing.assert_allclose(reader.places(), table, atol=1e-6)
