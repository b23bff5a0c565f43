"""The table that a paper opens with: each column summed up by cluster."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from wmm.estimators.clustering import Clustering
from wmm.io.cells import is_empty, to_amount
from wmm.plot.style import shorten
from wmm.report.importance import is_category
from wmm.report.inputs import Known
from wmm.report.parts import MOST_DECIMALS, spell
from wmm.report.profiles import MOST_CLUSTERS
from wmm.report.sample import LONGEST_NAME, Sample

MAX_LEVELS = 20  # beyond which words are names, and no categories
MIN_EXPECTED = 5  # rows in each cell of a table, for the chi-squared approximation
RESAMPLES = 9999
MAX_LINES = 300  # on the page


def by_cluster(
    model: Clustering,
    fitted: pd.DataFrame,
    others: pd.DataFrame,
    positions: np.ndarray,
    min_cells: int = 0,
    decimal: str = ".",
) -> pd.DataFrame:
    """Text: a few lines for each column, and a cell in each for all rows and for every cluster.

    The tables hold the training rows at `positions`. Only the `others` are tested, since the
    `fitted` columns made the clusters, and would differ between them even in one population. A
    statistic of fewer than `min_cells` is left blank.
    """
    labels, n_clusters = model.labels_[positions], model.n_clusters_
    groups = [np.arange(len(labels)), *(np.flatnonzero(labels == at) for at in range(n_clusters))]
    lines = [["rows", "n (%)", *(_count(len(own), len(labels)) for own in groups), "", ""]]
    for table, is_outcome in (fitted, False), (others, True):
        for name, given in table.items():
            cells = _typed(given, decimal)
            if not is_outcome and _is_category(model, name):
                cells = cells.astype("category")
            if _is_measured(cells) or cells.nunique() <= MAX_LEVELS or not is_outcome:
                is_tested = is_outcome and not _made_clusters(model, given, positions)
                test = _test(cells, labels) if is_tested else ("", "")
                for statistic, texts in _lines(cells, groups, min_cells):
                    lines.append([str(name), statistic, *texts, *test])
                    test = "", ""
    headings = ["variable", "statistic", "all", *(f"cluster {at}" for at in range(n_clusters))]
    found = pd.DataFrame(lines, columns=[*headings, "p", "test"])
    if decimal == ",":
        marks = str.maketrans({".": ",", ",": ";"})
        found.iloc[:, 2:-1] = found.iloc[:, 2:-1].map(lambda text: text.translate(marks))
    return found if (found.test != "").any() else found.drop(columns=["p", "test"])


def for_page(table: pd.DataFrame, known: Known, sample: Sample) -> dict[str, Any]:
    """The lines of the columns that the page has room for, each named only in its first."""
    left_out = [name for at, name in enumerate(known.fitted) if at not in sample.fitted]
    kept = table[~table.variable.isin(left_out)].head(MAX_LINES)
    kept = kept.drop(columns=kept.filter(like="cluster ").columns[MOST_CLUSTERS:])
    kept = kept.assign(variable=kept.variable.mask(kept.variable == kept.variable.shift(), ""))
    return {
        "headings": list(kept),
        "lines": kept.map(shorten, longest=LONGEST_NAME).to_numpy().tolist(),
        "is_cut": kept.shape != table.shape,
    }


def _is_category(model: Clustering, name: object) -> bool:
    names = model.column_names()
    return name in names and is_category(model, names.index(str(name)))


def _made_clusters(model: Clustering, cells: pd.Series, positions: np.ndarray) -> bool:
    """Whether the column may have given the fit its known labels: it then tells their classes."""
    if not hasattr(model, "classes_"):
        return False
    classes = pd.Series(model.transduction_[positions]).astype(str)  # type: ignore[attr-defined]
    words = _typed(cells.astype(object), ".").reset_index(drop=True).dropna()
    told = classes[words.index].groupby(words).nunique()
    return len(told) <= classes.nunique() and bool((told == 1).all())


def _typed(cells: pd.Series, decimal: str) -> pd.Series:
    """A column of text as numbers if all its cells are, and with NaN for the empty ones."""
    if cells.dtype.kind in "iuf":
        return cells.astype(float).where(lambda numbers: np.isfinite(numbers))
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return cells
    words = cells.astype(object).map(str, na_action="ignore")
    words = words.mask(words.isin(list(filter(is_empty, words.dropna().unique()))))
    numbers = {word: to_amount(word, decimal) for word in words.dropna().unique()}
    return words if None in numbers.values() else _typed(words.map(numbers).astype(float), decimal)


def _is_measured(cells: pd.Series) -> bool:
    """Numbers that take two values are a flag, whose median would say little."""
    return cells.dtype.kind in "iuf" and cells.nunique() > 2


def _lines(
    cells: pd.Series, groups: list[np.ndarray], min_cells: int
) -> Iterator[tuple[str, list[str]]]:
    """Each statistic's name, and its text for each group of rows."""
    seen = [cells.iloc[rows].dropna() for rows in groups]
    shown = [len(own) >= max(min_cells, 1) for own in seen]
    if _is_measured(cells):
        quartiles = np.array([own.quantile([0.5, 0.25, 0.75]) for own in seen], float)
        # Digits enough for the tightest cluster of some size, but none that no cell has.
        ranges = (quartiles[:, 2] - quartiles[:, 1])[[len(own) >= 5 for own in seen]]
        spread = min(ranges[ranges > 0], default=float(seen[0].std()))
        # An amount that spans several powers of ten needs two digits at its small end too.
        spread = min(spread, quartiles[0, 1]) if seen[0].min() > 0 else spread
        spread = max(spread, 10 * _step(seen[0].to_numpy()))
        texts = ["{} ({}, {})".format(*(_number(one, spread) for one in own)) for own in quartiles]
        yield "median (Q1, Q3)", [text * keep for text, keep in zip(texts, shown, strict=True)]
    else:
        counts = [own.value_counts() for own in seen]
        for level in counts[0][counts[0] > 0].sort_index().index:
            texts = [_count(own.get(level, 0), own.sum()) for own in counts]
            name = f"{level:.15g}" if isinstance(level, float) else level
            yield f"{name}, n (%)", [text * keep for text, keep in zip(texts, shown, strict=True)]
    if cells.isna().any():
        yield "missing, n", [str(len(a) - len(b)) for a, b in zip(groups, seen, strict=True)]


def _step(numbers: np.ndarray) -> float:
    """The greatest power of ten, up to one, of which all the numbers are multiples; or zero."""
    places = (at for at in range(MOST_DECIMALS) if np.array_equal(numbers.round(at), numbers))
    return 10.0 ** -next(places, np.inf)


def _number(value: float, spread: float) -> str:
    """With a true minus sign, since a spreadsheet would take a leading hyphen for a formula."""
    return spell(value, spread).replace(",", "").replace("-", "−")


def _count(count: int, total: int) -> str:
    return f"{count} ({count / max(total, 1):.1%})"


def _test(cells: pd.Series, labels: np.ndarray) -> tuple[str, str]:
    """The p-value for no difference between the clusters, and the name of its test."""
    cells, labels = cells.dropna(), labels[cells.notna().to_numpy()]
    if cells.nunique() < 2 or len(np.unique(labels)) < 2:
        return "", ""
    if _is_measured(cells):
        p, name = stats.kruskal(*(own for _, own in cells.groupby(labels))).pvalue, "Kruskal–Wallis"
    else:
        counts = stats.contingency.crosstab(pd.factorize(cells)[0], labels).count
        is_sparse = stats.contingency.expected_freq(counts).min() < MIN_EXPECTED
        method = stats.MonteCarloMethod(n_resamples=RESAMPLES, rng=0) if is_sparse else None
        p = stats.chi2_contingency(counts, correction=False, method=method).pvalue
        name = "chi-squared" + ", Monte Carlo" * bool(is_sparse)
    return "<0.001" if p < 0.001 else f"{p:.3f}", name
