"""The page's templates and scripts, and the look that its charts share."""

import shlex
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from bokeh.layouts import row
from bokeh.models import CustomJS, Div, GlyphRenderer, LayoutDOM, Select
from bokeh.plotting import figure
from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from matplotlib.colors import to_hex

INK = "#222222"
MOST_DECIMALS = 8
NARROWEST = 200  # pixels, to which a control may shrink
# Bokeh never clears the outermost pixels of its canvas, where an earlier picture would linger.
TRIMMED = ".bk-Canvas { clip-path: inset(1px) }"


class SavedAt(NamedTuple):
    """Where a model is saved, for the commands that the page spells."""

    model: Path
    results: Path | None = None  # the folder that holds it and the page, if a command wrote them


def in_a_shell(path: Path) -> str:
    """A path as a word of a command. One that starts with a dash would be taken for an option."""
    return shlex.quote("./" * str(path).startswith("-") + str(path))


@cache
def template(name: str) -> Template:
    """One of the page's templates, which escape all that they are given."""
    loader = PackageLoader("wmm.report")
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined).get_template(name)


def script(name: str, /, **arguments: Any) -> CustomJS:
    """One of the page's callbacks. The user's text reaches it as data, and never as code."""
    code = (files("wmm.report") / "scripts" / f"{name}.mjs").read_text(encoding="utf-8")
    return CustomJS(args=arguments, code=code, module=True)


def note(name: str, text: str = "", *, is_markup: bool = False) -> Div:
    """A few words among the charts, in which ``$$`` is only two dollars."""
    return Div(
        name=name,
        css_classes=[name.replace(" ", "-")],
        text=text,
        render_as_text=not is_markup,
        disable_math=True,
        sizing_mode="stretch_width",
        stylesheets=[".bk-clearfix { width: 100%; overflow-wrap: anywhere }"],
    )


def choice(title: str, names: list[str]) -> Select:
    """Its value is a position, since the user's names need not differ from ours."""
    options = [(str(at), name) for at, name in enumerate(names)]
    return Select(name=title, title=title, options=options, value="0", sizing_mode="stretch_width")


def wrapping(*parts: LayoutDOM) -> LayoutDOM:
    """A row of controls, which goes on to another line on a narrow screen."""
    for part in parts:
        part.align = "center"
        if part.sizing_mode == "stretch_width":
            part.min_width = NARROWEST
    return row(*parts, sizing_mode="stretch_width", styles={"flex-wrap": "wrap"})


def chart(**settings: Any) -> figure:
    """An empty chart, as wide as there is room for, and with no tools unless they are asked for."""
    plain = {"tools": "", "toolbar_location": None, "sizing_mode": "stretch_width"}
    plot = figure(**plain | settings)
    plot.stylesheets = [*plot.stylesheets, TRIMMED]
    plot.toolbar.logo = None
    plot.grid.visible = False
    plot.axis.axis_label_text_font_style, plot.axis.minor_tick_line_color = "normal", None
    return plot


def ignore_selection(*drawn: GlyphRenderer) -> None:
    """Keep these looking the same whatever is selected."""
    for renderer in drawn:
        renderer.update(selection_glyph=None, nonselection_glyph=None)


def hexes(colours: np.ndarray) -> list[str]:
    """CSS for (n, 4) RGBA colours."""
    return [to_hex(colour) for colour in colours]


def spell(number: float, spread: float) -> str:
    """A number, down to the second digit of the `spread` over which it is to be compared."""
    if not np.isfinite(number):
        return ""
    decimals = 1 - int(np.floor(np.log10(spread))) if spread > 0 else None
    if decimals is None or decimals > MOST_DECIMALS or abs(number) > 1e15:
        return f"{number:,.6g}"
    return f"{number:z,.{max(decimals, 0)}f}"
