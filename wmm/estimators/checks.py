"""Refusing arguments and sizes that no estimator can honour, before any work starts."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import cast

from wmm.memory import check_room
from wmm.wording import listed

FEWEST_ROWS = 3
MOST_COLUMNS = 10_000
MOST_LATENT_DIM = 32


def check_size(rows: int, columns: int) -> None:
    """Refuse a table that is too small to fit or too large to hold."""
    if rows < FEWEST_ROWS:
        raise ValueError(f"A fit needs at least {FEWEST_ROWS} rows, but n_samples={rows}.")
    if columns > MOST_COLUMNS:
        raise ValueError(
            f"The table has {columns:,} columns and the limit is {MOST_COLUMNS:,}: "
            "reduce them first."
        )
    check_room(rows, columns)


def check_choice(name: str, value: object, choices: Sequence[object]) -> None:
    """Refuse a value that is not among the `choices`."""
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(str, choices))}, not {value!r}.")


def check_count(
    name: str, value: object, *others: object, least: int = 1, most: float = math.inf
) -> None:
    """Refuse a value that is neither a whole number in the range nor one of the `others`."""
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not (is_whole and least <= cast(int, value) <= most) and value not in others:
        wanted = "a positive whole number"
        if most < math.inf:
            wanted = f"a whole number from {least} to {most:,}"
        allowed = "".join(f" or {other!r}" for other in others)
        raise ValueError(f"{name} must be {wanted}{allowed}, not {value!r}.")


def check_latent_dim(latent_dim: int, columns: int, most: int = MOST_LATENT_DIM) -> None:
    """Refuse more latent dimensions than `most`, or than the table has fitted columns."""
    if latent_dim > min(columns, most):
        raise ValueError(
            f"latent_dim={latent_dim} is above the limit of {min(columns, most)} "
            f"for a table with n_features={columns} that vary."
        )


def check_positive(name: str, value: object, *others: object) -> None:
    """Refuse a value that is neither a positive number nor one of the `others`."""
    if not (isinstance(value, Real) and float(value) > 0) and value not in others:
        allowed = "".join(f" or {other!r}" for other in others)
        raise ValueError(f"{name} must be a positive number{allowed}, not {value!r}.")


def check_share(name: str, value: object) -> None:
    """Refuse a value that is not strictly between zero and one."""
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise ValueError(f"{name} must be between 0 and 1, not {value!r}.")


def position(argument: str, column: object, names: Sequence[str]) -> int:
    """Where the column is that an `argument` gives by name or position."""
    if isinstance(column, Integral) and 0 <= int(column) < len(names):
        return int(column)
    if column not in names:
        raise ValueError(f"{argument} names {column!r}, but the columns are {listed(names)}.")
    return names.index(column)
