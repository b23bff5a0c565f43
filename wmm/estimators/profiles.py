"""What each cluster is like, in the user's units."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from wmm.estimators.gtm.coding import Coding

MOST_ROWS = 5  # that are listed as typical, or as doubtful
MOST_COLUMNS = 3  # that are said to set a cluster apart
LEAST_CONTRAST = 0.8
DOUBTFUL = 0.9  # a row is less sure than this of its cluster


class Moments(NamedTuple):
    """The count, mean and variance of each cluster's observed cells: (clusters, columns)."""

    cells: np.ndarray
    mean: np.ndarray
    variance: np.ndarray


class Profiles(NamedTuple):
    """Two tables that describe the clusters.

    Attributes
    ----------
    clusters
        By cluster: its ``rows`` and their ``share``; its ``dimension`` and mean ``certainty``; the
        columns that it is ``set_apart_by``; and the positions of its ``typical_rows``, which are
        the densest, and of its ``doubtful_rows``, which are least sure to be in it.
    columns
        By cluster and column: the ``mean`` and ``sd``; the ``contrast``, which is how many pooled
        standard deviations the mean lies above that of all other rows; and the ``count`` of
        observed cells. Each level of a category is a column ``NAME=LEVEL``, whose mean is a share.
    """

    clusters: pd.DataFrame
    columns: pd.DataFrame


def with_flags(table: np.ndarray, coding: Coding | None) -> np.ndarray:
    """`table` without its categories' codes, which have no mean, and with a flag for each level."""
    if coding is None:
        return table
    flags = [
        np.where(np.isnan(column), np.nan, column == code)
        for column, labels in zip(table.T, coding.labels, strict=True)
        for code in range(len(labels or ()))
    ]
    return np.column_stack([np.where(list(map(bool, coding.labels)), np.nan, table), *flags])


def flag_names(names: list[str], coding: Coding | None) -> list[str]:
    """The names of the columns of `with_flags`."""
    labelled = zip(names, coding.labels if coding else (), strict=False)
    return names + [f"{name}={label}" for name, labels in labelled for label in labels or ()]


def measure(table: np.ndarray, labels: np.ndarray, clusters: int) -> Moments:
    """The moments of the (rows, columns) table, without the rows whose label is −1."""
    groups = pd.DataFrame(table, copy=False).groupby(
        pd.Categorical.from_codes(labels, range(clusters)), observed=False
    )
    parts = groups.count(), groups.mean(), groups.var()
    return Moments(*(part.to_numpy(float) for part in parts))


def pooled(moments: Moments, groups: list[np.ndarray]) -> Moments:
    """The moments of each group of clusters, taken together."""
    members = np.array([np.isin(np.arange(len(moments.cells)), group) for group in groups])
    counts, means = members[:, :, None] * moments.cells, np.nan_to_num(moments.mean)
    within = members @ ((moments.cells - 1).clip(0) * np.nan_to_num(moments.variance))
    total = counts.sum(1)
    with np.errstate(divide="ignore", invalid="ignore"):
        # About a mean of the column's own, so that a constant stays exactly constant.
        origin = np.nan_to_num(np.fmax.reduce(moments.mean))
        mean = origin + (counts * (means - origin)).sum(1) / total
        between = (counts * (means - mean[:, None]) ** 2).sum(1)
        return Moments(total, mean, (within + between) / (total - 1))


def describe(
    moments: Moments,
    names: list[str],
    probabilities: np.ndarray,
    log_density: np.ndarray,
    dimensions: np.ndarray,
) -> Profiles:
    """The profiles of a fit. `log_density` is NaN for a row with gaps."""
    labels, certainty = probabilities.argmax(1), probabilities.max(1)
    clusters = []
    for label, contrast in enumerate(contrasts(moments)):
        rows = np.flatnonzero(labels == label)
        sure, unsure = rows[certainty[rows] >= DOUBTFUL], rows[certainty[rows] < DOUBTFUL]
        clusters.append(
            {
                "rows": len(rows),
                "share": len(rows) / len(labels),
                "dimension": dimensions[label],
                "certainty": certainty[rows].sum() / max(len(rows), 1),
                "set_apart_by": set_apart_by(contrast, names),
                "typical_rows": sure[np.argsort(-log_density[sure])[:MOST_ROWS]].tolist(),
                "doubtful_rows": unsure[np.argsort(certainty[unsure])[:MOST_ROWS]].tolist(),
            }
        )
    return Profiles(pd.DataFrame(clusters).rename_axis("cluster"), by_column(moments, names))


def by_column(moments: Moments, names: list[str]) -> pd.DataFrame:
    """The table `Profiles.columns`."""
    clusters = range(len(moments.cells))
    index = pd.MultiIndex.from_product([clusters, names], names=["cluster", "column"])
    cells = {
        "mean": moments.mean,
        "sd": np.sqrt(moments.variance),
        "contrast": contrasts(moments),
        "count": moments.cells.astype(int),
    }
    return pd.DataFrame({name: part.ravel() for name, part in cells.items()}, index)


def set_apart_by(contrast: np.ndarray, names: list[str]) -> list[str]:
    """The columns of greatest contrast, as words such as "high mass" or "often site=north"."""
    telling = np.argsort(-np.abs(contrast))[:MOST_COLUMNS]
    return [
        _in_words(names[at], contrast[at] > 0, names)
        for at in telling[np.abs(contrast[telling]) >= LEAST_CONTRAST]
    ]


def _in_words(name: str, is_high: bool, names: list[str]) -> str:
    if any(name.startswith(f"{other}=") for other in names):
        return f"{'often' if is_high else 'seldom'} {name}"
    if all(other == str(at) for at, other in enumerate(names) if "=" not in other):
        # The columns have only positions. An ordinal is the same whether one counts from 0 or 1.
        place = int(name) + 1
        ending = {1: "st", 2: "nd", 3: "rd"}.get(place % 10 * (place % 100 // 10 != 1), "th")
        name = f"{place}{ending} column"
    return f"{'high' if is_high else 'low'} {name}"


def contrasts(moments: Moments) -> np.ndarray:
    """Cohen's d between each cluster and the rest; NaN where either has no values or no spread."""
    count, variance = moments.cells, np.nan_to_num(moments.variance)
    with np.errstate(divide="ignore", invalid="ignore"):
        offsets = np.nan_to_num(moments.mean - np.nansum(count * moments.mean, 0) / count.sum(0))
        others = count.sum(0) - count
        gap = offsets * count.sum(0) / others
        squares = ((count - 1).clip(0) * variance + count * offsets**2).sum(0)
        within = (squares - count * offsets * gap) / (count.sum(0) - 2)
        # A column that alone tells the cluster from the rest has no spread within either.
        contrast = gap / np.sqrt(np.maximum(within, 1e-6 * squares / count.sum(0)))
    varies = np.fmax.reduce(moments.mean) > np.fmin.reduce(moments.mean)
    return np.where((count > 0) & (others > 0) & varies, contrast, np.nan)
