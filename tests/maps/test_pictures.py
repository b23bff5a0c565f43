"""The maps' plots, and the quick forms of their experiments."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread
from numpy.testing import assert_allclose, assert_array_equal

from experiments.maps import common, neighbours, new_rows, speed, stick
from tests.maps.cases import ALONG, TABLE, fit, fitted
from wmm import plot

pytestmark = pytest.mark.xdist_group("maps")


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.mark.parametrize("background", ["uncertainty", "magnification"])
def test_the_background_lies_where_the_chosen_axes_say(ax, background):
    model = fitted("gplvm")
    assert plot.embedding(model, ax, ALONG > 0, dims=(1, 0), background=background) is ax
    shown = model.embedding_[model.training_.shown_rows, ::-1]
    assert_allclose(ax.collections[0].get_offsets(), shown)
    assert ax.get_xlabel() == "map 2 (latent axis 1)"
    (left, right, low, high), heights = ax.images[0].get_extent(), ax.images[0].get_array()
    point = [low + 0.305 * (high - low), left + 0.705 * (right - left)]
    assert_allclose(heights[30, 70], getattr(model, background)([point])[0])


def test_the_path_is_in_the_tables_order_and_inducing_points_are_marked(ax):
    model = fitted("bayesian")
    path, _, marks = plot.embedding(model, ax, background=None, path=True, inducing=True).lines
    assert_array_equal(path.get_xydata(), model.embedding_)
    assert_array_equal(marks.get_xydata(), model.inducing_points_)


def test_a_latent_line_is_drawn_against_the_row_number(ax):
    [path, _] = plot.embedding(fit("ppca", latent_dim=1), ax, path=True).lines
    assert_array_equal(path.get_ydata(), np.arange(len(TABLE)))


def test_the_bars_are_the_relevances(ax):
    bars = plot.relevances(fitted("bayesian"), ax).patches
    assert_allclose([bar.get_height() for bar in bars], fitted("bayesian").relevances_)


@pytest.mark.parametrize(
    "wish", [{"background": "uncertainty"}, {"inducing": True}, {"dims": (0, 0)}, {"dims": (0, 2)}]
)
def test_what_a_model_lacks_is_refused(ax, wish):
    with pytest.raises(ValueError, match=next(iter(wish))):
        plot.embedding(fitted("neuroscale"), ax, **wish)


def test_neighbour_errors_leave_each_row_out():
    points = np.array([[0.0], [1], [3], [3.5]])
    assert common.neighbour_errors(points, np.array([0, 0, 0, 1])) == 2


def test_speed_is_only_claimed_for_a_fit_that_reaches_the_peers_objective():
    rows = {"side": ["GPy", "short", "long"], "objective": [5, 4, 7], "fit_seconds": [20, 1, 9]}
    traces = [None, "[[1, 1, 4]]", "[[1, 1, 4], [4, 2, 6], [8, 3, 7]]"]
    table = speed.side_by_side(pd.DataFrame(rows).assign(errors=0, cpu_seconds=20, trace=traces))
    assert_array_equal(table.times_as_soon, [np.nan, np.nan, 5])


def test_the_quick_forms_run(tmp_path):
    quick = ["--quick", "--out", str(tmp_path)]
    errors = neighbours.main([*quick, "--methods", "ppca", "neuroscale"]).errors
    assert len(errors) == 2 and errors.between(0, 12).all()
    assert new_rows.main(quick)["coverage_of_90%"].between(0.7, 1).all()
    assert stick.main([*quick, "--only", "rbf"]).longest_step.between(1, 3).all()
    assert np.ptp(imread(tmp_path / "stick-rbf-quick.png")[..., :3], axis=2).max() > 0.3
