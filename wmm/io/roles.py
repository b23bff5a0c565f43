"""Tell measurements from dates, identifiers, labels and text, by their names and their values."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from wmm.io.cells import STORED_TEXT, is_symbol, to_amount
from wmm.io.tables import Table

# These match a name as lower-case words, so that `SampleID` is "sample id".
_QUANTITY_NAME = re.compile(
    r".*\b(per|to date|ytd|number of|count|total|(second|minute|hour|day|year)s)\b.*"
)
_THING = (
    "row|sample|subject|patient|case|record|serial|participant|respondent|customer|cust|client|"
    "user|account|acct|order|invoice|employee|student|member|product|item|store|batch|lot|phone"
)
_ID_NAME = re.compile(
    r"(.* )?(id|uuid|zip ?\d?|(zip|post|postal) ?code|plz|fips|sku|bar ?code|isbn|ean|upc|ssn|mrn)"
    r"|id .*|(index )?level 0|index level \d+|unnamed \d+|idx|seqn"
    r"|row|sample|subject|patient|case|record|serial|participant|respondent"
    rf"|(.* )?({_THING}) ?(id|no|nr|num|number|code|key)"
)
_POSSIBLE_ID_NAME = re.compile(
    rf"(.* )?({_THING}|index|key|no|nr|num|number|code|ref|reference|tel|telephone|mobile|postal)"
    r"|.*(nummer|(?<![aou])(?<!ac|ip|ol|um|gr|ap|al|br)(?<!\b[bm])id)"
)
_CLASS_NAME = re.compile(
    r"(.* )?(labels?|class|classes|cluster|category|species|truth)( (code|no|number))?"
    r"|target|group|type|variety|cultivar"
)
_DATE_NAME = re.compile(
    r".*\b(date|datetime|time|timestamp|epoch|datum|fecha|dob|born|birth(day|date)?|day|when"
    r"|created|updated|modified|sampled|recorded|collected)\b.*|.* (at|on)|ts"
)
_YEAR_NAME = re.compile(r".*\b(year|yr|jahr|année|año|ano|anno|vintage|cohort|born|built)\b.*")
_DATE = re.compile(r"(\d{1,4}([-/.])\d{1,2}\2\d{1,4}|\d{1,2}[- ][^\W\d]{3,9}[- ]\d{2,4})([ T].*)?")
_DATE_DIGITS = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])((0[1-9]|[12]\d|3[01])(\d{4}|\d{6})?)?")
_CALENDAR = {  # names, and the least and greatest value that go with them
    r"(.* )?(year|yr)": (1000, 2200),
    r"(.* )?month|month of .*": (0, 12),
    r"quarter": (1, 4),
    r"week|week of .*": (0, 53),
    r"day|weekday|day of .*": (0, 366),
    r"hour|hour of .*": (0, 24),
}
_PADDED = re.compile(r"0\d+")
_RESULTS = (
    *("cluster", "probability", "log_density", "map_1", "map_2", "stray"),
    *("position_lower", "position_upper"),
    *("predicted_class", "class_probability", "p_value", "novel", "to_blame"),
)
_MIN_PATTERN_ROWS = 10  # Fewer values fall into a pattern by chance.


class Column(NamedTuple):
    """A column's cells, and what they read as."""

    cells: list[str]  # blank where empty
    numbers: np.ndarray  # NaN where a cell is empty or no number
    unit: str  # blank for plain numbers


def reason_to_set_aside(table: Table, name: str, column: Column) -> str | None:
    """Why a column is no measurement, or None if it is one."""
    is_number = ~np.isnan(column.numbers)
    numbers = column.numbers[is_number]
    words = [column.cells[at] for at in np.flatnonzero(~is_number) if column.cells[at]]
    kind = table.kinds.get(name)
    if not len(numbers) and not words:
        return "empty"
    if kind and kind != STORED_TEXT:
        return kind
    if 2 * sum(map(bool, map(_DATE.fullmatch, words))) > len(numbers) + len(words):
        return "dates"

    # A name with a unit, such as `ID (mm)`, or one like `students_per_class`, is a quantity's.
    title = _title(name)
    if _QUANTITY_NAME.fullmatch(title) or re.search(r"[(（\[]\D{1,3}[)）\]]\s*$", name):
        title = ""
    if not column.unit and np.isfinite(numbers).all():
        if len(numbers) > len(words) and _are_dates(title, numbers):
            return "dates"
        # Fractions are measurements whatever their name: `index` may be a refractive index.
        if not (numbers % 1).any():
            is_unnamed = table.has_header and name == "column_1"
            if reason := _code_kind(title, numbers, column.cells, is_unnamed):
                return reason
            if kind and not words:
                return kind

    # Endings such as those of 1st, 2nd and 3rd are not one unit with a few mistakes.
    is_ending = column.unit and not is_symbol(column.unit) and 9 * len(words) > len(numbers)
    # A measurement with stray words in it must be reported, however often they repeat.
    if is_ending or sum(not _is_spoilt_number(word) for word in set(words)) > len(numbers):
        return f"text such as {words[0][:30]!r}"
    return None


def result_columns(cells: pd.DataFrame) -> set[str]:
    """The columns that ``fit``, ``predict`` or ``impute`` added, if the table is their output."""
    names, found = set(cells.columns), set()
    for name in names:
        # The results of a run before the last have the suffix `_input`.
        if (suffix := name.removeprefix("map_1")) != name and f"map_2{suffix}" in names:
            found |= {result + suffix for result in _RESULTS}
            # Without its interval, a column of this common name is the user's own.
            found |= {f"position{suffix}"} if f"position_lower{suffix}" in names else set()
        # Intervals are given only for the cells that were filled in.
        ends = {f"{name}_lower", f"{name}_upper"}
        if ends <= names and (cells[f"{name}_lower"] == "").any():
            found |= ends
    return found & names


def is_class_name(name: str) -> bool:
    """Whether a column is called as known classes usually are."""
    return bool(_CLASS_NAME.fullmatch(_title(name)))


def is_calendar(name: str, values: np.ndarray) -> bool:
    """Whether a column's name and numbers are those of a part of a date, such as the month."""
    for pattern, (least, most) in _CALENDAR.items():
        if re.fullmatch(pattern, _title(name)):
            return bool(np.isin(values[~np.isnan(values)], np.arange(least, most + 1)).all())
    return False


def _title(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def _are_dates(title: str, numbers: np.ndarray) -> bool:
    """Whether numbers are a spreadsheet's days, a clock's seconds, or digits like 20240131."""
    low, high = numbers.min(), numbers.max()
    is_whole, is_named = not (numbers % 1).any(), bool(_DATE_NAME.fullmatch(title))
    distinct = pd.unique(numbers)
    is_pattern = len(distinct) >= _MIN_PATTERN_ROWS
    is_digits = is_whole and all(_DATE_DIGITS.fullmatch(f"{number:.0f}") for number in distinct)
    if is_digits and (is_named or is_pattern):
        return True
    if is_named and (10_000 <= low <= high <= 60_000 or low >= 1e8):
        return True
    if title in ("date", "datetime", "timestamp") or (title.endswith(" date") and low >= 1000):
        return True
    # Without a name to go by, only recent dates are told from measurements.
    in_order = bool((np.diff(numbers) >= 0).all() or (np.diff(numbers) <= 0).all())
    is_days = 40_000 <= low <= high <= 48_000 and (is_whole or in_order)
    is_seconds = in_order and any(1.2e9 <= low / per <= high / per <= 2e9 for per in (1, 1e3, 1e9))
    return is_pattern and (is_days or is_seconds)


def _code_kind(title: str, numbers: np.ndarray, cells: list[str], is_unnamed: bool) -> str | None:
    """What a column of whole numbers, and perhaps words, holds if they are not quantities."""
    count, distinct = len(numbers), len(pd.unique(numbers))
    # Even where classes are many, their codes start at 0 or 1.
    is_few = distinct <= max(20, count / 3) or (0 <= numbers.min() <= 1 and numbers.max() < count)
    if _CLASS_NAME.fullmatch(title) and is_few:
        return "class labels"
    if _ID_NAME.fullmatch(title) or any(map(_PADDED.fullmatch, cells)):
        return "identifiers"
    if not count:
        return None
    if (is_unnamed and count == len(cells)) or _counts_rows(title, numbers, len(cells)):
        return "row counter"

    low, high = numbers.min(), numbers.max()
    if (_YEAR_NAME.fullmatch(title) and 1000 <= low <= high <= 2200) or (
        title and 1900 <= low <= high <= 2040 and count >= _MIN_PATTERN_ROWS and distinct > 2
    ):
        return "years"
    # Codes have one length, or never repeat. Quantities seldom do either.
    digits = len(f"{low:.0f}") if low > 0 and len(f"{low:.0f}") == len(f"{high:.0f}") else 0
    is_unique = distinct == count and (count >= 2 * _MIN_PATTERN_ROWS or all(np.diff(numbers) > 0))
    if _POSSIBLE_ID_NAME.fullmatch(title) and (digits >= 4 or is_unique):
        return "identifiers"
    if title and digits >= 8 and is_unique and high - low > 1e7 and (numbers % 10).any():
        return "identifiers" if count >= 2 * _MIN_PATTERN_ROWS else None
    return None


def _counts_rows(title: str, numbers: np.ndarray, rows: int) -> bool:
    """Whether whole numbers leave no gap, or count up again in each of several joined tables."""
    if len(numbers) < rows:
        return False
    restarts = numbers[1:][np.diff(numbers) != 1]
    if numbers[0] in (0, 1) and (restarts == numbers[0]).all():
        if not len(restarts):
            return rows >= 3
        return rows >= _MIN_PATTERN_ROWS * (len(restarts) + 1) and not is_calendar(title, numbers)
    return rows >= _MIN_PATTERN_ROWS and np.ptp(numbers) + 1 == rows == len(pd.unique(numbers))


def _is_spoilt_number(word: str) -> bool:
    """Whether a cell is like ``<0.5``, ``($3)`` or ``inf``, or has the other decimal mark."""
    core = word.strip("<>≤≥=~*()+- ")
    return core.lower() in ("inf", "infinity") or any(
        to_amount(core, mark) is not None for mark in ".,"
    )
