"""What the text of one cell means: a number, nothing, or a word."""

import re
from collections.abc import Iterable

import pandas as pd

# Arrow holds a cell in its letters and eight bytes more, where a Python string takes over fifty.
TEXT = pd.StringDtype("pyarrow")
STORED_TEXT = "stored as text"

_EMPTY = frozenset({"", '""', "na", "nan", "-nan", "n/a", "#n/a", "<na>", "null", "?"})

# Spreadsheets group thousands with spaces of several widths, or Swiss apostrophes.
_SPACING = " \u00a0\u2009\u202f'\u2019"
_GROUPING = {".": "," + _SPACING, ",": "." + _SPACING}
_NUMBER = {
    mark: re.compile(
        rf"[-+\u2212]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{grouping}]\d{{3}})+)(?:[{mark}]\d*)?"
        rf"|[{mark}]\d+)(?:[eE][-+\u2212]?\d+)?"
    )
    for mark, grouping in _GROUPING.items()
}
_PLAIN = {
    mark: str.maketrans(mark + "\u2212", ".-", grouping) for mark, grouping in _GROUPING.items()
}

_CURRENCY = r"[A-Z]{0,2}[$£¥\u20a0-\u20c0]|USD|EUR|GBP|CHF|JPY|CAD|AUD|CNY|INR"
_UNIT_FIRST = re.compile(rf"(?P<sign>[-+\u2212]?)(?P<unit>{_CURRENCY})\s*(?P<number>.*\d)")
_UNIT_LAST = re.compile(
    rf"(?P<number>[-+\u2212.,]*\d[-+\d.,eE{_SPACING}]{{0,40}}?)\s*"
    rf"(?P<unit>[%‰]|{_CURRENCY}|(?:°|[^\W\d_])(?:[^\W\d_]|/){{0,11}})"
)


def is_empty(text: str) -> bool:
    """Whether a cell is blank or holds a marker such as ``NA`` or ``?``."""
    return text.strip().lower() in _EMPTY


def to_number(text: str, decimal: str) -> float | None:
    """Read a cell under the decimal mark ``"."`` or ``","``; None if it is not a number."""
    text = text.strip()
    return float(text.translate(_PLAIN[decimal])) if _NUMBER[decimal].fullmatch(text) else None


def split_unit(text: str) -> tuple[str, str]:
    """Separate ``-$5``, ``12%`` or ``5 kg`` into a number's text and its unit, if it has one."""
    text = text.strip()
    if found := _UNIT_FIRST.fullmatch(text):
        return found["sign"] + found["number"], found["unit"]
    if found := _UNIT_LAST.fullmatch(text):
        return found["number"], found["unit"]
    return text, ""


def is_symbol(unit: str) -> bool:
    """Whether a unit is a percent or currency sign, which unlike a word can only be a unit."""
    return bool(re.fullmatch(f"[%‰]|{_CURRENCY}", unit))


def is_price(text: str) -> bool:
    """Whether a cell is in dollars or pounds, which are written with decimal points."""
    return text.lstrip(" +-").startswith(("$", "£"))


def to_amount(text: str, decimal: str) -> float | None:
    """Like `to_number`, but the number may have a percent or currency sign."""
    number, unit = split_unit(text)
    return to_number(number if unit and is_symbol(unit) else text, decimal)


def unescaped(text: str) -> str:
    """Strip a cell, and the apostrophe that stops a spreadsheet from running it as a formula."""
    text = text.strip()
    return re.sub(r"^'\s*(?=[=+@-])", "", text) if text.startswith("'") else text


def unique_names(names: Iterable[str]) -> list[str]:
    """Name blank columns by position, and number repeats: ``x``, ``x_2``."""
    unwrapped = (" ".join(map(str.strip, unescaped(name).splitlines())) for name in names)
    given = [name or f"column_{place}" for place, name in enumerate(unwrapped, 1)]
    reserved = set(given)
    chosen: dict[str, None] = {}
    for name in given:
        candidate, number = name, 1
        while candidate in chosen or (number > 1 and candidate in reserved):
            number += 1
            candidate = f"{name}_{number}"
        chosen[candidate] = None
    return list(chosen)
