"""The clusters that are curves: a chart of any column along one, and their paths on the map."""

import numpy as np
from bokeh.document import Document
from bokeh.events import DocumentReady
from bokeh.layouts import column
from bokeh.models import ColumnDataSource, LayoutDOM, PlainText, Range1d
from bokeh.plotting import figure

from wmm.estimators.curves import Curve
from wmm.estimators.warped_mixture import WarpedMixture
from wmm.plot import style
from wmm.plot.paths import path_and_band
from wmm.report import listing
from wmm.report.parts import INK, chart, choice, hexes, script, wrapping
from wmm.report.sample import Sample

MAX_CURVES = 20
EVERY = 2  # of a path's points, one in this many is drawn


def curves_of(model: object) -> dict[int, Curve]:
    """Those of the largest clusters."""
    if not isinstance(model, WarpedMixture):
        return {}
    return {cluster: model.curve(cluster) for cluster in model.curves()[:MAX_CURVES]}


def view(
    model: WarpedMixture,
    curves: dict[int, Curve],
    sample: Sample,
    source: ColumnDataSource,
    document: Document,
) -> LayoutDOM:
    """One column of one curve at a time. Its rows are those of the model's own level."""
    names, first = model.column_names(), next(iter(curves.values()))
    places = [at for at in sample.fitted if names[at] in first.path]
    titles = [f"cluster {at}" + ", a loop" * curve.closed for at, curve in curves.items()]
    which, shown = (
        choice("Curve", titles),
        choice("Column", [sample.fitted[at].name for at in places]),
    )
    plot = chart(name="curve", height=340, x_range=Range1d(-0.02, 1.02), x_axis_label="position")
    rows = ColumnDataSource({"x": [], "y": []}, name="curve rows")
    # Bokeh complains of a chart that has nothing to set its range by, before the script has run.
    path = ColumnDataSource({key: [0] for key in ("x", "y", "lower", "upper")}, name="curve path")
    dots = plot.scatter("x", "y", source=rows, size=5, fill_alpha=0.35, line_color=None)
    band = plot.varea("x", "lower", "upper", source=path, fill_alpha=0.55)
    plot.line("x", "y", source=path, line_color=INK, line_width=1.5)
    drawn = [
        {
            "colour": hexes(style.colour(np.array([cluster])))[0],
            "rows": np.flatnonzero(model.labels_[sample.positions] == cluster).astype(np.int32),
            "columns": [
                {
                    key: part[names[at]].to_numpy()[::EVERY]
                    for key, part in zip(("y", "lower", "upper"), curve, strict=False)
                }
                for at in places
            ],
        }
        for cluster, curve in curves.items()
    ]
    fields = {id(one): listing.field(at) for at, one in enumerate(sample.columns())}
    show = script(
        "show_curve",
        curves=drawn,
        steps=first.path.index.to_numpy()[::EVERY],
        which=which,
        shown=shown,
        names=[PlainText(sample.fitted[at].name) for at in places],
        source=source,
        position=fields[id(sample.answers["position"])],
        fields=[fields[id(sample.fitted[at])] for at in places],
        rows=rows,
        path=path,
        glyphs=[dots.glyph, band.glyph],
        axis=plot.yaxis[0],
    )
    for select in which, shown:
        select.js_on_change("value", show)
    document.js_on_event(DocumentReady, show)
    return column(wrapping(which, shown), plot, sizing_mode="stretch_width")


def on_columns(curves: dict[int, Curve], names: list[str], box: np.ndarray) -> dict[str, list]:
    """Each path and its band in the plane of two columns, which is seen in this `box`."""
    drawn: dict[str, list] = {key: [] for key in ("x", "y", "band_x", "band_y", "colour")}
    for cluster, curve in curves.items():
        draws = curve.draws[:, ::EVERY, curve.path.columns.get_indexer(names)]
        path, band = path_and_band(draws, np.ptp(box, axis=1))
        parts = *path.T.copy(), *band.T.copy(), hexes(style.colour(np.array([cluster])))[0]
        for key, part in zip(drawn, parts, strict=True):
            drawn[key].append(part)
    return drawn


def draw_on(plot: figure) -> ColumnDataSource:
    """Give the map a layer for what `on_columns` makes."""
    paths = ColumnDataSource(on_columns({}, [], np.zeros((2, 2))), name="paths")
    plot.patches(
        "band_x", "band_y", source=paths, fill_color="colour", fill_alpha=0.4, line_color=None
    )
    plot.multi_line("x", "y", source=paths, line_color=INK, line_width=1.2)
    return paths
