"""From rows of results to tables of methods by data sets."""

from collections.abc import Callable, Mapping, Sequence

import pandas as pd

from experiments import data

Published = Mapping[str, Mapping[str, Sequence[float]]]
Cell = Callable[[pd.Series], object]


def mean_and_error(values: pd.Series) -> str:
    """The mean, with its standard error if there are several values."""
    return f"{values.mean():.2f}" + (f" ± {values.sem():.2f}" if len(values) > 1 else "")


def whole_mean(values: pd.Series) -> str:
    """The mean, to the nearest whole number."""
    return f"{values.mean():.0f}"


def listed(values: pd.Series) -> str:
    """Each of some whole numbers."""
    return ", ".join(f"{value:.0f}" for value in values)


def share(values: pd.Series) -> str:
    """How many of the zeros and ones are ones."""
    return f"{values.sum():.0f} of {len(values)}"


def spread(
    results: pd.DataFrame, field: str, methods: Sequence[str], cell: Cell = mean_and_error
) -> pd.DataFrame:
    """One field's cells, with a row for each of the `methods` that has it."""
    if field not in results:
        return pd.DataFrame()
    rows = results[results.error.isna()].dropna(subset=field)
    table = rows.groupby(["method", "dataset"])[field].agg(cell).unstack()
    table = table[rows.dataset.unique()]
    for method in methods:
        if (twin := method.replace("_qd", "_q2")) != method and twin in table.index:
            for title in table.columns[_names(table).isin(data.CURVED)]:
                table.loc[method, title] = table.loc[twin, title]
    return table.loc[[method for method in methods if method in table.index]]


def with_mean(results: pd.DataFrame, field: str, methods: Sequence[str]) -> pd.DataFrame:
    """`spread`, with each method's mean over the data sets as a last column."""
    means = spread(results, field, methods, pd.Series.mean).mean(axis=1)
    return spread(results, field, methods).assign(mean=means.map("{:.3f}".format))


def with_published(table: pd.DataFrame, published: Published) -> pd.DataFrame:
    """`table` in the paper's order of columns, with published rows under ours."""
    table = table.iloc[:, _names(table).map(data.PAPER.index).argsort()]
    places, rows = _names(table).map(data.PAPER.index), {}
    for method in dict.fromkeys([*table.index, *published]):
        if method in table.index:
            rows[method] = list(table.loc[method])
        for source, figures in published.get(method, {}).items():
            digits = 3 if source == "talk" else 2
            rows[f"*{method}, {source}*"] = [f"{figures[place]:.{digits}f}" for place in places]
    return pd.DataFrame.from_dict(rows, orient="index", columns=table.columns)


def _names(table: pd.DataFrame) -> pd.Index:
    return table.columns.str.removesuffix(data.STAND_IN)
