"""Tell a header of numbers, such as years or wavelengths, from a row of data."""

import numpy as np

from wmm.io.cells import is_empty

_MAX_RARE_SHARE = 0.05


def numbers_are_names(
    line: int,
    text: list[list[str]],
    values: np.ndarray,
    upper: list[str] | None,
    wanted: bool | None,
) -> bool:
    """Whether the first row of numbers names the columns: two signs say so, and one is a doubt.

    Parameters
    ----------
    line
        Where the row is in the file.
    text, values
        The cells of this row and those below, and their numbers, with NaN for the rest.
    upper
        The row of names just above, if there is one.
    wanted
        True if the user has said that the table has a header.
    """
    if wanted and upper is None:
        return True
    values = np.where(np.isinf(values), np.nan, values)
    columns = ~np.isnan(values[0])
    signs = _signs(values[:, columns]) if len(values) > 1 and columns.any() else set()
    if _has_heading(text, values):
        signs.add("heading")

    if upper is None:
        if len(set(values[0, columns])) < columns.sum() and "years" not in signs:
            signs &= {"heading"}  # Names seldom repeat, but a first row of zeros is common.
    elif all(upper[1:]) and len(set(upper)) == len(upper):
        # Under a complete header, an odd first row is still data.
        return "years" in signs and columns.sum() > 1 and len(signs) > 1
    elif not _spans_columns(upper, columns):
        return False

    # A far row of whole numbers may be a gross outlier, so those two signs do not settle it.
    if (len(signs) > 1 and signs != {"far", "whole"}) or (signs and wanted):
        return True
    if signs:
        cells = ", ".join(cell.strip()[:20] for cell in text[0][:4])
        otherwise = "give each column its own name" if upper else "--no-header"
        raise ValueError(
            f"line {line} ({cells}{', ...' * (len(text[0]) > 4)}) could be names of columns or "
            f"data; pass --header if it is names, or {otherwise} if it is data"
        )
    return False


def stacked(upper: list[str], lower: list[str]) -> list[str]:
    """Join two rows of names. A blank in the upper one continues the merged cell on its left."""
    names, group = [], ""
    for top, bottom in zip(upper, lower, strict=True):
        group = top.strip() or (group if bottom.strip() else "")
        names.append(f"{group} {bottom}".strip())
    return names


def _spans_columns(upper: list[str], columns: np.ndarray) -> bool:
    """Whether one name stands over several of these columns. An unnamed index does not count."""
    names = [name.strip() for name, chosen in zip(upper[1:], columns[1:], strict=True) if chosen]
    names += upper[:1] if columns[0] and upper[0] else []
    return len(set(names) - {""}) < len(names)


def _signs(values: np.ndarray) -> set[str]:
    """The traits of a header that the first row has and nearly all the others lack."""
    width, steps = values.shape[1], np.diff(values, axis=1)
    whole = ~(values % 1 > 0).any(axis=1)
    in_order = (steps > 0).all(axis=1) | (steps < 0).all(axis=1)
    years = whole & ((values >= 1800) & (values <= 2100)).all(axis=1)
    even = in_order & np.isclose(steps, steps[:, :1], rtol=0.1).all(axis=1)
    traits = {
        "whole": whole & (width > 1),
        "years": years,
        "positions": (values == np.arange(width)).all(axis=1) & (width > 1),
        "in order": in_order & (width >= (3 if years[0] else 5)),
        "evenly spaced": even & (width >= 4),
    }
    signs = {name for name, has in traits.items() if has[0] and has[1:].mean() <= _MAX_RARE_SHARE}

    low, high = np.fmin.reduce(values[1:]), np.fmax.reduce(values[1:])
    # The range of a few rows says little about how far the next may lie.
    reach = (high - low) * (1 + 40 / (len(values) - 1))
    far = (high > low) & ((values[0] < low - reach) | (values[0] > high + reach))
    return signs | {"far"} if 2 * far.sum() > width else signs


def _has_heading(text: list[list[str]], values: np.ndarray) -> bool:
    """Whether the first row has a word above numbers, or starts unlike every label below it."""
    words = np.isnan(values[0]) & [not is_empty(cell) for cell in text[0]]
    if len(text) > 1 and (words & ~np.isnan(values[1:]).any(axis=0)).any():
        return True
    first, *others = (
        (not cell, cell[:1].isupper(), any(map(str.isdigit, cell)))
        for cell in (row[0].strip() for row in text)
    )
    is_label = np.isnan(values[0, 0]) and not (is_empty(text[0][0]) and text[0][0].strip())
    is_gap = first[0] and (values[1:, 0] % 1 > 0).any()
    return is_label and not is_gap and len(others) >= 5 and {*others} == {others[0]} != {first}
