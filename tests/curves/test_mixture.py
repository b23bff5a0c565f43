"""Curves and positions as a user meets them: in the library, the files, the plots and the page."""

import copy
import functools
import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import wmm
from experiments import curves as experiment
from experiments.curves import rank_correlation
from tests.cli.conftest import sketches, working_directory  # noqa: F401
from tests.cli.running import command
from tests.report.conftest import browser, visit  # noqa: F401

pytestmark = pytest.mark.xdist_group("curves")

UNITS, ORIGIN = np.array([100, 0.1]), np.array([1000, 5])
LOOP, ARC, BLOB = range(3)


@functools.cache
def shapes():
    """A unit circle, an arc and a blob, in units far from one; the true places; and a fit."""
    rng = np.random.default_rng(0)
    turns, along = rng.random(130), rng.random(90)
    parts = (
        np.column_stack([np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)]),
        np.column_stack([3 + 2 * along, 4 * (along - 0.5) ** 2 + 2]),
        rng.normal([4, -2], 0.25, (50, 2)),
    )
    rows = (np.vstack(parts) + rng.normal(0, 0.04, (270, 2))) * UNITS + ORIGIN
    table = pd.DataFrame(rows.round(5), [f"S{at}" for at in range(270)], ["mass", "speed"])
    model = wmm.WarpedMixture(method="quick", n_clusters=3, random_state=0).fit(table)
    assert (model.labels_ == np.repeat([LOOP, ARC, BLOB], [130, 90, 50])).all()
    return table, (turns, along), model


def test_a_loop_is_closed_and_its_band_holds_the_circle_in_the_users_units():
    curve = shapes()[2].curve(LOOP)
    assert curve.closed and list(curve.path) == ["mass", "speed"]
    np.testing.assert_allclose(curve.path.iloc[0], curve.path.iloc[-1])
    assert ((curve.lower <= curve.path) & (curve.path <= curve.upper)).to_numpy().mean() > 0.95
    radii = np.linalg.norm((curve.draws - ORIGIN) / UNITS, axis=2)
    low, high = np.quantile(radii, [0.05, 0.95], 0)
    assert ((low < 1) & (high > 1)).mean() > 0.6 and (high - low).max() < 0.08
    narrow = shapes()[2].curve(LOOP, coverage=0.5)
    assert (narrow.upper - narrow.lower).sum().lt(0.6 * (curve.upper - curve.lower).sum()).all()


def test_positions_follow_the_truth_and_a_blob_has_none():
    table, (turns, along), model = shapes()
    found = model.position(table)
    assert model.curves() == [LOOP, ARC] and not model.curve(ARC).closed
    assert found.index.equals(table.index) and found.position[220:].isna().all()
    assert rank_correlation(found.position[:130], turns, True) > 0.98
    assert np.corrcoef(found.position[130:220], along)[0, 1] > 0.98
    lower, middle, upper = found[["position_lower", "position", "position_upper"]][:220].T.values
    assert ((lower <= middle) & (middle <= upper) & (middle >= 0) & (middle <= 1)).all()
    np.testing.assert_allclose(model.position().position, found.position)


def test_a_point_of_the_path_is_at_its_own_position_and_a_gap_widens_the_interval():
    model = shapes()[2]
    points = model.curve(ARC).path.iloc[20:-20:20]
    whole, half = model.position(points), model.position(points.assign(mass=np.nan))
    np.testing.assert_allclose(whole.position, points.index, atol=0.01)
    widths = [(one.position_upper - one.position_lower).mean() for one in (whole, half)]
    assert widths[1] > 3 * widths[0]
    assert model.position(points * np.nan).position.isna().all()


def test_a_loaded_model_has_the_same_curves_and_a_cut_has_its_own(tmp_path):
    model = shapes()[2]
    model.save(tmp_path / "model.nc")
    pd.testing.assert_frame_equal(
        wmm.load(tmp_path / "model.nc").curve(ARC).upper, model.curve(ARC).upper
    )
    whole = model.cut(1)
    assert whole.curves() == [] and whole.position().position.isna().all()
    assert model.curves() == [LOOP, ARC]


def test_what_has_no_path_is_refused_with_the_cause():
    table, _, model = shapes()
    with pytest.raises(ValueError, match=r"the curves are: 0, 1.*force=True"):
        model.curve(BLOB)
    assert np.isfinite(copy.copy(model).curve(BLOB, force=True).draws).all()
    for arguments, cause in ((3, 0.9), "from 0 to 2"), ((0, 90), "coverage"):
        with pytest.raises(ValueError, match=cause):
            model.curve(arguments[0], coverage=arguments[1])
    line = wmm.WarpedMixture(method="quick", random_state=0).fit(table[["mass"]][:40])
    with pytest.raises(ValueError, match="two columns of numbers"):
        line.curve(0, force=True)


def test_categories_constants_and_missing_cells_leave_a_path_and_its_plots():
    rng = np.random.default_rng(0)
    along = rng.random(70)
    table = pd.DataFrame(np.sin(np.outer(along, [1, 2, 4])) + rng.normal(0, 0.02, (70, 3)))
    table = table.add_prefix("x").assign(site=rng.choice(["a", "b"], 70), same=7.0)
    table.iloc[::9, 1] = np.nan
    model = wmm.WarpedMixture(method="quick", n_clusters=1, random_state=0).fit(table)
    assert list(model.curve(0).path) == ["x0", "x1", "x2", "same"]
    assert np.allclose(model.curve(0).path.same, 7)
    assert rank_correlation(model.position().position, along, False) > 0.98
    assert np.isfinite(wmm.plot.curves(model, Figure().subplots()).lines[0].get_xydata()).all()
    panels = wmm.plot.along(model, 0, Figure().subplots()).child_axes
    assert [panel.get_ylabel() for panel in panels] == ["x0", "x1", "x2"]


def test_the_plot_draws_each_path_in_the_tables_columns():
    model = shapes()[2]
    ax = wmm.plot.curves(model, Figure().subplots())
    assert len(ax.patches) == 2
    for line, cluster in zip(ax.lines, (LOOP, ARC), strict=True):
        np.testing.assert_allclose(line.get_xydata(), model.curve(cluster).path)


@pytest.mark.usefixtures("sketches")
def test_the_commands_write_positions_and_paths():
    shapes()[0][130:220].to_csv("arc.csv", index=False)
    options = "--method=quick", "--clusters=1", "--quiet"
    assert "curves.png" in command("fit", "arc.csv", "--out", "out", *options).out
    rows, paths = pd.read_csv("out/clusters.csv"), pd.read_csv("out/curves.csv")
    assert rank_correlation(rows.position, shapes()[1][1], False) > 0.98
    mass = paths[paths.column == "mass"]
    np.testing.assert_allclose(
        np.interp(rows.position, mass.position, mass["mean"]), rows.mass, atol=20
    )
    again = pd.read_csv(io.StringIO(command("predict", "out/model.nc", "arc.csv").out))
    np.testing.assert_allclose(again.position_upper, rows.position_upper)


def test_the_page_charts_a_chosen_column_and_draws_paths_only_at_their_level(visit, tmp_path):  # noqa: F811
    table, _, model = shapes()
    wmm.report.save(model, tmp_path / "page.html", table)
    reader = visit(tmp_path / "page.html")
    reader.choose("Curve", "cluster 1")
    reader.choose("Column", "speed")
    reader.wait("find('curve rows').data.x.length == 90 && find('curve rows').data.y[0] < 10")
    np.testing.assert_allclose(reader.data("curve rows", "y"), table.speed[130:220], atol=1e-4)
    np.testing.assert_allclose(
        reader.data("curve path", "upper"), model.curve(ARC).upper.speed[::2]
    )
    reader.choose("Map", "the two columns")
    reader.wait("find('paths').data.x.length == 2")
    reader.value("void (find('level').value = 2)")
    reader.wait("find('paths').data.x.length == 0")


def test_the_experiment_scores_against_the_truth(tmp_path):
    found = experiment.main(["--quick", "--out", str(tmp_path), "--seed", "3"]).iloc[0]
    assert 0.98 < found.ours <= 1 and 0.7 < found.covered <= 1 and 0.7 < found.placed <= 1


def test_flags_and_small_counts_make_no_curve():
    rng = np.random.default_rng(0)
    flag = rng.random(80) < 0.5
    table = pd.DataFrame({"flag": 1.0 * flag, "size": rng.normal(size=80)})
    assert wmm.WarpedMixture(method="quick", n_clusters=1, random_state=0).fit(table).curves() == []


def test_a_path_passes_through_zero_degrees_and_between_whole_counts():
    rng = np.random.default_rng(0)
    along = rng.uniform(-1, 1, 80)
    table = pd.DataFrame({"depth": along**2 + rng.normal(0, 0.03, 80)})
    table["bearing"] = (60 * along + rng.normal(0, 2, 80)) % 360
    table["visits"] = np.rint(4 + 3 * along + rng.normal(0, 0.3, 80))
    types = {"bearing": "angle", "visits": "count"}
    model = wmm.WarpedMixture(method="quick", n_clusters=1, column_types=types, random_state=0)
    curve = model.fit(table).curve(0)
    assert (curve.upper.bearing - curve.lower.bearing).max() < 15
    assert np.cos(np.radians(curve.path.bearing)).min() > 0.3
    assert curve.path.visits.nunique() == len(curve.path)
