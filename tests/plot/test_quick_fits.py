"""The plots of a model with a tree and no chains, whose columns may be skewed or categories."""

import io
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

import wmm
from tests.quick_fits import quick, specimens
from wmm import plot
from wmm.plot import branches, style


def blank(count=1):
    axes = style.lay_out(Figure(), count)
    return axes[0] if count == 1 else axes


@pytest.mark.parametrize("columns", [(), ("mass",), ("mass", "length"), ("site",)], ids=str)
@pytest.mark.slow
def test_every_plot_without_chains_is_drawn(columns):
    model = quick(*columns).cut(1) if columns == ("mass",) else quick(*columns)
    for draw in plot.clusters, plot.density, plot.coclustering, plot.latent, plot.embedding:
        panels = np.ravel(draw(model, blank(2 if draw is plot.latent else 1)))
        assert all(panel.has_data() and np.isfinite(panel.get_xlim()).all() for panel in panels)
        panels[0].figure.savefig(io.BytesIO(), dpi=20)


def test_a_skewed_column_keeps_its_units_on_a_log_axis_and_a_category_is_no_axis():
    for draw in plot.density, plot.clusters:
        ax = draw(quick("mass", "length"), blank())
        assert (ax.get_xscale(), ax.get_yscale(), ax.get_xlabel()) == ("log", "linear", "mass")
    np.testing.assert_allclose(
        np.sort(ax.collections[0].get_offsets()[:, 0]), np.sort(specimens().mass)
    )
    assert plot.clusters(quick("width", "site"), blank()).get_xlabel() == "map 1"


@pytest.mark.parametrize("level", [1, 3, 6])
def test_each_line_of_the_tree_crosses_that_many_branches_which_hold_all_the_rows(level):
    model = quick().cut(level)
    depth = branches.depth_of(model, model.levels())
    laid = branches.lay_out(model, model.levels(), depth)
    for count in range(1, depth + 1):
        crossed = [branch for branch in laid if branch.first <= count <= branch.last]
        assert len(crossed) == count and sum(branch.rows for branch in crossed) == 240
    own = {branch.cluster: branch.rows for branch in laid if branch.first <= level <= branch.last}
    if level <= 3:
        assert own == dict(enumerate(np.bincount(model.labels_)))
    ax = plot.tree(model, blank())
    assert sorted(text.get_text() for text in ax.texts) == list(map(str, range(level)))


def test_a_few_columns_are_drawn_in_pairs_under_their_names():
    panels = plot.pairs(quick(), blank()).child_axes
    names = [(panel.get_xlabel(), panel.get_ylabel()) for panel in panels]
    assert names == [("", "length"), ("mass", "width"), ("length", "")]
    drawn = np.sort(panels[1].collections[0].get_offsets(), 0)
    np.testing.assert_allclose(drawn, np.sort(specimens()[["mass", "width"]], 0))


def test_what_a_model_lacks_is_refused_with_the_reason():
    old = wmm.load(Path(__file__).parents[1] / "estimators" / "format_1" / "WarpedMixture.nc")
    with pytest.raises(ValueError, match="no cluster tree"):
        plot.tree(old)
    with pytest.raises(ValueError, match="no chains"):
        plot.traces(quick())
    with pytest.raises(ValueError, match="2 to 5 columns of numbers, not 1"):
        plot.pairs(quick("mass"))
    with pytest.raises(ValueError, match="no chains"):
        wmm.evaluate(quick(), truth=np.arange(240) % 3)
