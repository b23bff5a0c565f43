"""What the page is told of the training rows, and how to learn that from a model and a table."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline

from wmm.estimators.base import Estimator
from wmm.estimators.clustering import Clustering
from wmm.estimators.curves import with_positions
from wmm.estimators.density import Density
from wmm.estimators.gtm.mixed import MixedDensity
from wmm.estimators.novelty import NoveltyDetector
from wmm.estimators.preparation import row_hashes
from wmm.estimators.training import MOST_SHOWN_ROWS
from wmm.io.outputs import names_beside
from wmm.io.tables import Table, unique_names
from wmm.pipelines import model_input

MIN_KEPT = 100  # of the strangest rows, of the least certain, and of each cluster


class Known(NamedTuple):
    """The training rows that could be shown. Any that must be are first, and then a sample."""

    positions: np.ndarray  # among the training rows
    table: Table  # the user's cells, indexed by what the page is to call each row
    fitted: list[str]  # the table's name for each of the model's columns
    values: np.ndarray  # (rows, the model's columns), with codes for categories
    answers: pd.DataFrame  # the model's ``annotate``, and its detector's


def from_fit(
    model: Estimator, table: Table, values: pd.DataFrame, answers: pd.DataFrame, shown: list[str]
) -> Known:
    """The rows of a file, whose `values` the model was fitted to and has given `answers` for.

    Of the table's other columns, only those that are to be `shown` go any further.
    """
    rows = _candidates(model, answers.get("p_value"))
    cells = table.cells.iloc[rows].loc[:, table.cells.columns.isin([*values, *shown])]
    numbers = model.encode(as_fitted(model, values.iloc[rows]))
    return Known(rows, replace(table, cells=cells), list(values), numbers, answers.iloc[rows])


def from_library(given: object, model: Estimator, table: ArrayLike | None) -> Known:
    """The rows of `model`, which is what was `given` or the last step of that pipeline."""
    if table is None or not isinstance(given, Pipeline):
        return from_model(model, table)
    known, (cells, _) = from_model(model, None), _pipeline_table(given, model, table)
    cells = _as_text(cells.iloc[known.positions])
    cells.columns = pd.Index(names_beside(list(cells), known.fitted))
    made = known.table.cells.set_axis(cells.index)
    return known._replace(table=replace(known.table, cells=pd.concat([made, cells], axis=1)))


def whole_table(
    given: object, model: Estimator, table: ArrayLike | None
) -> tuple[pd.DataFrame, pd.DataFrame, np.ndarray]:
    """The columns that made the fit, the table's others, and which training rows those hold.

    The former are a pipeline's input. Without a `table`, the rows are those that the model keeps.
    """
    rows = np.arange(len(model.map_))
    if table is None:
        values = model.training_rows()
        rows = rows[is_held(model, rows, values)]
        return in_cells(model, values[rows]), pd.DataFrame(index=range(len(rows))), rows
    if isinstance(given, Pipeline):
        cells, fitted = _pipeline_table(given, model, table)
        return cells[fitted], cells.drop(columns=fitted), rows
    cells, fitted, values = _match(model, pd.DataFrame(table), rows)
    return in_cells(model, values).set_axis(fitted, axis=1), cells.drop(columns=fitted), rows


def _pipeline_table(
    pipeline: Pipeline, model: Estimator, table: ArrayLike
) -> tuple[pd.DataFrame, list[str]]:
    """The table under names of text, and those of the pipeline's input, which must be right."""
    cells = pd.DataFrame(table)
    if len(cells) != len(model.map_):
        raise ValueError(f"table has {len(cells):,} rows, but {len(model.map_):,} were fitted.")
    wanted = list(getattr(pipeline, "feature_names_in_", []))
    if lacking := [name for name in wanted if name not in cells]:
        raise ValueError(f"table has no column {lacking[0]!r}, which was fitted.")
    count = getattr(pipeline, "n_features_in_", cells.shape[1])
    places = cells.columns.get_indexer_for(wanted) if wanted else np.arange(cells.shape[1])[:count]
    rows = model.training_.shown_rows
    own = cells.iloc[rows, places]
    values = model.encode(model_input(pipeline, model, own if wanted else own.to_numpy()))
    # A step's ``transform`` need not repeat its ``fit_transform`` to the last digit.
    kept = model.training_rows(rows)
    slack = 1e-4 * np.nan_to_num(np.fmax.reduce(np.abs(kept)))
    if (wrong := rows[~np.isclose(values, kept, atol=slack, equal_nan=True).all(1)]).size:
        raise ValueError(
            f"Row {wrong.min()} of table does not come through the pipeline as it was fitted: pass "
            "the training table, in the same order."
        )
    names = unique_names([name if isinstance(name, str) else "" for name in cells.columns])
    return cells.set_axis(names, axis="columns"), [names[at] for at in places]


def from_model(model: Estimator, table: ArrayLike | None) -> Known:
    """The rows as the model keeps them, or else as in the `table` that it was fitted to."""
    positions = _candidates(model, getattr(model, "held_out_log_density_", None))
    if table is None:
        values = model.training_rows(positions)
        cells, fitted = in_cells(model, values).set_axis(positions), _own_names(model)
    else:
        cells, fitted, values = _match(model, pd.DataFrame(table), positions)
    answers = model.annotate().iloc[positions].reset_index(drop=True)
    if isinstance(model, Density):
        answers = answers.join(_novelty(model, positions, values, answers.log_density))
    answers = with_positions(model, answers, as_fitted(model, pd.DataFrame(values)))
    return Known(positions, Table(cells, ".", True, "", "row"), fitted, values, answers)


def in_cells(model: Estimator, values: np.ndarray) -> pd.DataFrame:
    """Rows of the model's columns under names of their own, with words for any categories."""
    cells = model.decode(values) if isinstance(model, MixedDensity) else pd.DataFrame(values)
    return cells.set_axis(_own_names(model), axis="columns")


def is_held(model: Estimator, positions: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Whether each of these rows of `values` is the training row at its position."""
    return row_hashes(values) == model.training_.hashes[positions]


def _novelty(
    model: Density, positions: np.ndarray, values: np.ndarray, log_density: pd.Series
) -> pd.DataFrame:
    """A row whose cells the model did not keep is judged by its held-out density alone."""
    detector, held = NoveltyDetector(model).fit(), is_held(model, positions, values)
    scores = model.held_out_log_density_[positions]
    judged = {"p_value": detector.tail_.p_values(scores), "novel": scores < detector.offset_}
    table = pd.DataFrame(judged).assign(to_blame="")
    table[held] = detector.annotate(as_fitted(model, pd.DataFrame(values[held])), log_density[held])
    return table


def _candidates(model: Estimator, ordinariness: ArrayLike | None) -> np.ndarray:
    """The rows that a sample must not miss, then those that the model keeps for plots.

    The former take turns, so that a page with little room has the first of each kind.
    """
    kept, total = model.training_.shown_rows, len(model.map_)
    rows = np.append(kept, np.setdiff1d(np.arange(total), kept))
    ranks = pd.DataFrame({"none": np.inf}, rows)
    if ordinariness is not None and not model.in_order:
        ranks["strange"] = pd.Series(np.asarray(ordinariness)).rank(method="first")
    if isinstance(model, Clustering):
        ranks["doubtful"] = pd.Series(model.probabilities_.max(1)).rank(method="first")
        ranks["member"] = ranks.groupby(model.labels_[rows]).cumcount() + 1
    first = ranks.min(axis="columns")
    order = first.where(first <= MIN_KEPT).sort_values(kind="stable").index
    return order.to_numpy()[:MOST_SHOWN_ROWS]


def _match(
    model: Estimator, cells: pd.DataFrame, rows: np.ndarray
) -> tuple[pd.DataFrame, list[str], np.ndarray]:
    """The cells of these rows, the names of the fitted columns and their values."""
    own = _own_names(model)
    if len(cells) != len(model.map_):
        raise ValueError(f"table has {len(cells):,} rows, but {len(model.map_):,} were fitted.")
    given = [name if isinstance(name, str) else "" for name in cells.columns]
    if any(given) and hasattr(model, "feature_names_in_"):
        if lacking := [name for name in model.column_names() if name not in given]:
            raise ValueError(f"table has no column {lacking[0]!r}, which was fitted.")
        places = [given.index(name) for name in model.column_names()]
    elif len(given) < len(own):
        raise ValueError(f"table has {len(given)} columns, but {len(own)} were fitted.")
    else:
        places = list(range(len(own)))
        given[: len(own)] = [name or own[at] for at, name in enumerate(given[: len(own)])]
    names = unique_names(given)
    fitted = [names[at] for at in places]
    cells = cells.iloc[rows].set_axis(names, axis="columns")
    values = model.encode(as_fitted(model, cells[fitted]))
    if (wrong := rows[~is_held(model, rows, values)]).size:
        raise ValueError(
            f"Row {wrong.min()} of table is not the row that was fitted: pass the training table, "
            "in the same order."
        )
    return _as_text(cells), fitted, values


def _as_text(cells: pd.DataFrame) -> pd.DataFrame:
    """Lists, tuples and other objects are shown, and made safe to download, as their text."""
    cells, objects = cells.copy(deep=False), cells.select_dtypes(object, exclude="string")
    cells[objects.columns] = objects.map(str, na_action="ignore")
    index = cells.index.to_flat_index()
    return cells.set_axis(index.map(str) if index.dtype == object else index)


def _own_names(model: Estimator) -> list[str]:
    return unique_names(getattr(model, "feature_names_in_", [""] * model.n_features_in_))


def as_fitted(model: Estimator, columns: pd.DataFrame) -> pd.DataFrame:
    """The model's columns under the names that scikit-learn expects, which may be none."""
    names = getattr(model, "feature_names_in_", range(model.n_features_in_))
    return columns.set_axis(names, axis="columns")
