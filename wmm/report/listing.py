"""The selected rows again: as parallel coordinates, as a table and as a file to download."""

import html
from textwrap import TextWrapper

import numpy as np
from bokeh.models import (
    Button,
    CDSView,
    ColumnDataSource,
    DataTable,
    FixedTicker,
    IndexFilter,
    LayoutDOM,
    PlainText,
    Range1d,
    Select,
    Slider,
    StringFormatter,
    TableColumn,
    TextInput,
)
from bokeh.plotting import figure

from wmm.estimators.base import Estimator
from wmm.plot.style import shorten
from wmm.report.parts import INK, chart, ignore_selection, note, script, spell, wrapping
from wmm.report.sample import Column, Sample

MOST_AXES = 10
MOST_LINES = 600  # beyond which they only hide one another, and are slow to draw
MAX_RINGED = 10  # rows of a selection
AXIS_WIDTH = 90  # pixels, at least
LETTERS = 14  # in a line of an axis's name


def field(at: int) -> str:
    """The source's name for one of `Sample.columns`. The user's own could be read as markup."""
    return f"column_{at}"


def fields_of(sample: Sample) -> dict[str, str]:
    """The source's name for each of the model's answers."""
    places = {id(one): at for at, one in enumerate(sample.columns())}
    return {name: field(places[id(one)]) for name, one in sample.answers.items()}


def source_of(sample: Sample) -> ColumnDataSource:
    """The rows that all the views share. Scripts give them their places and looks."""
    count = len(sample.positions)
    cells = {
        field(at): one.cells.tolist() if one.cells.dtype == object else one.cells
        for at, one in enumerate(sample.columns())
    }
    places = {name: np.full(count, np.nan, np.float32) for name in ("x", "y", "share", "depth")}
    looks = {"colour": ["grey"] * count, "marker": ["dot"] * count}
    return ColumnDataSource(cells | places | looks, name="rows")


def views(
    model: Estimator,
    sample: Sample,
    source: ColumnDataSource,
    plot: figure,
    which: Select,
    slider: Slider | None,
) -> dict[str, LayoutDOM]:
    """They hold the selected rows, or all that are on the map if none is selected."""
    lines, listed = IndexFilter([], name="lines"), IndexFilter([], name="listed")
    parallel = _parallel(model, sample, source, CDSView(filter=lines))
    # The table has a selection of its own, so that a click on a row leaves the others listed.
    cells = ColumnDataSource({name: [] for name in source.data}, name="cells")
    order = np.random.default_rng(0).permutation(len(sample.positions)).astype(np.int32)
    count, parts = note("count"), {"source": source, "cells": cells}
    update = script(
        "list_rows", **parts, listed=listed, lines=lines, count=count, order=order, most=MOST_LINES
    )
    rings = ColumnDataSource({"x": [], "y": []}, name="rings")
    for colour, width in ("white", 5), (INK, 2):
        plot.scatter(
            "x", "y", source=rings, size=22, fill_color=None, line_color=colour, line_width=width
        )
    ranges = [plot.x_range, plot.y_range]
    ring = script("ring_rows", **parts, rings=rings, ranges=ranges, most=MAX_RINGED)
    source.selected.js_on_change("indices", update, ring)
    source.js_on_change("data", update, ring)
    cells.selected.js_on_change("indices", ring)

    box, status = _finder(model, sample, source, which)
    clear, download = Button(label="Clear the selection"), Button(label="Download these rows")
    clear.js_on_click(script("clear_selection", **parts, box=box))
    file = {"header": sample.header, "records": sample.records, "decimal": sample.decimal}
    level = {"slider": slider, "own": slider and slider.value, "fields": fields_of(sample)}
    download.js_on_click(script("download", listed=listed, source=source, **file, **level))
    return {
        "selection": wrapping(box, status, count, clear, download),
        "parallel": parallel,
        "table": _table(sample, cells, CDSView(filter=listed)),
    }


def _finder(
    model: Estimator, sample: Sample, source: ColumnDataSource, which: Select
) -> tuple[TextInput, LayoutDOM]:
    """A box that selects a row by its name or any of the columns that were not fitted."""
    box = TextInput(name="find", placeholder=f"Find an ID or a {sample.names.name}", width=200)
    status, carried = note("found"), set(map(id, sample.carried))
    status.sizing_mode = None
    among = " on this page, which holds a sample," * (len(sample.positions) < len(model.map_))
    find = script(
        "find_rows",
        box=box,
        status=status,
        source=source,
        which=which,
        identifiers=[field(at) for at, one in enumerate(sample.columns()) if id(one) in carried],
        names=field(0),
        missing=f"No row{among} matches.",
    )
    box.js_on_change("value", find)
    return box, status


def _parallel(model: Estimator, sample: Sample, source: ColumnDataSource, view: CDSView) -> figure:
    places = sorted(list(sample.fitted)[:MOST_AXES])
    some = f": the {len(places)} columns that matter most"
    plot = chart(
        name="parallel",
        title="Parallel coordinates" + some * (len(places) < model.n_features_in_),
        height=300,
        min_width=AXIS_WIDTH * len(places),
        x_range=Range1d(-0.5, len(places) - 0.5),
        y_range=Range1d(-0.12, 1.12),
    )
    ends = []
    for axis, at in enumerate(places):
        heights, low, high = _axis(sample.values[:, at], sample.fitted[at], sample.is_framed)
        source.data[f"height_{axis}"] = heights
        ends += [(axis, -0.06, shorten(low, LETTERS)), (axis, 1.06, shorten(high, LETTERS))]
    # A single axis has no neighbour to be joined to, so each row is a dash across it.
    spans: list[tuple[float, str, float, str]] = [
        (axis, f"height_{axis}", axis + 1, f"height_{axis + 1}") for axis in range(len(places) - 1)
    ]
    rows = {"source": source, "view": view}
    for span in spans or [(-0.1, "height_0", 0.1, "height_0")]:
        ignore_selection(plot.segment(*span, **rows, line_color="colour", line_alpha=0.5))
    axes = list(range(len(places)))
    plot.segment(axes, 0, axes, 1, line_color=INK)
    # Colours repeat, so the lines have the map's markers too.
    look = {"marker": "marker", "fill_color": "colour", "line_color": None, "size": 6}
    for axis in axes:
        ignore_selection(plot.scatter(axis, f"height_{axis}", **rows, **look))
    plot.text(*zip(*ends, strict=True), anchor="center", text_font_size="11px", text_color=INK)
    wrapper = TextWrapper(LETTERS, max_lines=3, placeholder="…")
    names = [PlainText(wrapper.fill(sample.fitted[at].name)) for at in places]
    plot.xaxis[0].update(
        ticker=FixedTicker(ticks=axes),
        major_label_overrides=dict(enumerate(names)),
        major_label_text_font_size="12px",
        axis_line_color=None,
        major_tick_line_color=None,
    )
    plot.yaxis.visible, plot.outline_line_color = False, None
    return plot


def _axis(values: np.ndarray, column: Column, is_framed: np.ndarray) -> tuple[np.ndarray, str, str]:
    """The values from zero to one, and what stands at those ends."""
    framed = np.where(is_framed, values, np.nan)
    if np.isnan(framed).all():
        return values.astype(np.float32), "", ""
    ends = [np.nanargmin(framed), np.nanargmax(framed)]
    spread = np.ptp(values[ends])
    heights = (values - values[ends[0]]) / spread if spread else 0 * values + 0.5
    low, high = (
        column.cells[at] if column.numbers is None else spell(values[at], spread / 10)
        for at in ends
    )
    return heights.astype(np.float32), low, high


def _table(sample: Sample, source: ColumnDataSource, view: CDSView) -> DataTable:
    columns = []
    for at, one in enumerate(sample.columns()):
        letters = max(len(one.name), *(len(str(cell)) for cell in one.cells[:200].tolist()))
        columns.append(
            TableColumn(
                field=field(at),
                # Bokeh reads a heading as HTML, and a cell as text.
                title=html.escape(one.name),
                width=min(32 + 7 * letters, 600),
                formatter=StringFormatter(nan_format=""),
            )
        )
    return DataTable(
        name="table",
        source=source,
        view=view,
        columns=columns,
        height=300,
        margin=(12, 0, 0, 0),
        sizing_mode="stretch_width",
        autosize_mode="none",
        index_position=None,
        selectable=True,
        reorderable=False,
        scroll_to_selection=False,
    )
