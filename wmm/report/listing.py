"""The selected rows again: as parallel coordinates, as a table and as a file to download."""

import html
from textwrap import TextWrapper

import numpy as np
from bokeh.layouts import row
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
    StringFormatter,
    TableColumn,
)
from bokeh.plotting import figure

from wmm.estimators.base import Estimator
from wmm.plot.style import shorten
from wmm.report.parts import INK, chart, ignore_selection, note, script, spell
from wmm.report.sample import Column, Sample

MOST_AXES = 10
MOST_LINES = 600  # beyond which they only hide one another, and are slow to draw
LETTERS_ACROSS = 150  # that the names of all the axes share


def field(at: int) -> str:
    """The source's name for one of `Sample.columns`. The user's own could be read as markup."""
    return f"column_{at}"


def source_of(sample: Sample) -> ColumnDataSource:
    """The rows that all the views share. Scripts give them their places and looks."""
    count = len(sample.positions)
    cells = {
        field(at): one.cells.tolist() if one.cells.dtype == object else one.cells
        for at, one in enumerate(sample.columns())
    }
    places = {name: np.full(count, np.nan, np.float32) for name in ("x", "y", "share")}
    looks = {"colour": ["grey"] * count, "marker": ["dot"] * count}
    return ColumnDataSource(cells | places | looks, name="rows")


def views(model: Estimator, sample: Sample, source: ColumnDataSource) -> list[LayoutDOM]:
    """They hold the selected rows, or all that are on the map if none is selected."""
    lines, listed = IndexFilter([], name="lines"), IndexFilter([], name="listed")
    count = note("count")
    order = np.random.default_rng(0).permutation(len(sample.positions)).astype(np.int32)
    parts = {"source": source, "listed": listed}
    update = script("list_rows", **parts, lines=lines, count=count, order=order, most=MOST_LINES)
    source.selected.js_on_change("indices", update)
    source.js_on_change("data", update)
    clear, download = Button(label="Clear the selection"), Button(label="Download these rows")
    clear.js_on_click(script("clear_selection", source=source))
    download.js_on_click(
        script("download", listed=listed, header=sample.header, records=sample.records)
    )
    count.align = "center"
    return [
        row(count, clear, download, sizing_mode="stretch_width"),
        _parallel(model, sample, source, CDSView(filter=lines)),
        _table(sample, source, CDSView(filter=listed)),
    ]


def _parallel(model: Estimator, sample: Sample, source: ColumnDataSource, view: CDSView) -> figure:
    places = sorted(list(sample.fitted)[:MOST_AXES])
    some = f": the {len(places)} columns that follow the map most closely"
    plot = chart(
        name="parallel",
        title="Parallel coordinates" + some * (len(places) < model.n_features_in_),
        height=300,
        x_range=Range1d(-0.5, len(places) - 0.5),
        y_range=Range1d(-0.12, 1.12),
    )
    letters, ends = LETTERS_ACROSS // len(places), []
    for axis, at in enumerate(places):
        heights, low, high = _axis(sample.values[:, at], sample.fitted[at], sample.is_framed)
        source.data[f"height_{axis}"] = heights
        ends += [(axis, -0.06, shorten(low, letters)), (axis, 1.06, shorten(high, letters))]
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
    wrapper = TextWrapper(letters, max_lines=3, placeholder="…")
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
        selectable=False,
        reorderable=False,
        scroll_to_selection=False,
    )
