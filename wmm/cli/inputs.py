"""Options of the form NAME=VALUE, and the table's columns that options give a use."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wmm.io.columns import Measurements, choose_measurements, find_column, words_in
from wmm.io.tables import Table

WORDY_NOISES = ("bernoulli", "categorical")


class Choice(NamedTuple):
    """What the options say of the table's columns."""

    columns: str | None = None  # names between commas
    ignore: Sequence[str] = ()
    truth: str | None = None
    known: str | None = None
    sequence: str | None = None
    noise: Sequence[str] = ()  # each like COLUMN=KIND


class Chosen(NamedTuple):
    """The columns that a `Choice` picks."""

    measurements: Measurements
    truth: pd.Series | None
    noise: dict[str, str]
    extras: dict[str, Any]  # the keywords of the estimator's ``fit``


def choose(table: Table, choice: Choice) -> Chosen:
    """Find the measurements, and set aside the columns that have another use."""
    uses = {"truth": "true classes", "known": "known classes", "sequence": "sequences"}
    asked = {option: getattr(choice, option) for option in uses}
    names = {option: find_column(table, name) for option, name in asked.items() if name is not None}
    cells = {option: words_in(table, name) for option, name in names.items()}
    for option, words in cells.items():
        if words.count() < 2:
            raise ValueError(f"column {words.name!r} needs at least two values to be --{option}")
    extras = {"known_labels": cells["known"]} if "known" in cells else {}
    if "sequence" in cells:
        extras["lengths"] = np.diff(sequence_edges(cells["sequence"]))
    noise = {
        find_column(table, name): kind for name, kind in pairs("--noise", choice.noise).items()
    }
    values, set_aside = choose_measurements(
        table,
        None if choice.columns is None else choice.columns.split(","),
        choice.ignore,
        names.values(),
        [name for name, kind in noise.items() if kind in WORDY_NOISES],
    )
    set_aside |= {name: uses[option] for option, name in names.items()}
    return Chosen(Measurements(values, set_aside), cells.get("truth"), noise, extras)


def sequence_edges(names: pd.Series) -> np.ndarray:
    """The position at which each sequence starts, and then the end. An empty cell starts none."""
    return np.flatnonzero(np.diff(pd.factorize(names.ffill())[0], prepend=-2, append=-2))


def pairs(option: str, texts: Sequence[str]) -> dict[str, Any]:
    """The values of a repeated option by name: numbers and other JSON as such, and else text."""
    values: dict[str, Any] = {}
    for text in texts:
        name, sign, value = text.rpartition("=")
        if not sign:
            raise ValueError(f"{option} takes NAME=VALUE, not {text!r}")
        values[name] = {"true": True, "false": False, "none": None}.get(value.lower(), value)
        with suppress(ValueError):
            values[name] = float(value)
        with suppress(ValueError):
            values[name] = json.loads(value)
    return values
