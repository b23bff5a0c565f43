"""The ways to colour the rows, each with its legend."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps
from pandas.tseries.api import guess_datetime_format

from wmm.estimators.base import Estimator
from wmm.estimators.clustering import Clustering
from wmm.io.cells import is_empty
from wmm.plot import style
from wmm.report.parts import hexes, spell, template
from wmm.report.sample import Column, Sample

LEVELS = 64
STOPS = 17  # evenly spaced colours, between which a legend blends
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
        found = of_clusters(model, sample)
    if model.in_order:
        found.append(
            _by_size("time", sample.positions, "rows from the start", (0, sample.positions[-1]))
        )
    if "position" in answers:
        caption = "position along its curve"
        found.append(_by_size("position", answers["position"].cells, caption, (0, 1)))
    if "p_value" in answers:
        # As for certainty, the rows to look at are the dark ones.
        logs = np.log10(answers["p_value"].cells.clip(1e-9))
        caption = "novelty: the share of ordinary rows that are stranger"
        found.append(_by_size("novelty", logs, caption, (-3, 0), ["≤ 0.1%", "1%", "10%", "100%"]))
    said = [answers[name] for name in ("predicted_class", "stray") if name in answers]
    columns = [*said, *sample.fitted.values(), *sample.carried]
    return found + [_by_column(column) for column in columns]


def of_clusters(model: Clustering, sample: Sample) -> list[Colouring]:
    """By cluster, and by certainty."""
    sizes = np.bincount(model.labels_, minlength=model.n_clusters_)
    names = [f"{label} ({size:,})" for label, size in enumerate(sizes)]
    certainty = model.probabilities_[sample.positions].max(1)
    ends = min(0.5, np.floor(10 * certainty.min()) / 10), 1
    return [
        _by_class("cluster", model.labels_[sample.positions], names, "cluster (rows)"),
        _by_size("certainty", certainty, "certainty of its cluster", ends),
    ]


def ramp(colours: list[str], ticks: list[str], caption: str) -> str:
    """The legend of a scale, with evenly spaced `ticks`."""
    stops = [colours[at] for at in np.linspace(0, len(colours) - 1, STOPS).round().astype(int)]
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
    elif (dates := _as_dates(column.cells)) is not None:
        seconds = (dates - dates.min()).dt.total_seconds().to_numpy()
        spelt = "%Y-%m-%d" + " %H:%M" * bool(np.nanmax(seconds) < 2 * 24 * 3600)
        labels = pd.date_range(dates.min(), dates.max(), periods=3).strftime(spelt).tolist()
        return _by_size(column.name, seconds, column.name, (0, np.nanmax(seconds)), labels)
    classes = counts.index[:MOST_CLASSES].sort_values()
    names = [f"{name:.15g}" if isinstance(name, float) else style.shorten(name) for name in classes]
    return _by_class(column.name, classes.get_indexer(column.cells), names, column.name)


def _as_dates(cells: np.ndarray) -> pd.Series | None:
    """The cells as times, if they vary and all are spelt in one way that has a year and a month."""
    words = pd.Series(cells).mask(list(map(is_empty, cells)))
    if words.nunique() < 2:
        return None
    with warnings.catch_warnings(action="ignore"):  # pandas warns of a day before its month.
        first = words.dropna().iloc[0]
        guesses = [guess_datetime_format(first, is_day_first) for is_day_first in (False, True)]
    for spelling in filter(None, guesses):
        if "%Y" in spelling and spelling != "%Y":
            dates = pd.to_datetime(words, format=spelling, errors="coerce", utc=True)
            if dates.count() == words.count():
                return dates
    return None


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
    name: str,
    numbers: np.ndarray,
    caption: str,
    ends: tuple[float, float] | None = None,
    labels: list[str] | None = None,
) -> Colouring:
    """Without `ends`, the scale leaves out the extremes, which would flatten the rest."""
    low, high = ends or ends_of(numbers)
    caption += "; a grey star if empty" * bool(np.isnan(numbers).any())
    looks = [*SCALE, GREY], ["circle"] * LEVELS + [SHAPES[style.STAR][0]]
    if labels is None:
        labels = ticks(low, high)
        labels[0] = "≤ " * bool((numbers < low).any() and not ends) + labels[0]
        labels[-1] = "≥ " * bool((numbers > high).any() and not ends) + labels[-1]
    legend = ramp(SCALE, labels, caption)
    return Colouring(name, levels(numbers, low, high), *looks, legend)


def ends_of(numbers: np.ndarray) -> tuple[float, float]:
    """The range of all but the most extreme numbers, or of all if the rest are equal."""
    finite = numbers[np.isfinite(numbers)]
    if not len(finite):
        return 0.0, 1.0
    low, high = np.quantile(finite, [0.01, 0.99])
    return (float(low), float(high)) if low < high else (float(finite.min()), float(finite.max()))
