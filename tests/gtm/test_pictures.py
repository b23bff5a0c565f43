"""The grid models' plots, the command that splits a hierarchy, and the experiments."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import wmm
from experiments.gtm import real, speed, tables, worth
from tests.gtm.cases import QUICK
from wmm import plot
from wmm.cli.results import Destination
from wmm.cli.splitting import split_model
from wmm.plot import topographies
from wmm.plot.stacks import fanned

pytestmark = pytest.mark.xdist_group("gtm")

TABLE, TRUTH = tables.sheets(150, np.random.default_rng(0), 2)


@pytest.fixture
def ax():
    figure = Figure()
    yield figure.subplots()
    figure.savefig(io.BytesIO(), dpi=30)


@pytest.fixture
def root():
    return wmm.HierarchicalGTM(**QUICK, max_depth=0).fit(TABLE)


def middles(model):
    return [model.map_[at == TRUTH].mean(0) for at in range(2)]


def test_the_background_lies_under_its_own_points(ax, root):
    assert plot.topography(root, ax, TRUTH) is ax
    # The image's first axis is the height, and it runs upwards.
    corners = np.log2(root.magnification([[1, -1], [-1, 1]]))
    np.testing.assert_allclose(ax.images[0].get_array()[[0, -1], [-1, 0]], corners)
    np.testing.assert_allclose(
        ax.collections[0].get_offsets(), fanned(root.map_[root.training_.shown_rows], 6)
    )
    strokes = plot.topography(root, ax, background="curvature").collections[1]
    assert len(strokes.get_segments()) == 16**2


def test_each_map_of_a_tree_shows_only_its_own_rows(ax, root):
    panels = plot.tree(root.split(0, middles(root)), ax).child_axes
    counts = [len(panel.collections[0].get_offsets()) for panel in panels]
    assert counts == [150, *np.bincount(TRUTH)]
    assert [text.get_text() for text in panels[0].texts] == ["1", "2"]


def test_a_path_does_not_join_two_sequences_and_stops_before_it_tangles(ax, monkeypatch):
    model = wmm.TemporalGTM(**QUICK).fit(TABLE, lengths=[100, 50])
    on_map, *strips = plot.trajectory(model, ax).child_axes
    arrows = on_map.collections[1]
    assert 7 < np.hypot(arrows.U, arrows.V).sum() <= 10
    assert f"first {arrows.N + 1} rows" in on_map.get_title()
    np.testing.assert_array_equal([one.lines[-1].get_ydata() for one in strips], model.map_.T)
    monkeypatch.setattr(topographies, "LONGEST_PATH", np.inf)
    assert plot.trajectory(model, Figure().subplots()).child_axes[0].collections[1].N == 148


def test_saliencies_are_drawn_in_order(ax, root):
    frame = pd.DataFrame(TABLE).add_prefix("x")
    frame.insert(0, r"$\noise{ $", np.random.default_rng(1).normal(size=150))
    plot.saliency(wmm.GTM(**QUICK, saliency=True).fit(frame), ax)
    assert ax.get_yticklabels()[-1].get_text() == frame.columns[0]
    with pytest.raises(ValueError, match="saliency=True"):
        plot.saliency(root, ax)


def test_the_command_splits_a_saved_hierarchy(root, tmp_path, capsys):
    path, out = tmp_path / "model.nc", tmp_path / "split"
    destination = Destination(out, overwrite=False)
    root.save(path)
    with pytest.raises(ValueError, match="two numbers"):
        split_model(path, 0, ["0,0", "1"], destination, True)
    with pytest.raises(ValueError, match="node must be"):
        split_model(path, 3, ["0,0", "1,1"], destination, True)
    assert not out.exists()
    split_model(path, 0, [f"{x},{y}" for x, y in middles(root)], destination, True)
    model = wmm.load(out / "model.nc")
    cluster = model.tree_.cluster[2]
    assert f"node 2: cluster {cluster}, {TRUTH.sum()} rows" in capsys.readouterr().out
    assert model.n_clusters_ == 2
    assert pd.read_csv(out / "tree.csv").parent.tolist() == [-1, 0, 0]
    assert (out / "tree.png").stat().st_size > 1000


@pytest.mark.parametrize(
    ("experiment", "figure"), [(worth, "gain"), (speed, "errors"), (real, "GTM")]
)
def test_the_experiments_have_quick_forms(experiment, figure, tmp_path):
    results = experiment.main(["--quick", "--out", str(tmp_path)])
    assert results.error.isna().all()
    assert np.isfinite(results[figure]).all()
