"""The maps of the grid models: one, a tree of them, or a path through one."""

from typing import Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from wmm.estimators import checks
from wmm.estimators.gtm.base import GridDensity
from wmm.estimators.gtm.hierarchical import HierarchicalGTM
from wmm.estimators.gtm.temporal import TemporalGTM
from wmm.estimators.training import MOST_SHOWN_ROWS
from wmm.models.gtm.sheet import lattice
from wmm.plot import style
from wmm.plot.memberships import classes_of

CELLS = 80  # of a background, along each side
STROKES = 16  # that show the direction of curvature, along each side
EDGE = 1.06
AXES = ("map 1", "map 2")
FAINTEST = 0.02  # the responsibility below which a row is not drawn
MOST_ACROSS = 6  # maps in one line of a tree
MOST_BARS = 40
MOST_STEPS = 500
# Light enough throughout for every colour to show against it, even to one who sees that as grey.
SHADES = LinearSegmentedColormap.from_list("shades", ["white", "0.71"])


def topography(
    model: GridDensity,
    ax: Axes | None = None,
    truth: ArrayLike | None = None,
    *,
    background: Literal["magnification", "curvature"] = "magnification",
    node: int = 0,
) -> Axes:
    """Draw the rows on a map, which is darker where the sheet is stretched, or where it bends.

    Parameters
    ----------
    truth
        A class for each training row, which then gives the colour.
    node
        A map of a hierarchy, whose rows are faded by its responsibility for them.
    """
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
    style.describe(ax, (f"Node {node}" if node else "Map") + sample, AXES)
    return ax


def tree(model: HierarchicalGTM, ax: Axes | None = None, truth: ArrayLike | None = None) -> Axes:
    """Draw every map, a level below its parent, with the rows faded by its responsibility.

    A number on a map is where that child was placed. The maps are `ax`'s ``child_axes``.
    """
    check_is_fitted(model)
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
            panel.set_title(f"{origin}: {nodes.rows[node]:,.0f} rows", fontsize="small", pad=3)
            panel.set(xticks=[-1, 0, 1], yticks=[-1, 0, 1], xticklabels=[], yticklabels=[])
    return ax


def tree_size(model: HierarchicalGTM) -> tuple[float, float]:
    """The inches that `tree` needs."""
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
    """Draw the path of the sequences in `X`, or else of the training rows, coloured by time.

    Only the first 500 steps are joined up. Up to 10,000 rows are grey dots.
    """
    check_is_fitted(model)
    if X is None and lengths is not None:
        raise ValueError("lengths describes X, which is not given.")
    points = model.map_ if X is None else np.asarray(model.transform(X, lengths=lengths))
    sizes = (
        model.lengths_ if X is None else np.asarray([len(points)] if lengths is None else lengths)
    )
    path, firsts = points[:MOST_STEPS], sizes.cumsum() - sizes
    steps = np.setdiff1d(np.arange(1, len(path)), firsts)
    ax, ends = style.panel(ax), np.stack([path[steps - 1], path[steps]], axis=1)
    dots = points[:MOST_SHOWN_ROWS]
    ax.scatter(dots[:, 0], dots[:, 1], s=5, color=style.GREY, linewidths=0)
    lines = LineCollection(list(ends), array=steps, cmap="viridis", linewidths=1)
    ax.add_collection(lines)
    ax.figure.colorbar(lines, ax=ax, label="row")
    ax.scatter(*path[firsts[firsts < len(path)]].T, color="white", edgecolors="0.1", zorder=3)
    ax.set(xlim=(-EDGE, EDGE), ylim=(-EDGE, EDGE), aspect="equal")
    part = f" of the first {len(path)} rows" * (len(path) < len(points))
    style.describe(ax, f"Path{part}, from ○", AXES)
    return ax


def saliency(model: GridDensity, ax: Axes | None = None) -> Axes:
    """Draw the probability that each column follows the map, for the 40 likeliest."""
    check_is_fitted(model)
    if model.saliency_ is None:
        raise ValueError("The model has no saliencies: fit it with saliency=True.")
    order, names = np.argsort(-model.saliency_, kind="stable")[:MOST_BARS], model.column_names()
    ax, places, values = style.panel(ax), np.arange(len(order)), model.saliency_[order]
    ax.hlines(places, 0, values, color=style.colour(0))
    ax.scatter(values, places, 18, color=style.colour(0), clip_on=False, zorder=3)
    labels = [style.shorten(names[at]) for at in order]
    size = "small" if len(order) <= 25 else "x-small"
    ax.set_yticks(places, labels, fontsize=size, parse_math=False, usetex=False)
    ax.set(xlim=(0, 1), ylim=(len(order) - 0.5, -0.5))
    part = f" ({len(order)} of {len(names):,} columns)" * (len(order) < len(names))
    style.describe(ax, f"Saliency{part}", ["probability of following the map", "column"])
    return ax


def on_node(
    model: HierarchicalGTM, node: int, positions: np.ndarray, table: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Where some training rows lie on a node's map, NaN if too faint to draw, and its shares."""
    shares = model.probabilities_[positions] @ model._tree.shape.lineage()[model.leaves_, node]
    points = np.full((len(table), 2), np.nan)
    if (drawn := shares > FAINTEST).any():
        points[drawn] = model._placer(node).locate(model.training_.scaling.apply(table[drawn]))
    return points, shares.clip(0, 1)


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
    style.scatter(ax, points[drawn], codes[drawn], s=area + 2, c=faded[drawn])
    ax.set(xlim=(-EDGE, EDGE), ylim=(-EDGE, EDGE), aspect="equal")
