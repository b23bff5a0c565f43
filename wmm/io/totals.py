"""Find rows of totals, means and the like, which would be fitted as outliers."""

import re
from collections.abc import Callable
from decimal import Decimal

import numpy as np
import pandas as pd

_MAX_SUMMARY_ROWS = 12
_MAX_CHANCE = 1e-4

_STATISTICS: dict[str, Callable[[pd.Series], float]] = {
    r"(grand |sub)?totals?|sum|summe|gesamt|somme|totale?|all|overall": pd.Series.sum,
    r"means?|averages?|avg|mittelwert|moyenne|media|all|overall|total": pd.Series.mean,
    r"sd|s\.d|std|st(d|andard)?\.? ?dev(iation)?": pd.Series.std,
    r"se|sem|st(d|andard)\.? ?err(or)?": pd.Series.sem,
    r"var(iance)?": pd.Series.var,
    r"median|50%": pd.Series.median,
    r"25%|q1": lambda column: column.quantile(0.25),
    r"75%|q3": lambda column: column.quantile(0.75),
    r"min(imum)?": pd.Series.min,
    r"max(imum)?": pd.Series.max,
    r"count|n": pd.Series.count,
}


def statistic_named(cell: str) -> list[Callable[[pd.Series], float]]:
    """The statistics of a column that a label such as ``Mean`` or ``Total:`` may stand for."""
    label = re.sub(r"\(.*\)$", "", cell[:40].strip()).strip(" :.").lower()
    return [function for names, function in _STATISTICS.items() if re.fullmatch(names, label)]


def summary_rows(labels: pd.DataFrame, values: pd.DataFrame) -> list[int]:
    """The lines of the first and last rows that hold statistics of the others.

    Parameters
    ----------
    labels
        The cells of the columns that are not fitted.
    values
        The numbers of those that are.
    """
    closing = range(max(2, len(values) - _MAX_SUMMARY_ROWS), len(values))
    claims = {
        at: [function for cell in labels.iloc[at] for function in statistic_named(cell)]
        for at in (0, *closing)
    }
    data = np.ones(len(values), dtype=bool)
    data[[at for at in claims if claims[at]]] = False

    found = []
    for at, functions in claims.items():
        row = values.iloc[at].dropna()
        others = values.iloc[:at] if at else values.iloc[1:]
        if _is_unlabelled_summary(row, others) or any(
            _bears_out(function, row, values, data) for function in functions
        ):
            found.append(at)
    # Whatever follows a closing summary is more of it.
    first = min((at for at in found if at), default=len(values))
    return values.index[[0] * (0 in found) + list(range(first, len(values)))].tolist()


def _bears_out(
    function: Callable[[pd.Series], float], row: pd.Series, values: pd.DataFrame, data: np.ndarray
) -> bool:
    """Whether the numbers agree with their label: ``Max`` and ``SD`` are names too."""
    if data.sum() < 2:
        return False
    agree = [
        abs(function(values[name][data]) - value) <= max(_rounding(value), 0.01 * abs(value))
        for name, value in row.items()
    ]
    if function is not pd.Series.sum:
        return 0 < len(agree) <= 1.25 * sum(agree)
    # Totals may stand beside rates, be out of date, or take in a header of years.
    return any(agree) or any(row[name] > 2 * values[name][data].abs().max() for name in row.index)


def _is_unlabelled_summary(row: pd.Series, others: pd.DataFrame) -> bool:
    """Whether every cell is its column's sum or mean, too exactly for that to be chance."""
    if len(others) < 4:
        return False
    chance = 1.0
    for name, value in row.items():
        column, error = others[name], _rounding(value)
        if abs(column.sum() - value) <= max(error, 1e-3 * abs(value)):
            if abs(value) > 2 * column.abs().max():
                chance = 0.0
        elif abs(column.mean() - value) > error:
            return False
        elif (spread := column.std()) > error and not (column == value).sum() > 1:
            chance *= error / spread
    return chance < _MAX_CHANCE


def _rounding(value: float) -> float:
    """Half a unit of the number's last decimal place, or of its twelfth digit."""
    exponent = int(Decimal(str(value).removesuffix(".0")).as_tuple().exponent)
    return max(0.501 * 10.0**exponent, 1e-12 * abs(value))
