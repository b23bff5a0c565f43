"""Going down a hierarchy's tree, and choosing where to split a leaf."""

import numpy as np
from bokeh.document import Document
from bokeh.events import DocumentReady, Tap
from bokeh.layouts import column
from bokeh.models import Button, ColumnDataSource, LayoutDOM, Range1d, Select, TapTool
from bokeh.plotting import figure

from wmm.estimators.gtm.hierarchical import HierarchicalGTM
from wmm.plot import style
from wmm.plot.topographies import leaves_under
from wmm.report.colours import SHAPES
from wmm.report.parts import (
    INK,
    SavedAt,
    chart,
    hexes,
    ignore_selection,
    in_a_shell,
    note,
    script,
    wrapping,
)

BADGE = 26  # pixels across
LEVEL = 52  # pixels from a node down to its children
LEAF = 44  # pixels from one leaf to the next, at least


def tree(model: HierarchicalGTM, which: Select) -> figure:
    """The tree, whose nodes open their maps. Under a leaf are its cluster's marker and number."""
    nodes, leaves = model.tree_, leaves_under(model, 0)
    x = np.array([np.mean([*map(leaves.index, leaves_under(model, at))]) for at in nodes.index])
    y = -nodes.depth.to_numpy(float)
    plot = chart(
        name="tree",
        height=int(LEVEL * (1.6 - y.min())),
        min_width=LEAF * (len(leaves) + 1),
        x_range=Range1d(-1, len(leaves)),
        y_range=Range1d(y.min() - 1.1, 0.5),
        outline_line_color=None,
    )
    plot.axis.visible = False
    parents = nodes.parent.to_numpy()[1:]
    plot.segment(x[parents], y[parents], x[1:], y[1:], line_color="#999999")
    here = ColumnDataSource({"x": x[:1], "y": y[:1]})
    plot.scatter("x", "y", source=here, marker="square", size=BADGE + 12, color=INK)
    rings = hexes(style.colour(nodes.cluster.to_numpy()))
    numbers = [f"N{node}" for node in nodes.index]
    source = ColumnDataSource({"x": x, "y": y, "number": numbers, "ring": rings})
    _badges(plot, source, which, line_color="ring", line_width=3)
    clusters = nodes.cluster.to_numpy()[leaves]
    plot.text(
        x[leaves],
        y[leaves] - 0.7,
        [f"cluster\n{SHAPES[style.marker(cluster)][1]}{cluster}" for cluster in clusters],
        anchor="center",
        text_align="center",
        text_color=hexes(style.colour(clusters)),
        text_font_size="11px",
    )
    which.js_on_change("value", script("mark_node", which=which, nodes=source, here=here))
    return plot


def splitter(
    model: HierarchicalGTM,
    plot: figure,
    which: Select,
    children: ColumnDataSource,
    saved_at: SavedAt | None,
    document: Document,
) -> LayoutDOM:
    """On the map: a node's children, or on a leaf's the points clicked. Under it: their command."""
    _badges(plot, children, which, line_color=INK, line_width=1)
    picks = ColumnDataSource({"x": [], "y": []}, name="picks")
    plot.scatter("x", "y", source=picks, size=20, fill_color=None, line_color=INK, line_width=2)
    advice, command = note("split advice"), note("command")
    command.styles = {"font-family": "monospace", "user-select": "all"}
    results = saved_at and saved_at.results
    pick = script(
        "pick",
        which=which,
        leaves=model.leaves_.tolist(),
        picks=picks,
        advice=advice,
        command=command,
        path=saved_at and in_a_shell(saved_at.model),
        # Each split then starts from the last one's model, even if the page is not loaded again.
        options=f" --out {in_a_shell(results)} --overwrite" if results else "",
    )
    again, up = Button(label="Forget the points"), Button(label="Up to the parent")
    plot.js_on_event(Tap, pick)
    which.js_on_change("value", pick)
    again.js_on_click(pick)
    document.js_on_event(DocumentReady, pick)
    up.js_on_click(script("open_parent", which=which, parents=model.tree_.parent.tolist()))
    return column(wrapping(advice, again, up), command, sizing_mode="stretch_width")


def _badges(plot: figure, source: ColumnDataSource, which: Select, **ring: str | int) -> None:
    """Numbered squares, each of which opens that node."""
    squares = plot.scatter(
        "x", "y", source=source, marker="square", size=BADGE, fill_color="white", **ring
    )
    numbers = plot.text("x", "y", "number", source=source, anchor="center", text_font_size="11px")
    ignore_selection(squares, numbers)
    opener = script("open_node", which=which)
    plot.add_tools(TapTool(renderers=[squares], behavior="inspect", callback=opener, visible=False))
