import io
import warnings

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.spatial.distance import pdist
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from wmm import PPCA, WarpedMixture, datasets, plot
from wmm.plot import memberships, stacks, style, views
from wmm.prior import PriorDraw

NAMES = [r"cost in $\nonsense{ $", "_depth"]
PANELS = {plot.clusters: 1, plot.density: 1, plot.coclustering: 1, plot.latent: 2, plot.traces: 4}


def quick_fit(table, **arguments):
    model = WarpedMixture(search=False, n_warmup=20, n_draws=20, random_state=0, **arguments)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return model.fit(table)


def blobs(columns):
    return np.random.default_rng(0).normal(size=(60, columns)) + 9 * (np.arange(60) % 2)[:, None]


@pytest.fixture(scope="module")
def curves():
    table = pd.DataFrame(datasets.example(60)[0], columns=NAMES)
    return quick_fit(table, latent_dim=1, warp="gp")


@pytest.fixture(scope="module")
def one_column():
    """With a constant beside it, which is not fitted and so not drawn."""
    return quick_fit(np.column_stack([np.ones(60), blobs(1)]), warp="none")


@pytest.fixture(scope="module")
def many_columns():
    return quick_fit(blobs(4), warp="none")


def blank(count=1):
    axes = style.lay_out(Figure(), count)
    return axes[0] if count == 1 else axes


def dots(ax):
    return np.vstack([collection.get_offsets() for collection in ax.collections])


@pytest.mark.parametrize("name", ["curves", "one_column", "many_columns"])
@pytest.mark.slow
def test_every_plot_fills_and_returns_its_axes_and_changes_nothing_global(name, request):
    model = request.getfixturevalue(name)
    settings, figures = dict(mpl.rcParams.copy()), plt.get_fignums()
    for draw, count in PANELS.items():
        ax = blank(count)
        assert draw(model, ax) is ax
        assert all(panel.has_data() and panel.get_title() for panel in np.ravel(ax))
        np.ravel(ax)[0].figure.savefig(io.BytesIO(), dpi=30)
    assert plt.get_fignums() == figures
    changed = {key for key, value in settings.items() if mpl.rcParams[key] != value}
    assert changed <= {"backend"}


def test_without_axes_a_figure_is_made(curves):
    plt.switch_backend("agg")
    ax, axes = plot.clusters(curves), plot.traces(curves)
    assert {ax.figure.number, axes[0].figure.number} <= set(plt.get_fignums())
    assert [len(panel.lines) for panel in axes] == [2] * 4
    plt.close(ax.figure)
    plt.close(axes[0].figure)


def test_rows_are_drawn_in_their_own_units_under_their_own_names(curves):
    ax = plot.clusters(curves, blank())
    assert [ax.get_xlabel(), ax.get_ylabel()] == NAMES
    np.testing.assert_allclose(np.sort(dots(ax), 0), np.sort(datasets.example(60)[0], 0))
    rings = sum(np.count_nonzero(collection.get_linewidths()) for collection in ax.collections)
    assert rings == (curves.probabilities_.max(1) < 0.9).sum()


@pytest.mark.slow
def test_many_columns_are_drawn_on_the_map(many_columns):
    ax = plot.clusters(many_columns, blank())
    np.testing.assert_allclose(np.sort(dots(ax), 0), np.sort(many_columns.map_, 0))


def test_true_classes_colour_the_rows_and_may_be_missing(many_columns):
    truth = np.array([r"$\nonsense{$", None] * 30)
    ax = plot.clusters(many_columns, blank(), truth)
    ax.figure.savefig(io.BytesIO(), dpi=30)
    texts = [text.get_text() for text in ax.get_legend().get_texts()]
    assert texts[:2] == [r"class $\nonsense{$", "no class"]
    greys = np.ptp(np.vstack([dot.get_facecolors()[:, :3] for dot in ax.collections]), axis=1) == 0
    assert greys.sum() == 30


def test_the_drawn_density_is_the_models(one_column):
    ax = plot.density(one_column, blank())
    x, heights = ax.lines[0].get_data()
    expected = np.exp(one_column.score_samples(np.column_stack([np.ones(len(x)), x])))
    assert ax.get_xlabel() == "column 2"
    np.testing.assert_allclose(heights, expected, atol=0.05 * expected.max())


def test_the_density_image_is_high_at_the_rows(many_columns):
    mesh = plot.density(many_columns, blank()).collections[0]
    (left, bottom), (right, top) = np.asarray(mesh.get_coordinates())[[0, -1], [0, -1]]
    heights = 10 ** np.asarray(mesh.get_array())
    assert heights.mean() * (right - left) * (top - bottom) == pytest.approx(1, abs=0.1)
    cells = (many_columns.map_ - [left, bottom]) / [right - left, top - bottom] * len(heights)
    x, y = cells.astype(int).T
    assert np.median(heights[y, x]) > 0.2 * heights.max()


def test_outlines_are_two_standard_deviations_out_on_the_map(many_columns):
    left, _ = plot.latent(many_columns, blank(2))
    weights, means, covariances, _ = many_columns.fitted_.posterior.ensemble.gaussians()
    plane, heaviest = many_columns.training_.plane, weights.argmax()
    precision = np.linalg.inv(plane.T @ covariances[heaviest] @ plane)
    offsets = [line.get_xydata() - means[heaviest] @ plane for line in left.lines]
    assert any(np.allclose((offset @ precision * offset).sum(1), 4) for offset in offsets)


def test_above_two_dimensions_the_observed_outlines_are_of_whole_gaussians(many_columns):
    _, right = plot.latent(many_columns, blank(2))
    weights, means, covariances, _ = many_columns.fitted_.posterior.ensemble.gaussians()
    view, heaviest = views.of_table(many_columns), weights.argmax()
    ends = view.project(many_columns.inverse_transform(means[heaviest] + np.eye(5, 4)))
    slopes, centre = ends[:4] - ends[4], ends[4]
    precision = np.linalg.inv(slopes.T @ covariances[heaviest] @ slopes)
    offsets = [line.get_xydata() - centre for line in right.lines]
    assert len(offsets) <= len(weights)
    assert any(np.allclose((offset @ precision * offset).sum(1), 4) for offset in offsets)


@pytest.mark.parametrize("grid_size", [4, 14, 40])
def test_stacked_rows_are_parted_but_stay_by_their_grid_point(grid_size):
    points = np.array([[1.0, -1]] * 30 + [[0.3, 0.2], [np.nan, np.nan]])
    moved = stacks.fanned(points, grid_size)
    np.testing.assert_array_equal(moved[30:], points[30:])
    reach = np.linalg.norm(moved[:30] - points[:30], axis=1).max()
    assert reach < 1 / (grid_size - 1) and pdist(moved[:30]).min() > reach / 6
    assert stacks.fanned(points[:0], grid_size).shape == (0, 2)


def test_coclustering_is_a_sample_in_blocks(many_columns, monkeypatch):
    monkeypatch.setattr(memberships, "MOST_MATRIX_ROWS", 20)
    ax = plot.coclustering(many_columns, blank())
    labels = np.sort(many_columns.labels_[many_columns.training_.shown_rows[:20]])
    np.testing.assert_array_equal(ax.images[0].get_array() > 0.5, labels[:, None] == labels)
    assert "20 of 60 rows" in ax.get_title()


@pytest.mark.parametrize(("classes", "markers"), [(5, 2), (20, 7)])
def test_markers_show_the_clusters_until_the_classes_need_them(classes, markers, many_columns):
    [drawn] = plot.clusters(many_columns, blank(), np.arange(60) % classes).collections
    assert len({path.vertices.tobytes() for path in drawn.get_paths()}) == markers


@pytest.mark.parametrize(("columns", "latent"), [(1, 2), (3, 1)])
def test_the_prior_shows_every_row_in_both_spaces(columns, latent):
    draw = PriorDraw(blobs(columns), blobs(latent), np.arange(60) % 20)
    for ax in plot.prior(draw, blank(2)):
        assert (sum(bar.get_height() for bar in ax.patches) or len(dots(ax))) == 60


def test_another_familys_model_is_refused_with_a_plot_that_suits_it(many_columns):
    for draw in PANELS:
        with pytest.raises(ValueError, match=r"a WarpedMixture, not PPCA: try plot\.embedding"):
            draw(PPCA())
    for draw in plot.topography, plot.trajectory, plot.saliency:
        with pytest.raises(ValueError, match=rf"{draw.__name__} draws .* try plot\.clusters"):
            draw(many_columns)


def test_misuse_is_named(many_columns):
    for draw in PANELS:
        with pytest.raises(NotFittedError):
            draw(WarpedMixture())
    with pytest.raises(ValueError, match="needs 2 axes"):
        plot.latent(many_columns, blank())
    with pytest.raises(ValueError, match="60 rows were fitted"):
        plot.clusters(many_columns, blank(), truth=[0, 1])
