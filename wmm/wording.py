"""Counts and lists as messages give them."""

from collections.abc import Iterable

MOST_LISTED = 12


def counted(count: int, noun: str) -> str:
    """``1 row``, or ``1,200 rows``."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def size_of(rows: int, columns: int) -> str:
    """``210 rows of 2 columns``."""
    return f"{counted(rows, 'row')} of {counted(columns, 'column')}"


def listed(names: Iterable[str]) -> str:
    """The first few names, and how many more there are."""
    every = list(names)
    rest = f" and {len(every) - MOST_LISTED:,} more" if len(every) > MOST_LISTED else ""
    return ", ".join(every[:MOST_LISTED]) + rest
