"""The ways to colour the rows, each with its legend."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps

from wmm.estimators.base import Estimator
from wmm.estimators.clustering import Clustering
from wmm.plot import style
from wmm.report.parts import hexes, spell, template
from wmm.report.sample import Column, Sample

LEVELS = 64
MOST_CLASSES = 24  # beyond which whole numbers get a scale, and the rarer words share a grey
MOST_KEYS = 56
# Viridis, without the yellow that is lost on white.
SCALE = hexes(colormaps["viridis"](np.linspace(0, 0.82, LEVELS)))
[GREY] = hexes(style.SLATE[None])
# Bokeh's name for each of the plots' markers, and a character like it.
SHAPES = {
    "o": ("circle", "●"),
    "^": ("triangle", "▲"),
    "s": ("square", "■"),
    "D": ("diamond", "◆"),
    "v": ("inverted_triangle", "▼"),
    "P": ("plus", "✚"),
    "X": ("square_pin", "✖"),
    "*": ("star", "★"),
}


class Colouring(NamedTuple):
    """A look for each row."""

    name: str
    codes: np.ndarray  # (rows,): places in the next two
    colours: list[str]
    markers: list[str]
    legend: str  # HTML


def colourings(model: Estimator, sample: Sample) -> list[Colouring]:
    """The model's answers, then the table's columns. The page opens with the first."""
    answers, found = sample.answers, []
    if isinstance(model, Clustering):
        names = [f"{label} ({size:,})" for label, size in enumerate(np.bincount(model.labels_))]
        found.append(_by_class("cluster", model.labels_[sample.positions], names, "cluster (rows)"))
        certainty = answers["probability"].cells
        least = min(0.5, certainty.min())
        found.append(_by_size("certainty", certainty, "probability of its cluster", (least, 1)))
    if model.in_order:
        found.append(
            _by_size("time", sample.positions, "rows from the start", (0, sample.positions[-1]))
        )
    if "p_value" in answers:
        # As for certainty, the rows to look at are the dark ones.
        logs = np.log10(answers["p_value"].cells.clip(1e-9))
        caption = "share of ordinary rows that are stranger"
        legend = ramp(SCALE, ["0.1%", "1%", "10%", "100%"], caption)
        found.append(_by_size("novelty", logs, caption, (-3, 0))._replace(legend=legend))
    said = [answers[name] for name in ("predicted_class", "stray") if name in answers]
    columns = [*said, *sample.fitted.values(), *sample.carried]
    return found + [_by_column(column) for column in columns]


def ramp(colours: list[str], ticks: list[str], caption: str) -> str:
    """The legend of a scale, with evenly spaced `ticks`."""
    stops = [*colours[:: len(colours) // 8], colours[-1]]
    return template("ramp.html").render(colours=stops, ticks=ticks, caption=caption)


def ticks(low: float, high: float) -> list[str]:
    """The ends and middle of a scale."""
    return [spell(tick, (high - low) / 3) for tick in np.linspace(low, high, 3)]


def levels(numbers: np.ndarray, low: float, high: float) -> np.ndarray:
    """Each number's place on a scale, and `LEVELS` for a missing one."""
    places = ((numbers - low) / ((high - low) or 1) * LEVELS).clip(0, LEVELS - 1)
    return np.nan_to_num(places, nan=LEVELS).astype(np.uint8)


def _by_column(column: Column) -> Colouring:
    counts = pd.Series(column.cells).replace("", None).value_counts()
    if column.numbers is not None:
        numbers = column.numbers[np.isfinite(column.numbers)]
        if len(counts) > MOST_CLASSES or (numbers % 1).any():
            return _by_size(column.name, column.numbers, column.name)
    classes = counts.index[:MOST_CLASSES].sort_values()
    names = [f"{name:.15g}" if isinstance(name, float) else style.shorten(name) for name in classes]
    return _by_class(column.name, classes.get_indexer(column.cells), names, column.name)


def _by_class(name: str, codes: np.ndarray, names: list[str], caption: str) -> Colouring:
    """A code of −1 is none of the classes."""
    every = range(len(names))
    colours = hexes(style.colour(np.array([*every, -1])))
    markers, signs = zip(*(SHAPES[style.marker(at)] for at in (*every, -1)), strict=True)
    keys = [(colours[at], signs[at], names[at]) for at in every[:MOST_KEYS]]
    if (codes < 0).any():
        keys.append((GREY, signs[-1], "other or empty"))
    legend = template("keys.html").render(keys=keys, more=len(every[MOST_KEYS:]), caption=caption)
    codes = np.where(codes < 0, len(names), codes).astype(np.uint16)
    return Colouring(name, codes, colours, list(markers), legend)


def _by_size(
    name: str, numbers: np.ndarray, caption: str, ends: tuple[float, float] | None = None
) -> Colouring:
    """Without `ends`, the scale leaves out the extremes, which would flatten the rest."""
    low, high = ends or ends_of(numbers)
    caption += "; a grey star if empty" * bool(np.isnan(numbers).any())
    looks = [*SCALE, GREY], ["circle"] * LEVELS + [SHAPES[style.STAR][0]]
    legend = ramp(SCALE, ticks(low, high), caption)
    return Colouring(name, levels(numbers, low, high), *looks, legend)


def ends_of(numbers: np.ndarray) -> tuple[float, float]:
    """The range of all but the most extreme numbers, or of all if the rest are equal."""
    finite = numbers[np.isfinite(numbers)]
    if not len(finite):
        return 0.0, 1.0
    low, high = np.quantile(finite, [0.01, 0.99])
    return (float(low), float(high)) if low < high else (float(finite.min()), float(finite.max()))
