"""What the text of one cell means: a number, nothing, or a word."""

import re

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


def is_empty(text: str) -> bool:
    """Whether a cell is blank or holds a marker such as ``NA`` or ``?``."""
    return text.strip().lower() in _EMPTY


def to_number(text: str, decimal: str) -> float | None:
    """Read a cell under the decimal mark ``"."`` or ``","``; None if it is not a number."""
    text = text.strip()
    return float(text.translate(_PLAIN[decimal])) if _NUMBER[decimal].fullmatch(text) else None
