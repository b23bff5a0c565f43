"""What someone who has never seen the page must be able to do with it, at a browser."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from PIL import Image

import wmm
from tests.quick_fits import quick, specimens
from tests.report.cases import blobs, fitted, mixture
from wmm.report import colours, profiles, sample

pytestmark = [pytest.mark.xdist_group("report"), pytest.mark.slow]

DAYS = pd.date_range("2020-01-01", periods=240)
TABLE = specimens().assign(
    id=[f"S{at}" for at in range(240)], seen=DAYS, typed=DAYS.strftime("%d/%m/%Y")
)


@pytest.fixture
def open_report(visit, tmp_path):
    def opened(model, table=None):
        wmm.report.save(model, tmp_path / "page.html", table, overwrite=True)
        return visit(tmp_path / "page.html")

    return opened


@pytest.fixture
def reader(open_report):
    return open_report(quick(), TABLE)


@pytest.fixture(scope="module")
def hierarchy():
    """Its two leaves overlap, so that many rows are partly under each."""
    model = wmm.HierarchicalGTM(grid_size=6, max_depth=0, max_iter=5, random_state=0)
    return fitted(model, blobs(200, groups=1)).split(0, [(-0.5, 0), (0.5, 0)])


def box_round(points, margin=0.1):
    (left, bottom), (right, top) = points.min(0) - margin, points.max(0) + margin
    return [(left, bottom), (right, bottom), (right, top), (left, top), (left, bottom)]


def test_the_slider_and_the_tree_take_the_page_to_another_level(reader):
    page, model = reader.page, quick()
    page.locator("#tree .noUi-handle").press("ArrowLeft")
    page.get_by_text("model.cut(2)").wait_for()
    page.get_by_text(model.cut(2).levels().splits[1]).wait_for()
    reader.click((0, 5), "tree")
    page.get_by_text("model.cut(5)").wait_for()
    reader.wait("new Set(find('rows').data.colour).size == 5 && find('marks').data.x.length == 5")
    level = model.cut(5)
    assert sorted(reader.data("discs", "number")) == list("01234")
    assert reader.data("rows", "column_1") == level.labels_.tolist()
    np.testing.assert_allclose(reader.data("rows", "column_2"), level.probabilities_.max(1), 1e-3)
    sizes = page.locator("#profiles table:visible td:nth-child(2)").all_inner_texts()
    assert sizes == list(map(str, np.bincount(level.labels_)))
    saved = pd.read_csv(reader.download())
    assert saved.cluster_at_5.tolist() == level.labels_.tolist()
    assert saved.cluster.tolist() == model.labels_.tolist()
    reader.click((0, 3), "tree")
    reader.wait("new Set(find('rows').data.colour).size == 3")
    assert "cluster_at_3" not in pd.read_csv(reader.download())


def test_a_deep_level_has_only_its_neighbours_on_the_slider(open_report):
    model = wmm.WarpedMixture(method="quick", n_clusters=30, random_state=0).fit(blobs(400))
    reader = open_report(model)
    start, end = reader.value("[find('level').start, find('level').end]")
    assert end - start == 19 and len(reader.data("discs", "number")) == 30
    reader.click((0, 2), "tree")
    reader.page.get_by_text(f"model.cut({start})").wait_for()


def test_a_row_is_found_by_its_id_and_ringed_by_a_click_in_the_table(reader):
    page, places = reader.page, reader.places()

    def wait_for_ring(row):
        reader.wait(f"find('rings').data.x.join() == find('rows').data.x[{row}]")
        assert reader.data("rings", "y") == [places[row, 1]]

    for typed, row in (" s12 ", 12), ("7", 7):
        reader.find(typed)
        wait_for_ring(row)
        assert reader.selected() == [row]
    reader.find("nobody")
    page.get_by_text("No row matches.").wait_for()
    reader.press("Clear the selection")
    page.get_by_text("240 rows on this map.").wait_for()
    page.locator(".slick-cell").get_by_text("S4", exact=True).click()
    wait_for_ring(4)
    page.locator(".slick-column-name").get_by_text("mass", exact=True).click()
    lightest = TABLE.mass.nsmallest(3).index[2]
    page.locator(".slick-cell").get_by_text(f"S{lightest}", exact=True).click()
    wait_for_ring(lightest)
    assert len(reader.value("find('listed').indices")) == 240


def test_a_hover_names_the_row_that_is_drawn_on_top(open_report):
    values = np.vstack([blobs(20)] * 2)
    values[20:] += 0.01
    reader = open_report(wmm.PPCA().fit(values))
    name = reader.page.locator(".bk-tooltip-row-value").first
    for row in reader.places()[:20, 0].argmin(), reader.places()[:20, 0].argmax():
        reader.page.mouse.move(*reader.pixel(reader.places()[row]))
        name.get_by_text(str(row + 20), exact=True).wait_for(timeout=5000)
    reader.find(str(row))
    reader.page.get_by_text("1 row selected.").wait_for()
    reader.page.mouse.move(*reader.pixel(reader.places()[row]))
    name.get_by_text(str(row), exact=True).wait_for(timeout=5000)


@pytest.mark.parametrize("kind", ["quick", "sampled", "hierarchy"])
def test_a_narrow_screen_shows_the_whole_map_above_its_controls(kind, open_report, hierarchy):
    reader = open_report({"quick": quick(), "sampled": mixture()[0], "hierarchy": hierarchy}[kind])
    for width in 660, 460, 390:
        reader.page.set_viewport_size({"width": width, "height": 800})
        frame = "Bokeh.index.get_one(find('map')).frame.bbox.width"
        reader.wait(f"{frame} < {width} && {frame} > {0.7 * width}")
        reader.wait("document.documentElement.scrollWidth <= innerWidth")
        edges = "Bokeh.index.get_one(find('{}')).el.getBoundingClientRect()"
        assert reader.value(f"{edges.format('map')}.bottom <= {edges.format('Colour by')}.top")


def test_the_page_names_the_fitted_columns_and_has_one_explained_word_for_each_answer(reader):
    page = reader.page
    assert page.locator("#fitted p").inner_text() == "mass, length, width, site"
    headings = page.locator(".slick-column-name").all_text_contents()
    assert headings[:3] == ["row", "cluster", "certainty"] and headings.index("novelty") > 9
    assert not {"probability", "p_value"} & set(headings)
    terms = set(re.split(r", |\|", "|".join(page.locator("#terms dt").all_inner_texts())))
    assert terms == set(headings) - {"row", *TABLE} | {"dimension"}


@pytest.mark.parametrize("has_table", [True, False])
def test_a_sample_keeps_the_strangest_the_least_certain_and_a_small_cluster(
    has_table, open_report, monkeypatch
):
    monkeypatch.setattr(sample, "MOST_CELLS", 10_000)
    values = np.random.default_rng(0).normal(size=(30_000, 2))
    values[::2, 0] += 7
    values[:60, 1] += 30
    model = wmm.WarpedMixture(method="quick", n_clusters=3, random_state=0).fit(values)
    reader = open_report(model, values if has_table else None)
    shown = set(reader.data("rows", "column_0"))
    assert len(shown) < 1000 and np.bincount(model.labels_)[2] < 100
    assert set(np.flatnonzero(model.labels_ == 2)) <= shown
    assert set(np.argsort(model.held_out_log_density_)[:20]) <= shown
    assert set(np.argsort(model.probabilities_.max(1))[:20]) <= shown
    reader.page.get_by_text("It always keeps the strangest rows").wait_for()


@pytest.mark.parametrize(
    "model", [wmm.GTM(grid_size=6, max_iter=30, saliency=True, random_state=0), wmm.PPCA()], ids=str
)
def test_the_columns_that_matter_are_charted_first_wherever_they_stand(model, open_report):
    values = np.random.default_rng(0).normal(size=(150, 18))
    values[:, 14:] = 0.2 * values[:, 14:] + np.linspace(-3, 3, 150)[:, None]
    page = open_report(fitted(model, pd.DataFrame(values).add_prefix("x"))).page
    names, shares = (page.locator(f".bars {part}").all_inner_texts() for part in ("span", "data"))
    assert len(names) == 18 and set(names[:4]) == {"x14", "x15", "x16", "x17"}
    assert shares == sorted(shares, key=lambda share: -int(share[:-1]))
    if isinstance(model, wmm.GTM):
        assert "saliency" in page.locator("#importance").inner_text()
        assert f"saliency: {names[0]} " in wmm.explain(model)


def test_a_leaf_has_only_its_own_rows_and_one_count_of_them(open_report, hierarchy):
    reader, leaf = open_report(hierarchy), hierarchy.leaves_[0]
    page, own = reader.page, np.flatnonzero(hierarchy.labels_ == 0)
    assert (hierarchy.probabilities_[:, 0] > 0.02).sum() > len(own)
    assert reader.data("marks", "number") == ["N1", "N2"]
    reader.find(str(other := np.flatnonzero(hierarchy.labels_ == 1)[0]))
    page.get_by_text("1 row selected.").wait_for()
    reader.choose("Map", f"node N{leaf}: cluster 0, {len(own)} rows")
    page.get_by_text(f"{len(own)} rows on this map.").wait_for()
    assert reader.selected() == [] and f"0 ({len(own)})" in reader.value("find('legend').text")
    assert pd.read_csv(reader.download()).row.tolist() == own.tolist()
    reader.lasso(box_round(np.array([[-1, -1], [1, 1]]), 0.085))
    page.get_by_text(f"{len(own)} rows selected.").wait_for()
    reader.find(f"{other} ")
    reader.wait("find('Map').value == '0' && find('listed').indices.length == 1")
    assert reader.selected() == [other]


def test_a_slip_of_the_mouse_keeps_the_selection(reader):
    places, members = reader.places(), np.flatnonzero(quick().labels_ == 1)
    reader.lasso(box_round(places[members]))
    reader.page.get_by_text(f"{len(members)} rows selected.").wait_for()
    for point, pixels in (places[quick().labels_ == 0][0], 4), (places.mean(0), 15):
        x, y = reader.pixel(point)
        reader.page.mouse.move(x - pixels, y - pixels)
        reader.page.mouse.down()
        for across, down in (1, -1), (1, 1), (-1, 1):
            reader.page.mouse.move(x + across * pixels, y + down * pixels, steps=2)
        reader.page.mouse.up()
        reader.page.wait_for_timeout(400)
        assert reader.selected() == members.tolist()
    reader.lasso(box_round(places[quick().labels_ == 2]))
    reader.wait(f"find('listed').indices.includes({np.flatnonzero(quick().labels_ == 2)[0]})")


def test_each_label_of_a_ramp_stands_under_its_own_colour(reader):
    reader.choose("Colour by", "novelty")
    for name, scale in (".bk-Div.legend", colours.SCALE), ("#profiles .legend", profiles.TINTS):
        ramp = reader.page.locator(f"{name} .ramp")
        pixels = np.asarray(Image.open(io.BytesIO(ramp.screenshot())).convert("RGB"))[5] / 255
        whole, ticks = ramp.bounding_box(), reader.page.locator(f"{name} .tick").all()
        assert len(ticks) > 2
        for at, tick in enumerate(ticks[1:-1], 1):
            box = tick.bounding_box()
            above = pixels[round(box["x"] + box["width"] / 2 - whole["x"])]
            expected = scale[round(at / (len(ticks) - 1) * (len(scale) - 1))]
            np.testing.assert_allclose(above, to_rgb(expected), atol=0.015)


def test_dates_colour_as_a_scale_however_they_are_spelt(reader):
    for name in "seen", "typed":
        reader.choose("Colour by", name)
        reader.page.locator(".bk-Div.legend").get_by_text(name).wait_for()
        ticks = reader.page.locator(".bk-Div.legend .tick").all_inner_texts()
        assert ticks == ["2020-01-01", "2020-04-29", "2020-08-27"]
        assert list(dict.fromkeys(reader.data("rows", "colour"))) == colours.SCALE


def test_latent_axes_count_as_the_maps_do_and_an_outlier_flattens_no_histogram(open_report):
    values = blobs(200, 4)
    values[7, 0] = 1e5
    reader = open_report(wmm.PPCA(2).fit(values), values)
    assert reader.data("relevances", "axis") == [1, 2]
    assert sum(counts := reader.data("bins", "rows")) == 199 and max(counts) < 50
    assert "1 row far below" in reader.value("find('densities').below[0].axis_label")
