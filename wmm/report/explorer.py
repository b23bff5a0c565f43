"""The map and its controls, wired to the other views of the same rows."""

from typing import Any

import numpy as np
from bokeh.document import Document
from bokeh.events import DocumentReady, PanStart, SelectionGeometry, Tap
from bokeh.layouts import column
from bokeh.models import (
    ColumnDataSource,
    HoverTool,
    LassoSelectTool,
    LayoutDOM,
    LinearColorMapper,
    PlainText,
    Range1d,
    Select,
    Slider,
)
from bokeh.plotting import figure

from wmm.estimators.base import Estimator
from wmm.estimators.curves import Curve
from wmm.estimators.gtm.hierarchical import HierarchicalGTM
from wmm.estimators.gtm.temporal import TemporalGTM
from wmm.estimators.warped_mixture import WarpedMixture
from wmm.plot import style
from wmm.report import colours, curves, hierarchy, listing, playback
from wmm.report.importance import is_category
from wmm.report.levels import STEPS, Level
from wmm.report.maps import GREYS, Map
from wmm.report.parts import INK, SavedAt, chart, choice, note, script
from wmm.report.sample import LEADING_ANSWERS, Sample

HEIGHT = 560
# On a phone a finger on the map selects, so there must be room beside it to scroll by.
ON_A_PHONE = """@media (max-width: 600px) {
  :host { flex: 0 0 400px !important; height: 400px !important; min-height: 0 !important }
}"""
HOVERED_CARRIED, HOVERED_FITTED = 3, 10  # the most columns


def explorer(
    model: Estimator,
    sample: Sample,
    maps: list[Map],
    paths: dict[int, Curve],
    levels: dict[int, Level],
    slider: Slider | None,
    saved_at: SavedAt | None,
    document: Document,
) -> dict[str, LayoutDOM]:
    """The linked views. Their scripts draw the first picture too, once `document` is ready."""
    source = listing.source_of(sample)
    rows = {str(count): level.rows for count, level in levels.items() if level.rows}
    by_level = {"slider": slider, "levels": rows}
    plot = chart(
        name="map",
        height=HEIGHT,
        x_range=Range1d(*maps[0].box[0]),
        y_range=Range1d(*maps[0].box[1]),
        tools="pan,box_zoom,wheel_zoom,reset,save",
        toolbar_location="above",
        stylesheets=[ON_A_PHONE],
    )
    image = ColumnDataSource({name: [] for name in ("image", "x", "y", "dw", "dh")}, name="image")
    shades = LinearColorMapper(GREYS, low=0, high=colours.LEVELS)
    plot.image("image", "x", "y", "dw", "dh", source=image, color_mapper=shades)
    _draw_rows(plot, source, sample, document)

    which = choice("Map", [one.name for one in maps])
    which.visible = len(maps) > 1
    grounds = [ground["name"] for ground in maps[0].backgrounds]
    ground = choice("Background", [*grounds, "none"])
    ground_legend = note("background legend", is_markup=True)
    marks = ColumnDataSource(maps[0].marks, name="marks")
    # A column's name between dollar signs would otherwise be set as mathematics.
    plain = [
        one._asdict() | {"generated": None, "axes": list(map(PlainText, one.axes))} for one in maps
    ]
    show = script(
        "show_map",
        maps=plain,
        which=which,
        ground=ground,
        legend=ground_legend,
        source=source,
        image=image,
        marks=marks,
        paths=curves.draw_on(plot),
        own=slider and slider.value,
        axes=[plot.xaxis[0], plot.yaxis[0]],
        ranges=[plot.x_range, plot.y_range],
        slider=slider,
        levels={count: {"marks": level["marks"]} for count, level in rows.items()},
    )
    for select in filter(None, (which, ground, slider)):
        select.js_on_change("value", show)
    document.js_on_event(DocumentReady, show)

    views, below = {}, []
    if isinstance(model, HierarchicalGTM):
        views["tree"] = hierarchy.tree(model, which)
        below = [hierarchy.splitter(model, plot, which, marks, saved_at, document)]
    else:
        _number_clusters(plot, marks)
    if isinstance(model, WarpedMixture) and paths:
        views["curves"] = curves.view(model, paths, sample, source, document)
    if isinstance(model, TemporalGTM):
        below = [playback.player(model, sample, plot, source)]
    panel = [
        which,
        *_colour_choice(model, sample, source, by_level, document),
        ground,
        ground_legend,
    ]
    if maps[0].generated is not None:
        panel.append(_generator(model, sample, maps, plot, which))
    views["map"] = column(plot, *below, sizing_mode="stretch_width")
    views["panel"] = column(*panel, sizing_mode="stretch_width")
    return views | listing.views(model, sample, source, plot, which, slider)


def _draw_rows(plot: figure, source: ColumnDataSource, sample: Sample, document: Document) -> None:
    size = 1.8 * np.sqrt(style.marker_area(len(sample.positions))) + 1.5
    dots = plot.scatter(
        "x",
        "y",
        source=source,
        size=size,
        marker="marker",
        fill_color="colour",
        fill_alpha="share",
        line_color=None,
        nonselection_fill_alpha=0.12,
    )
    hovered = [
        sample.names,
        *sample.carried[:HOVERED_CARRIED],
        *(sample.answers[name] for name in LEADING_ANSWERS if name in sample.answers),
        *(sample.fitted[at] for at in sorted(list(sample.fitted)[:HOVERED_FITTED])),
        *filter(None, [sample.answers.get("p_value")]),
    ]
    fields = {id(one): f"@{listing.field(at)}" for at, one in enumerate(sample.columns())}
    # Bokeh's own format would round every number to three decimals.
    hover = HoverTool(
        renderers=[dots],
        tooltips=[(one.name, fields[id(one)] + "{%s}") for one in hovered],
        formatters={fields[id(one)]: "printf" for one in hovered},
        filters={"@depth": script("is_under_pointer", radius=size / 2 + 0.5)},
        sort_by=[("@depth", "descending")],
        limit=1,
        visible=False,
    )
    lasso = LassoSelectTool(renderers=[dots], continuous=False)
    plot.add_tools(hover, lasso)
    undo = script("undo_slip", source=source)
    # A script is loaded at its first event, which would otherwise be too late for the first drag.
    document.js_on_event(DocumentReady, undo)
    for event in PanStart, SelectionGeometry:
        plot.js_on_event(event, undo)
    # The wheel is left to scroll the page, until the reader picks it to zoom with.
    plot.toolbar.update(active_drag=lasso, active_scroll=None)


def _number_clusters(plot: figure, marks: ColumnDataSource) -> None:
    plot.text(
        "x",
        "y",
        "number",
        source=marks,
        anchor="bottom_center",
        y_offset=-9,
        text_color=INK,
        text_font_size="13px",
        text_font_style="bold",
        background_fill_color="white",
        background_fill_alpha=0.85,
        padding=2,
        border_radius=4,
    )


def _colour_choice(
    model: Estimator,
    sample: Sample,
    source: ColumnDataSource,
    by_level: dict[str, Any],
    document: Document,
) -> list[LayoutDOM]:
    looks = colours.colourings(model, sample)
    menu = choice("Colour by", [look.name for look in looks])
    legend = note("legend", is_markup=True)
    plain = [look._asdict() for look in looks]
    parts = {"source": source, "fields": listing.fields_of(sample), "steps": STEPS}
    recolour = script("recolour", looks=plain, choice=menu, legend=legend, **parts, **by_level)
    for control in filter(None, (menu, by_level["slider"])):
        control.js_on_change("value", recolour)
    document.js_on_event(DocumentReady, recolour)
    return [menu, legend]


def _generator(
    model: Estimator, sample: Sample, maps: list[Map], plot: figure, which: Select
) -> LayoutDOM:
    """The row that the model would generate where the map is clicked."""
    names, columns = model.column_names(), []
    for at in sorted(sample.fitted):
        words = getattr(model, "categories_", {}).get(names[at])
        columns.append(
            {
                "name": sample.fitted[at].name,
                "is_category": is_category(model, at),
                "words": words and [style.shorten(word) for word in words],
            }
        )
    spot = ColumnDataSource({"x": [], "y": []}, name="spot")
    for colour, width in ("white", 6), (INK, 2.5):
        plot.scatter("x", "y", source=spot, marker="x", size=16, color=colour, line_width=width)
    shown = note("generated", "Click the map for the row that the model expects there.")
    shown.styles = {"white-space": "pre-line", "max-height": "210px", "overflow-y": "auto"}
    generate = script(
        "generate",
        maps=[{"box": one.box, "generated": one.generated} for one in maps],
        columns=columns,
        which=which,
        spot=spot,
        shown=shown,
        prompt=shown.text,
    )
    plot.js_on_event(Tap, generate)
    which.js_on_change("value", generate)
    return shown
