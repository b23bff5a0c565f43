"""Each map that the page can show: its rows, its backgrounds and the rows it would generate.

The page cannot run the model, so whatever depends on a point of the map is tabulated on a grid.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter

from wmm.estimators.base import Estimator
from wmm.estimators.curves import Curve
from wmm.estimators.density import Density
from wmm.estimators.geometry import GeometryMixin
from wmm.estimators.gtm.base import GridDensity
from wmm.estimators.gtm.hierarchical import HierarchicalGTM
from wmm.estimators.warped_mixture import WarpedMixture
from wmm.inference.predictive.generation import in_batches
from wmm.models.geometry import volume
from wmm.plot import numbering, views
from wmm.plot.lifts import lifted, lifted_by_mixture
from wmm.plot.stacks import fanned
from wmm.plot.topographies import AXES, EDGE, SHADES, on_node, rows_under
from wmm.plot.views import Grid
from wmm.report import colours, curves
from wmm.report.parts import hexes
from wmm.report.sample import Sample
from wmm.wording import counted

MOST_SIDE, LEAST_SIDE = 64, 4  # grid points
FINE_SIDE, LINE_POINTS = 200, 512
MOST_TABULATED = 400_000  # numbers, over all the maps
STEPS = 2**16 - 1  # in which a generated column's range is stored
PALEST = 0.4  # the opacity of a row that is hardly sure to be under a node
FANNED_AXES = f"{AXES[0]} (stacked rows are fanned out)", AXES[1]
GREYS = hexes(SHADES(np.linspace(0, 1, colours.LEVELS)))

Tabulated = tuple[list[dict[str, Any]], dict[str, Any] | None]  # backgrounds, and generated rows


class Map(NamedTuple):
    """One picture of the rows, in the plain values that the page's scripts read."""

    name: str
    axes: list[str]
    box: list[list[float]]
    rows: np.ndarray  # which of the sample's are on it
    x: np.ndarray
    y: np.ndarray
    shares: np.ndarray  # their opacities: the probability that each belongs on it
    marks: dict[str, list]  # the numbers of clusters, or of a node's children, and their places
    backgrounds: list[dict[str, Any]]
    generated: dict[str, Any] | None
    paths: dict[str, list] | None = None  # of clusters that are curves, with their bands


def maps_of(model: Estimator, sample: Sample, paths: dict[int, Curve] | None = None) -> list[Map]:
    """A hierarchy's maps by node; or else the model's one, and two columns if there are no more."""
    if isinstance(model, HierarchicalGTM):
        return _of_tree(model, sample)
    points, axes = model.map_[sample.positions], list(AXES)
    box, side = _frame(model.map_[model.training_.shown_rows], points, 0.06), _side(sample, 1)
    if isinstance(model, GridDensity):
        grid, points, axes = _square(side), fanned(points, model.grid_size_), list(FANNED_AXES)
        backgrounds, generated = _of_node(model, 0, grid, sample)
    else:
        grid = Grid(box, (side, side))
        if model.latent_dim_ == 1:
            points[:, 1] = np.random.default_rng(0).uniform(-1, 1, len(points))
            grid = Grid(np.array([box[0], [-1.3, 1.3]]), (1, LINE_POINTS))
            axes[1] = "spread at random, since the map is a line"
        backgrounds, generated = _of_latent_space(model, grid, sample)
    backgrounds.insert(0, _density(model, grid))
    maps = [_map("the map", axes, grid.box, points, backgrounds, generated)]
    columns = [sample.fitted[at] for at in model.training_.scaling.kept if at in sample.fitted]
    if len(columns) == 2 and all(column.numbers is not None for column in columns):
        points = np.column_stack([np.asarray(column.numbers) for column in columns])
        if len(whole := points[np.isfinite(points).all(1) & sample.is_framed]):
            axes, box = [column.name for column in columns], _frame(whole, points, 0.1)
            names = np.take(model.column_names(), model.training_.scaling.kept).tolist()
            plane = _map("the two columns", axes, box, points, [], None)
            maps.append(plane._replace(paths=curves.on_columns(paths or {}, names, box)))
    if isinstance(model, WarpedMixture):
        return [one._replace(marks=cluster_marks(model, sample, one)) for one in maps]
    return maps


def _frame(ordinary: np.ndarray, points: np.ndarray, margin: float) -> np.ndarray:
    """A box round the `ordinary` points, and round those others that would not shrink them much."""
    low, high = views.bounds(ordinary, 1).T
    near = points[((points >= low) & (points <= high)).all(1)]
    return views.bounds(np.vstack([ordinary, near]), margin)


def _of_tree(model: HierarchicalGTM, sample: Sample) -> list[Map]:
    tree, maps = model.tree_, []
    grid = _square(_side(sample, len(tree)))
    for node in tree.itertuples():
        points, shares = on_node(model, node.Index, sample.positions, sample.values)
        # Each row is under one leaf, so that a node has the same rows wherever they are counted.
        is_under = rows_under(model, node.Index)
        points[~is_under[sample.positions]] = np.nan
        drawn = np.isfinite(points[:, 0])
        backgrounds, generated = _of_node(model, node.Index, grid, sample)
        backgrounds.append(_crowding(points[drawn], grid, shares[drawn]))
        children = tree[tree.parent == node.Index]
        marks = _marks(map("N{}".format, children.index), children[["map_1", "map_2"]].to_numpy())
        kind = f"cluster {node.cluster}, " if node.cluster >= 0 else ""
        name = f"node N{node.Index}: {kind}{counted(int(is_under.sum()), 'row')}"
        points = fanned(points, model.grid_size_)
        one = _map(name, list(FANNED_AXES), grid.box, points, backgrounds, generated)
        maps.append(one._replace(marks=marks, shares=shares[drawn].clip(PALEST).astype(np.float32)))
    return maps


def _map(name: str, axes: list[str], box: np.ndarray, points: np.ndarray, *furnishings: Any) -> Map:
    """A row with NaN for a coordinate is not on it."""
    rows = np.flatnonzero(np.isfinite(points).all(1)).astype(np.int32)
    # A column's offset may be far greater than its spread; no map's is.
    is_offset = (np.abs(box).max(1) > 1e3 * np.ptp(box, axis=1)).any()
    x, y = np.ascontiguousarray(points[rows].T, np.float64 if is_offset else np.float32)
    shares, marks = np.ones(len(rows), np.float32), _marks([], np.zeros((0, 2)))
    return Map(name, axes, box.tolist(), rows, x, y, shares, marks, *furnishings)


def _side(sample: Sample, maps: int) -> int:
    side = np.sqrt(MOST_TABULATED / maps / (len(sample.fitted) + 3))
    return int(np.clip(side, LEAST_SIDE, MOST_SIDE))


def _square(side: int) -> Grid:
    return Grid(np.array([[-EDGE, EDGE]] * 2), (side, side))


def _of_node(model: GridDensity, node: int, grid: Grid, sample: Sample) -> Tabulated:
    points = grid.points()
    stretch = _magnification(model.magnification(points, node=node), grid)
    rows = _generated(lambda at: model.inverse_transform(at, node=node), points, sample)
    return [stretch], rows | {"shape": grid.shape}


def _of_latent_space(model: Estimator, grid: Grid, sample: Sample) -> Tabulated:
    if not isinstance(model, Density):
        return [], None
    plane = model.training_.plane[:, : model.latent_dim_]
    embedding = model.embedding_[model.training_.shown_rows]
    on_map, backgrounds = grid.points()[:, : plane.shape[1]], []
    if isinstance(model, WarpedMixture):
        points = lifted_by_mixture(on_map, model.components(), plane)
    else:
        points = lifted(on_map, embedding, plane)
    if isinstance(model, GeometryMixin) and getattr(model, "warp_", "gp") == "gp":
        # The latent step that a step on the map stands for, on the whole.
        ends = lifted(np.eye(plane.shape[1] + 1, plane.shape[1]), embedding, plane)
        steps = ends[:-1] - ends[-1]
        areas = in_batches(lambda at: volume(steps @ model.metric(at) @ steps.T), points)
        caption = "a generated cell's standard deviation" + ", standardised" * (model.scale is True)
        doubt = _background("uncertainty", in_batches(model.uncertainty, points), grid, caption)
        backgrounds = [_magnification(areas, grid), doubt]
    return backgrounds, _generated(model.inverse_transform, points, sample) | {"shape": grid.shape}


def _generated(
    generate: Callable[[np.ndarray], np.ndarray], points: np.ndarray, sample: Sample
) -> dict[str, Any]:
    """The shown columns at each point, as ``low + step * code``, in the table's order."""
    places = sorted(sample.fitted)
    rows = in_batches(lambda at: generate(at)[:, places], points)
    low, step = rows.min(0), np.ptp(rows, axis=0) / STEPS
    codes = np.rint((rows - low) / np.where(step > 0, step, 1)).astype(np.uint16)
    return {"low": low, "step": step, "codes": codes.ravel()}


def _density(model: Estimator, coarse: Grid) -> dict[str, Any]:
    """It costs little, so it is drawn finely enough for thin clusters."""
    grid = coarse if coarse.shape[0] == 1 else coarse._replace(shape=(FINE_SIDE, FINE_SIDE))
    if not isinstance(model, WarpedMixture):
        return _crowding(model.map_, grid)
    heights = views.map_density(model, grid.points()[:, : model.latent_dim_]).sum(1)
    # Thin clusters have peaks so high that nothing else would show on a linear scale.
    logs = np.log10(np.maximum(heights / max(heights.max(), 1e-300), 1e-3))
    caption = "the mixture's density, as a share of its peak"
    legend = colours.ramp(GREYS, ["0.1%", "1%", "10%", "100%"], caption)
    return _background("density", logs, grid, caption, (-3, 0)) | {"legend": legend}


def _crowding(points: np.ndarray, grid: Grid, weights: np.ndarray | None = None) -> dict[str, Any]:
    counts = np.histogramdd(points, grid.shape[::-1], grid.box.tolist(), weights=weights)[0].T
    heights = gaussian_filter(counts, np.array(grid.shape) / 40)
    caption = "density of rows, as a share of its peak"
    return _background("density", heights / (heights.max() or 1), grid, caption, (0, 1))


def _magnification(areas: np.ndarray, grid: Grid) -> dict[str, Any]:
    caption = "log₂ magnification: dark is stretched"
    return _background("magnification", np.log2(np.maximum(areas, 1e-12)), grid, caption)


def _background(
    name: str,
    heights: np.ndarray,
    grid: Grid,
    caption: str,
    ends: tuple[float, float] | None = None,
) -> dict[str, Any]:
    low, high = ends or colours.ends_of(heights)
    image = colours.levels(heights, low, high).reshape(grid.shape)
    legend = colours.ramp(GREYS, colours.ticks(low, high), caption)
    return {"name": name, "image": image, "legend": legend}


def cluster_marks(model: WarpedMixture, sample: Sample, on: Map) -> dict[str, list]:
    """The numbers of the model's clusters, and where to write them on a map."""
    labels = model.labels_[sample.positions[on.rows]]
    return _marks(*numbering.places(np.column_stack([on.x, on.y]), labels))


def _marks(numbers: Any, places: np.ndarray) -> dict[str, list]:
    x, y = places.T.tolist()
    return {"number": [str(number) for number in numbers], "x": x, "y": y}
