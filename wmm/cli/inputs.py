"""Options of the form NAME=VALUE, and the table's columns that options give a use."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wmm.io.columns import (
    Measurements,
    choose_measurements,
    find_column,
    match_measurements,
    numbers_and_words,
    words_in,
)
from wmm.io.roles import is_class_name
from wmm.io.tables import Table

WORDY_NOISES = ("bernoulli", "categorical")
USES = {
    "truth": "true classes",
    "known": "known classes",
    "sequence": "sequences",
    "weights": "weights",
}
MOSTLY_WORDS = 4  # columns of words for each of numbers, from which they are fitted unasked


class Choice(NamedTuple):
    """What the options say of the table's columns."""

    columns: str | None = None  # names between commas
    ignore: Sequence[str] = ()
    truth: str | None = None
    known: str | None = None
    sequence: str | None = None
    noise: Sequence[str] = ()  # each like COLUMN=KIND
    types: Sequence[str] = ()  # the same
    categories: bool = False
    weights: str | None = None
    takes_words: bool = False  # whether the model fits words without being told their noise


class Chosen(NamedTuple):
    """The columns that a `Choice` picks."""

    measurements: Measurements
    truth: pd.Series | None
    arguments: dict[str, Any]  # of the estimator
    extras: dict[str, Any]  # the keywords of the estimator's ``fit``


def choose(table: Table, choice: Choice) -> Chosen:
    """Find the measurements, and set aside the columns that have another use."""
    asked = {option: getattr(choice, option) for option in USES}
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
    types = {find_column(table, name): kind for name, kind in pairs("--type", choice.types).items()}
    columns = None if choice.columns is None else choice.columns.split(",")
    wordy, left_out = [name for name, kind in noise.items() if kind in WORDY_NOISES], list[str]()
    if choice.takes_words:
        wordy, left_out = _categories(table, choice, types, names.values())
    values, set_aside = choose_measurements(table, columns, choice.ignore, names.values(), wordy)
    set_aside |= {name: USES[option] for option, name in names.items()}
    set_aside |= {name: f"{set_aside[name]}; --categories fits it" for name in left_out}
    for name in types.keys() & set_aside.keys():
        raise ValueError(
            f"--type names {name!r}, which is set aside ({set_aside[name]}); "
            "fit it with --columns, or drop its --type"
        )
    if "weights" in names:
        extras["sample_weight"] = _weights(table, names["weights"])
    arguments = {name: own for name, own in (("noise", noise), ("column_types", types)) if own}
    return Chosen(Measurements(values, set_aside), cells.get("truth"), arguments, extras)


def _categories(
    table: Table, choice: Choice, types: dict[str, str], reserved: Iterable[str]
) -> tuple[list[str], list[str]]:
    """The columns to fit as words, and those that ``--categories`` would add.

    A column of words is often the known class, and to fit that would be circular.
    """
    excluded = {*reserved, *(find_column(table, name) for name in choice.ignore)}
    numbers, words = (
        [name for name in kind if name not in excluded] for kind in numbers_and_words(table)
    )
    named = [name for name, kind in types.items() if kind == "category" or name in words]
    if choice.columns is not None:
        return named + words, []
    others = [name for name in words if name not in named and not is_class_name(name)]
    if choice.categories or len(others) >= MOSTLY_WORDS * len(numbers):
        return named + others, []
    return named, others


def _weights(table: Table, name: str) -> np.ndarray:
    weights = match_measurements(replace(table, has_header=True), [name]).values[name]
    if (wrong := weights[~((weights >= 0) & (weights % 1 == 0))]).size:
        raise ValueError(
            f"{table.row_word} {wrong.index[0]}, column {name!r}: --weights needs a count in "
            "every row; scale and round them to whole numbers from 0"
        )
    return weights.to_numpy()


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
