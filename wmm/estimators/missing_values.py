"""Numbers that stand for a missing cell, such as −999.

A fit's codes are a (codes, columns) array, with NaN where a code does not apply to a column.
"""

from collections.abc import Collection, Sequence
from numbers import Real
from typing import Literal

import numpy as np

from wmm.wording import listed

MissingValues = Literal["auto"] | Sequence[float]

MIN_DISTANCE = 3.0  # how many times the range of a column's other values a code lies beyond them

_REPEATED = [digit * length for digit in "789" for length in range(3, 11)]
_WITH_DECIMALS = ["9" * length + end for length in range(2, 7) for end in (".9", ".99", ".999")]
# The null of well logs, the ends of integer types, and the fill values of netCDF and of rasters.
_FILLS = [999.25, 2**15 - 1, 2**15, 2**31 - 1, 2**31, 1e20, 1e30, 9.969209968386869e36]
_SIZES = np.array([99, *_REPEATED, *_WITH_DECIMALS, *_FILLS, np.finfo(np.float32).max], float)
# Only these are taken unasked, since rows that tie at any other value may be a real group.
CUSTOMARY = np.sort(np.concatenate([-_SIZES, _SIZES]))


def check_missing_values(asked: object) -> None:
    """Refuse an argument that is neither "auto" nor finite numbers."""
    if isinstance(asked, str):
        is_right = asked == "auto"
    else:
        is_right = (
            isinstance(asked, Collection)
            and np.ndim(asked) == 1  # type: ignore[arg-type]
            and all(isinstance(code, Real) and np.isfinite(float(code)) for code in asked)
        )
    if not is_right:
        raise ValueError(
            f"missing_values must be 'auto' or a list of finite numbers, such as [-999], "
            f"not {asked!r}."
        )


def find_codes(table: np.ndarray, asked: MissingValues, numeric: np.ndarray) -> np.ndarray | None:
    """The codes for the `numeric` columns of a table, or None if it has none."""
    if isinstance(asked, str):
        codes, applies = _customary_codes(table, numeric)
    else:
        codes = np.unique(np.asarray(asked, float))
        applies = np.tile(numeric, (len(codes), 1))
    return np.where(applies, codes[:, None], np.nan) if len(codes) else None


def without_codes(table: np.ndarray, codes: np.ndarray | None) -> np.ndarray:
    """The table with NaN for its codes. The caller's array is left as it was."""
    for code in () if codes is None else codes:
        if (found := _holds(table, code)).any():
            table = np.where(found, np.nan, table)
    return table


def notes_on(table: np.ndarray, codes: np.ndarray | None, names: list[str]) -> list[str]:
    """A sentence on each code that the table holds."""
    notes = []
    for code in () if codes is None else codes:
        if (counts := _holds(table, code).sum(0)).any():
            columns = listed([names[at] for at in np.flatnonzero(counts)])
            notes.append(
                f"{counts.sum():,} cell(s) of {np.nanmax(code):.12g} in column(s) {columns} were "
                "taken as missing."
            )
    return notes


def _customary_codes(table: np.ndarray, numeric: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The customary codes that lie far outside a column that holds them, and all such columns.

    A code that one column reveals thus applies to new rows in the others, wherever it could not be
    an ordinary value.
    """
    spellings = np.stack([CUSTOMARY, _in_single_precision(CUSTOMARY)])
    held, outside = np.zeros((2, len(CUSTOMARY), table.shape[1]), bool)
    for at in np.flatnonzero(numeric):
        column = table[~np.isnan(table[:, at]), at]
        suspect = np.isin(column, spellings)
        if not len(others := column[~suspect]):
            continue
        low, high = others.min(), others.max()
        margin = MIN_DISTANCE * (high - low) if high > low else np.inf
        # However wide a column of amounts is, a negative number lies outside it.
        floor = 0 if low >= 0 else low - margin
        outside[:, at] = (floor > CUSTOMARY) | (high + margin < CUSTOMARY)
        held[:, at] = np.isin(spellings, column[suspect]).any(0)
    found = (held & outside).any(1)
    return CUSTOMARY[found], outside[found]


def _holds(table: np.ndarray, code: np.ndarray) -> np.ndarray:
    return (table == code) | (table == _in_single_precision(code))


def _in_single_precision(codes: np.ndarray) -> np.ndarray:
    """What a float32 table holds for each code, unless that is just another whole number."""
    with np.errstate(over="ignore"):
        rounded = codes.astype(np.float32).astype(float)
    return np.where((rounded == rounded.round()) & (np.abs(codes) < 2**53), codes, rounded)
