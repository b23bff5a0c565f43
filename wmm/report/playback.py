"""Playing a time model's path over its map."""

import numpy as np
from bokeh.models import ColumnDataSource, LayoutDOM, Slider, Toggle
from bokeh.plotting import figure

from wmm.estimators.gtm.temporal import TemporalGTM
from wmm.report import listing
from wmm.report.parts import INK, note, script, wrapping
from wmm.report.sample import Sample

TRAIL = 30  # steps
ROWS_A_SECOND = 20


def player(model: TemporalGTM, sample: Sample, plot: figure, source: ColumnDataSource) -> LayoutDOM:
    """A slider over the rows and a button that moves it. The path is drawn on `plot`."""
    trail, head = (ColumnDataSource({"x": [], "y": []}, name=name) for name in ("trail", "head"))
    plot.line("x", "y", source=trail, line_color=INK, line_width=2)
    plot.scatter(
        "x", "y", source=head, size=15, fill_color="#D55E00", line_color="white", line_width=2
    )
    count, now = len(sample.positions), note("now")
    slider = Slider(name="time", start=0, end=max(count - 1, 1), value=0, step=1)
    slider.update(show_value=False, tooltips=False, sizing_mode="stretch_width", margin=(5, 12))
    starts = model.lengths_.cumsum() - model.lengths_
    step = script(
        "step",
        slider=slider,
        source=source,
        trail=trail,
        head=head,
        now=now,
        starts=starts[starts < count].astype(np.int32),
        length=TRAIL,
        word=sample.names.name,
        names=listing.field(0),
    )
    slider.js_on_change("value", step)
    source.js_on_change("data", step)
    button = Toggle(label="Play", width=70)
    play = script("play", button=button, slider=slider, pause=1000 / ROWS_A_SECOND)
    button.js_on_change("active", play)
    now.update(sizing_mode="inherit", width=200)
    return wrapping(button, slider, now)
