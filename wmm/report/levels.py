"""A mixture's cluster tree, and the control that takes the whole page to another of its levels."""

from typing import Any, NamedTuple

import numpy as np
from bokeh.document import Document
from bokeh.events import DocumentReady, Tap
from bokeh.layouts import column
from bokeh.models import ColumnDataSource, FixedTicker, LayoutDOM, LinearAxis, Range1d, Slider

from wmm.estimators.base import Estimator
from wmm.estimators.warped_mixture import WarpedMixture
from wmm.headline import level_in_words, percent
from wmm.plot import branches, style
from wmm.report import colours
from wmm.report.maps import Map, cluster_marks
from wmm.report.parts import SavedAt, chart, hexes, in_a_shell, note, script
from wmm.report.profiles import Profiles, profiles_of
from wmm.report.sample import Sample
from wmm.wording import counted

LINE, TIP, AXES = 24, 26, 130  # pixels: for a level, for a tip, and for the axes on both sides
STEPS = 10_000  # in which a probability is stored


class Level(NamedTuple):
    """All that the page shows differently at one number of clusters."""

    words: str
    branches: list[branches.Branch]
    # A page without rows has neither, since two levels' means would give away a tiny cluster's.
    profiles: Profiles | None
    rows: dict[str, Any] | None  # for the scripts


def levels_of(model: Estimator, sample: Sample, maps: list[Map]) -> dict[int, Level]:
    """The deepest levels that are drawn, each as ``cut`` gives it; none if there is only one."""
    if not (isinstance(model, WarpedMixture) and hasattr(model, "linkage_")):
        return {}
    depth = branches.depth_of(model, model.levels())
    counts = range(1, depth + 1)[-branches.MAX_DEPTH :] if depth > 1 else ()
    models = (model if count == model.n_clusters_ else model.cut(count) for count in counts)
    return {one.n_clusters_: _level(one, depth, sample, maps) for one in models}


def _level(model: WarpedMixture, depth: int, sample: Sample, maps: list[Map]) -> Level:
    table, certainty = model.levels(), model.probabilities_[sample.positions].max(1)
    rows = {
        "certainty": np.rint(STEPS * certainty).astype(np.uint16),
        "looks": [look._asdict() for look in colours.of_clusters(model, sample)],
        "marks": [cluster_marks(model, sample, one) for one in maps],
    }
    return Level(
        level_in_words(table.iloc[model.n_clusters_ - 1].to_dict()),
        branches.lay_out(model, table, depth),
        profiles_of(model, sample) if maps else None,
        rows if maps else None,
    )


def slider_for(model: WarpedMixture, levels: dict[int, Level]) -> Slider:
    """It starts at the model's own level."""
    slider = Slider(
        name="level", start=min(levels), end=max(levels), value=model.n_clusters_, step=1
    )
    slider.update(title="Number of clusters", tooltips=False, sizing_mode="stretch_width")
    slider.update(max_width=500, margin=(5, 12))
    return slider


def views(
    model: WarpedMixture,
    levels: dict[int, Level],
    slider: Slider,
    saved_at: SavedAt | None,
    document: Document,
) -> dict[str, LayoutDOM]:
    """The tree, a click on which moves the slider; and the slider with what splits at its level."""
    depth, laid = max(levels), levels[max(levels)].branches
    plot = chart(
        name="tree",
        height=LINE * depth + 70,
        min_width=TIP * depth + AXES,
        x_range=Range1d(-0.6, depth - 0.4),
        y_range=Range1d(depth + 0.5, 0.4),
        x_axis_label="rows in each branch",
        y_axis_label="number of clusters",
    )
    band = ColumnDataSource({"y": []})
    plot.hbar("y", 0.9, depth, -1, source=band, color="#e6e6e6")
    paths = {
        "xs": [[one.parent_x, one.x, one.x] for one in laid],
        "ys": [[one.first - 0.5, one.first - 0.5, one.last + 0.5] for one in laid],
        "width": [0.8 * branches.width_of(one, model) for one in laid],
        "colour": [colours.GREY] * len(laid),
    }
    lines = ColumnDataSource(paths, name="branches")
    plot.multi_line("xs", "ys", source=lines, line_color="colour", line_width="width")
    discs = ColumnDataSource({"x": [], "y": [], "number": [], "colour": []}, name="discs")
    plot.scatter("x", "y", source=discs, size=19, fill_color="white", line_color="colour")
    plot.text("x", "y", "number", source=discs, anchor="center", text_font_size="11px")
    tips = {int(one.x): f"{one.rows:,}" for one in laid if one.last == depth}
    plot.xaxis.update(ticker=FixedTicker(ticks=list(tips)), major_label_overrides=tips)
    if max(map(len, tips.values())) > 3:
        plot.xaxis.major_label_orientation = 0.8
    shares = dict(enumerate(map(percent, model.levels().probability[:depth]), 1))
    beside = LinearAxis(axis_label="probability", major_label_overrides=shares)
    beside.axis_label_text_font_style = "normal"
    plot.add_layout(beside, "right")
    plot.yaxis.ticker = FixedTicker(ticks=list(shares))

    words, command = note("level words"), note("command")
    command.styles = {"font-family": "monospace", "user-select": "all"}
    own = counted(model.n_clusters_, "cluster")
    show = script(
        "show_level",
        slider=slider,
        own=model.n_clusters_,
        levels={str(count): _drawn(level, count) for count, level in levels.items()},
        band=band,
        lines=lines,
        discs=discs,
        words=words,
        aside=f"The answer above and the files are still for {own}. For this level:",
        command=command,
        path=saved_at and in_a_shell(saved_at.model),
    )
    slider.js_on_change("value", show)
    document.js_on_event(DocumentReady, show)
    plot.js_on_event(Tap, script("pick_level", slider=slider))
    return {"tree": plot, "level": column(slider, words, command, sizing_mode="stretch_width")}


def _drawn(level: Level, count: int) -> dict[str, Any]:
    tints = hexes(style.colour(np.array([one.cluster for one in level.branches])))
    crossed = [
        (one.x, count, str(one.cluster), tint)
        for one, tint in zip(level.branches, tints, strict=True)
        if one.first <= count <= one.last
    ]
    columns = map(list, zip(*crossed, strict=True))
    discs = dict(zip(("x", "y", "number", "colour"), columns, strict=True))
    return {"words": level.words, "colours": tints, "discs": discs}
