"""The maps of the grid models: one, a tree of them, or a path through one."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, ListedColormap
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from wmm.estimators import checks
from wmm.estimators.gtm.base import GridDensity
from wmm.estimators.gtm.hierarchical import HierarchicalGTM
from wmm.estimators.gtm.temporal import TemporalGTM
from wmm.estimators.training import MOST_SHOWN_ROWS
from wmm.models.gtm.sheet import lattice
from wmm.plot import style
from wmm.plot.families import require
from wmm.plot.fonts import as_typed
from wmm.plot.memberships import classes_of
from wmm.plot.stacks import fanned
from wmm.wording import counted

CELLS = 80  # of a background, along each side
STROKES = 16  # that show the direction of curvature, along each side
EDGE = 1.09  # which leaves room for the rows that are fanned out
AXES = ("map 1", "map 2")
FAINTEST = 0.02  # the responsibility below which a row is not drawn
MOST_ACROSS = 6  # maps in one line of a tree
MOST_BARS = 40
LONGEST_PATH = 10.0  # five widths of the map, beyond which a path is a tangle
MOST_STEPS, MOST_TIMED_ROWS = 500, 2000
MAP_SIZE, TRAJECTORY_SIZE = (8, 7.5), (7, 8)  # inches
# Light enough throughout for every colour to show against it, even to one who sees that as grey.
SHADES = LinearSegmentedColormap.from_list("shades", ["white", "0.71"])
# Without the yellow end, in which a thin arrow is lost on white.
TIMES = ListedColormap(colormaps["viridis"](np.linspace(0, 0.8, 200)))


def topography(
    model: GridDensity,
    ax: Axes | None = None,
    truth: ArrayLike | None = None,
    *,
    background: Literal["magnification", "curvature"] = "magnification",
    node: int = 0,
) -> Axes:
    """Draw the rows on a map, which is darker where the sheet is stretched, or where it bends.

    Rows at one place are fanned out round it, by less than half the grid's spacing.

    Parameters
    ----------
    truth
        A class for each training row, which then gives the colour.
    node
        A map of a hierarchy, whose rows are faded by its responsibility for them.
    """
    require(model, GridDensity, "topography")
    checks.check_choice("background", background, ("magnification", "curvature"))
    if background == "magnification":
        areas = model.magnification(lattice(CELLS), node=node)
        heights, label = np.log2(np.maximum(areas, 1e-12)), "log₂ magnification"
    else:
        heights, label = model.curvature(lattice(CELLS), node=node).size, "greatest curvature"
    ax, image = style.panel(ax), heights.reshape(CELLS, CELLS).T
    low, high = np.quantile(heights, [0.02, 0.98])
    shades = ax.imshow(image, SHADES, vmin=low, vmax=high, extent=(-1, 1, -1, 1), origin="lower")
    ax.figure.colorbar(shades, ax=ax, label=label, location="bottom", shrink=0.5, aspect=30)
    if background == "curvature":
        points = lattice(STROKES)
        size, direction = model.curvature(points, node=node)
        strokes = direction * np.minimum(size / max(high, 1e-12), 1)[:, None] / STROKES
        ends = np.stack([points - strokes, points + strokes], axis=1)
        ax.add_collection(LineCollection(list(ends), colors="0.15", linewidths=0.8))
    _draw_rows(ax, model, node, _codes(ax, model, truth))
    shown, rows = len(model.training_.shown_rows), len(model.map_)
    sample = f" ({shown:,} of {rows:,} rows)" * (shown == MOST_SHOWN_ROWS < rows)
    style.describe(
        ax, (f"Node {node}" if node else "Map") + ", stacked rows fanned out" + sample, AXES
    )
    return ax


def tree_of_maps(model: HierarchicalGTM, ax: Axes | None, truth: ArrayLike | None) -> Axes:
    """Draw every map, a level below its parent, with the rows faded by its responsibility.

    A number on a map is where that child was placed. The maps are `ax`'s ``child_axes``.
    """
    nodes, lines, is_own = model.tree_, _lines(model), ax is None
    ax, across = style.panel(ax), max(map(len, lines))
    if is_own and isinstance(ax.figure, Figure):
        ax.figure.set_size_inches(tree_size(model))
    ax.set_axis_off()
    codes, width, height = _codes(ax, model, truth), 1 / across, 1 / len(lines)
    for down, line in enumerate(lines, 1):
        for along, node in enumerate(line):
            left = (along + (across - len(line)) / 2 + 0.04) * width
            panel = ax.inset_axes((left, 1 - down * height, 0.92 * width, 0.84 * height))
            _draw_rows(panel, model, node, codes, shrink=0.5)
            origin = f"{node}, from {nodes.parent[node]}" if node else "0"
            size = counted(int(rows_under(model, node).sum()), "row")
            panel.set_title(f"{origin}: {size}", fontsize="small", pad=3)
            panel.set(xticks=[-1, 0, 1], yticks=[-1, 0, 1], xticklabels=[], yticklabels=[])
    return ax


def tree_size(model: HierarchicalGTM) -> tuple[float, float]:
    """The inches that `tree_of_maps` needs."""
    lines = _lines(model)
    return 2.2 * max(map(len, lines)) + 2, 2.3 * len(lines) + 0.4


def _lines(model: HierarchicalGTM) -> list[pd.Index]:
    """The nodes that stand side by side, from the top down."""
    nodes = model.tree_.sort_values(["depth", "parent"], kind="stable")
    return [
        level.index[at : at + MOST_ACROSS]
        for _, level in nodes.groupby("depth")
        for at in range(0, len(level), MOST_ACROSS)
    ]


def trajectory(
    model: TemporalGTM,
    ax: Axes | None = None,
    X: ArrayLike | None = None,
    *,
    lengths: ArrayLike | None = None,
) -> Axes:
    """Draw the sequences in `X`, or else the training rows, on the map and against time.

    Arrows on the map join the first rows, until the path is five times as long as the map is wide.
    Beneath is each coordinate of up to 2,000 rows. The three panels are `ax`'s ``child_axes``.
    """
    require(model, TemporalGTM, "trajectory")
    if X is None and lengths is not None:
        raise ValueError("lengths describes X, which is not given.")
    points = model.map_ if X is None else np.asarray(model.transform(X, lengths=lengths))
    sizes = (
        model.lengths_ if X is None else np.asarray([len(points)] if lengths is None else lengths)
    )
    is_own, ax, firsts = ax is None, style.panel(ax), sizes.cumsum() - sizes
    if is_own and isinstance(ax.figure, Figure):
        ax.figure.set_size_inches(TRAJECTORY_SIZE)
    ax.set_axis_off()
    on_map, timed = ax.inset_axes((0, 0.44, 1, 0.56)), points[:MOST_TIMED_ROWS]
    dots = fanned(points[:MOST_SHOWN_ROWS], model.grid_size_)
    on_map.scatter(dots[:, 0], dots[:, 1], s=5, color="0.75", linewidths=0)
    joined = _draw_path(on_map, points[:MOST_STEPS], firsts)
    on_map.set(xlim=(-EDGE, EDGE), ylim=(-EDGE, EDGE), aspect="equal")
    part = f" of the first {joined} rows" * (joined < len(points))
    style.describe(on_map, f"Path{part}, from ○", AXES)
    row = "row" + f" (the first {len(timed):,} of {len(points):,})" * (len(timed) < len(points))
    for values, name, bottom in zip(timed.T, AXES, (0.155, 0), strict=True):
        strip = ax.inset_axes((0, bottom, 1, 0.135))
        strip.axvspan(0, joined - 1, color="0.88")
        for first in firsts[(firsts > 0) & (firsts < len(timed))]:
            strip.axvline(first - 0.5, color=style.GREY, linewidth=0.6)
        strip.plot(values, ".", color=style.colour(0), markersize=2.5)
        strip.set(xlim=(-0.5, len(timed) - 0.5), ylim=(-EDGE, EDGE))
        strip.tick_params(labelbottom=not bottom)
        style.describe(strip, "", ["" if bottom else row, name])
    return ax


def _draw_path(ax: Axes, points: np.ndarray, firsts: np.ndarray) -> int:
    """Join as many rows as can be followed, but never two sequences, and say how many."""
    ends = np.setdiff1d(np.arange(1, len(points)), firsts)
    moves = points[ends] - points[ends - 1]
    fits = np.linalg.norm(moves, axis=1).cumsum() <= LONGEST_PATH
    joined, ends = len(points) if fits.all() else int(ends[fits.argmin()]), ends[fits]
    if len(ends):
        true_to_scale: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "scale": 1}
        arrows = ax.quiver(*points[ends - 1].T, *moves[fits].T, ends, width=0.006, **true_to_scale)
        arrows.set_cmap(TIMES)
        ax.figure.colorbar(arrows, cax=ax.inset_axes((1.04, 0, 0.04, 1)), label="row")
    ax.scatter(*points[firsts[firsts < joined]].T, color="white", edgecolors="0.1", zorder=3)
    return joined


def saliency(model: GridDensity, ax: Axes | None = None) -> Axes:
    """Draw the probability that each column follows the map, for the 40 likeliest."""
    require(model, GridDensity, "saliency")
    if model.saliency_ is None:
        raise ValueError("The model has no saliencies: fit it with saliency=True.")
    order, names = np.argsort(-model.saliency_, kind="stable")[:MOST_BARS], model.column_names()
    ax, places, values = style.panel(ax), np.arange(len(order)), model.saliency_[order]
    ax.hlines(places, 0, values, color=style.colour(0))
    ax.scatter(values, places, 18, color=style.colour(0), clip_on=False, zorder=3)
    labels = [style.shorten(names[at]) for at in order]
    size = "small" if len(order) <= 25 else "x-small"
    ax.set_yticks(places, labels, fontsize=size)
    as_typed(*ax.get_yticklabels())
    ax.set(xlim=(0, 1), ylim=(len(order) - 0.5, -0.5))
    part = f" ({len(order)} of {len(names):,} columns)" * (len(order) < len(names))
    style.describe(ax, f"Saliency{part}", ["probability of following the map", "column"])
    return ax


def on_node(
    model: HierarchicalGTM, node: int, positions: np.ndarray, table: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Where some training rows lie on a node's map, NaN if too faint to draw, and its shares."""
    shares = model.probabilities_[positions] @ np.isin(model.leaves_, leaves_under(model, node))
    points = np.full((len(table), 2), np.nan)
    if (drawn := shares > FAINTEST).any():
        rows = model.decode(table[drawn]) if hasattr(model, "feature_names_in_") else table[drawn]
        points[drawn] = model.project(rows, node=node)
    return points, shares.clip(0, 1)


def rows_under(model: HierarchicalGTM, node: int) -> np.ndarray:
    """Whether each training row's cluster is a leaf below a node, or the node itself."""
    return np.isin(model.leaves_, leaves_under(model, node))[model.labels_]


def leaves_under(model: HierarchicalGTM, node: int) -> list[int]:
    """The leaves below a node, or the node if it is one, in an order in which no branches cross."""
    children = model.tree_.index[model.tree_.parent == node]
    return [leaf for child in children for leaf in leaves_under(model, child)] or [node]


def _codes(ax: Axes, model: GridDensity, truth: ArrayLike | None) -> np.ndarray:
    """What gives each shown row its look: its class, with a legend, or else its leaf."""
    rows = model.training_.shown_rows
    if truth is None:
        return model.labels_[rows] if isinstance(model, HierarchicalGTM) else 0 * rows
    codes, keys = classes_of(model, truth)
    style.legend(ax, keys)
    return codes


def _draw_rows(
    ax: Axes, model: GridDensity, node: int, codes: np.ndarray, shrink: float = 0.7
) -> None:
    rows = model.training_.shown_rows
    points, shares = model.map_[rows], np.ones(len(rows))
    if isinstance(model, HierarchicalGTM):
        points, shares = on_node(model, node, rows, model.training_.shown_table)
        box = {"boxstyle": "circle,pad=0.15", "facecolor": "white", "linewidth": 0.6}
        for child in model.tree_[model.tree_.parent == node].itertuples():
            place, number = (child.map_1, child.map_2), str(child.Index)
            ax.annotate(number, place, ha="center", va="center", size="small", bbox=box, zorder=4)
    drawn, area = shares > FAINTEST, shrink * style.marker_area(len(rows))
    faded = np.column_stack([style.colour(codes)[:, :3], shares])
    style.scatter(
        ax, fanned(points[drawn], model.grid_size_), codes[drawn], s=area + 2, c=faded[drawn]
    )
    ax.set(xlim=(-EDGE, EDGE), ylim=(-EDGE, EDGE), aspect="equal")
