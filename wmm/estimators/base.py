"""What all estimators share: checking a table, fitting it, placing rows and saving."""

import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from wmm.display import of_model
from wmm.estimators import checks, missing_values
from wmm.estimators.frames import as_pandas, indexed_like
from wmm.estimators.missing_values import MissingValues
from wmm.estimators.preparation import Prepared, prepare
from wmm.estimators.training import Training, in_chunks
from wmm.estimators.weights import collapsed, read_weights, repeats
from wmm.inference.protocols import Locator
from wmm.inference.runtime.compilation import make_room
from wmm.inference.runtime.workers import Workers, interruptible, working
from wmm.io import saved
from wmm.io.cells import is_empty
from wmm.progress import progress_bar
from wmm.wording import MOST_LISTED

Seed = int | np.random.RandomState | None


class Estimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, ABC):
    """A model that gives each row of a table a latent point.

    A fit is two records: `training_`, which is alike for all models, and `fitted_`, which is one
    of `schema.MODELS`. Every other attribute is derived from them by `_adopt`.
    """

    in_order: ClassVar[bool] = False  # whether a row's answers depend on the rows before it
    _scales: ClassVar[tuple[bool | str, ...]] = (True, False)
    # The arguments of every estimator, and what they mean for one that does not take them.
    scale: bool = True
    missing_values: MissingValues = "auto"
    max_time: float | None = None
    random_state: Seed = 0
    verbose: bool = False

    @abstractmethod
    def _check_arguments(self) -> None:
        """Refuse the class's own arguments if they make no sense for any table."""

    @abstractmethod
    def _learn(
        self, prepared: Prepared, workers: Workers, rng: np.random.Generator
    ) -> tuple[Any, Training]:
        """Fit, settling for the best so far once ``workers.spent()`` nears one."""

    @property
    @abstractmethod
    def _model(self) -> Locator:
        """The part of `fitted_` that answers for new rows."""

    @abstractmethod
    def _warning(self) -> str | None:
        """What is wrong with the finished fit and what to try, unless nothing is."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """A few plain values that sum up the fit."""

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Fit the (rows, columns) table `X`, in which NaN is a missing cell; `y` is ignored.

        A `ConvergenceWarning` says if the fit was cut short. Ctrl-C keeps the best answer so far,
        and a second Ctrl-C gives up.
        """
        return self._fit(X)

    def _fit(self, X: ArrayLike, **extras: Any) -> Self:
        """Fit, handing `extras` to `_learn`. Any ``weights`` among them repeat the rows."""
        checks.check_choice("scale", self.scale, self._scales)
        checks.check_choice("verbose", self.verbose, (True, False))
        checks.check_positive("max_time", self.max_time, None)
        missing_values.check_missing_values(self.missing_values)
        self._check_arguments()
        before, rng = dict(vars(self)), generator(self.random_state)
        try:
            table, codes, notes = self._training_table(as_pandas(X))
            make_room()
            with self._working() as workers:
                if extras.get("weights") is None:
                    prepared = self._prepare(table, rng)
                else:
                    extras["weights"] = read_weights(extras["weights"], len(table))
                    rows = repeats(extras["weights"], table.shape[1])
                    prepared = collapsed(self._prepare(table[rows], rng), table, rows)
                units = prepared.scaling._replace(missing_codes=codes)
                prepared = prepared._replace(scaling=units, notes=notes + prepared.notes)
                self._adopt(*self._learn(prepared, workers, rng, **extras))
        except BaseException:
            # An earlier fit must not be left under the new table's column names.
            self.__dict__ = before
            raise
        if advice := self._warning():
            warnings.warn(advice, ConvergenceWarning, stacklevel=3)
        return self

    @contextmanager
    def _working(self) -> Iterator[Workers]:
        """Workers that show progress if `verbose`, and heed `max_time` and Ctrl-C."""
        with (
            progress_bar(self.verbose) as progress,
            working(self.max_time, progress) as workers,
            interruptible(workers.stop),
        ):
            yield workers

    def _prepare(self, table: np.ndarray, rng: np.random.Generator) -> Prepared:
        return prepare(table, self.column_names(), self.scale, rng)

    def _adopt(self, fitted: Any, training: Training) -> None:
        self.fitted_, self.training_ = fitted, training
        self.embedding_, self.notes_ = training.embedding, training.notes
        self.map_ = training.embedding @ training.plane
        self.latent_dim_ = self._n_features_out = training.embedding.shape[1]
        codes = training.scaling.missing_codes
        self.missing_values_: dict[str, list[float]] = {
            name: own[~np.isnan(own)].tolist()
            for name, own in zip(
                self.column_names(), () if codes is None else codes.T, strict=False
            )
            if not np.isnan(own).all()
        }

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Each row's latent point: (rows, latent)."""
        table = self._validated(X)
        with working() as workers:
            return in_chunks(self._model.locate, self.training_.scaling, table, workers)

    def annotate(self, X: ArrayLike | None = None) -> pd.DataFrame:
        """``map_1`` and ``map_2`` for the rows of `X`, or else for the training rows."""
        check_is_fitted(self)
        points = self.map_ if X is None else np.asarray(self.transform(X)) @ self.training_.plane
        return indexed_like(pd.DataFrame(points, columns=["map_1", "map_2"]), X)

    def column_names(self) -> list[str]:
        """The names of the table's columns, or their positions if it had none."""
        check_is_fitted(self, "n_features_in_")
        return list(map(str, getattr(self, "feature_names_in_", range(self.n_features_in_))))

    def encode(self, X: ArrayLike) -> np.ndarray:
        """Rows as the model reads them: codes for categories, and NaN for every missing cell."""
        return self._validated(X)

    def training_rows(self, rows: ArrayLike | None = None) -> np.ndarray:
        """The training rows at the positions `rows`, or all, as `encode` gives them.

        A model keeps a sample of a large table, and no gross outlier. The other rows are all NaN.
        """
        check_is_fitted(self)
        rows = np.arange(len(self.map_))[slice(None) if rows is None else np.asarray(rows)]
        places = pd.Index(self.training_.shown_rows).get_indexer(rows)
        return np.where(places[:, None] < 0, np.nan, self.training_.shown_table[places])

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model to a netCDF file, which holds training rows, for `wmm.load`."""
        from wmm.estimators import schema  # which imports the estimators

        check_is_fitted(self)
        model, values = schema.flatten(self.fitted_, self.training_)
        header = {
            "estimator": type(self).__name__,
            "model": model,
            "arguments": self._saved_arguments(),
            "columns": list(getattr(self, "feature_names_in_", [])),
        }
        saved.write(path, header, values, overwrite)

    def _saved_arguments(self) -> dict[str, Any]:
        """The arguments as JSON can hold them, which `_from_saved` undoes."""
        arguments = self.get_params()
        if isinstance(self.random_state, np.random.RandomState):
            arguments["random_state"] = None
        if not isinstance(self.missing_values, str):
            arguments["missing_values"] = list(self.missing_values)
        return arguments

    @classmethod
    def _from_saved(cls, arguments: dict[str, Any]) -> Self:
        codes = arguments["missing_values"]
        return cls(**arguments | {"missing_values": codes if codes == "auto" else tuple(codes)})

    def _training_table(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray | None, list[str]]:
        """The table to fit, the codes that were taken as missing in it, and notes on those."""
        table = self._as_numbers(X, reset=True)
        checks.check_size(*table.shape)
        codes = missing_values.find_codes(table, self.missing_values, self._numeric_columns(X))
        notes = missing_values.notes_on(table, codes, self.column_names())
        return missing_values.without_codes(table, codes), codes, notes

    def _numeric_columns(self, X: ArrayLike) -> np.ndarray:
        """Which columns of the training table hold numbers of the user's, and so may hold codes."""
        if isinstance(X, pd.DataFrame):
            return np.array([dtype.kind != "b" for dtype in X.dtypes])
        return np.ones(self.n_features_in_, bool)

    def _validated(self, X: ArrayLike) -> np.ndarray:
        """New rows as numbers, with NaN for every missing cell."""
        X = as_pandas(X)
        self._check_columns(X)
        table = self._as_numbers(X, reset=False)
        return missing_values.without_codes(table, self.training_.scaling.missing_codes)

    def _as_numbers(self, X: ArrayLike, reset: bool) -> np.ndarray:
        if isinstance(X, pd.DataFrame):
            X = without_words(X)
        table = validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite=False)
        if np.isinf(table).any():
            row, column = np.argwhere(np.isinf(table))[0]
            raise ValueError(f"Row {row} of column {self.column_names()[column]} is inf.")
        return table

    def _check_columns(self, X: ArrayLike) -> None:
        """Refuse other columns than the fitted ones, as scikit-learn does, before any cell."""
        check_is_fitted(self)
        names = list(getattr(self, "feature_names_in_", []))
        if not names or (given := list(getattr(X, "columns", names))) == names:
            return
        try:
            validate_data(self, X, reset=False, skip_check_array=True)
        except ValueError as error:
            if not set(names) <= set(given) or len(set(given)) < len(given):
                raise
            chosen = names if len(names) <= MOST_LISTED else "model.feature_names_in_"
            raise ValueError(f"{error}Pass X[{chosen}] instead of X.") from None

    @property
    def _repr_html_(self) -> Callable[[], str]:
        """What a notebook shows: a fit's summary, or scikit-learn's diagram before there is one."""
        # This is no attribute if scikit-learn is set to display text.
        diagram = super()._repr_html_
        if not self.__sklearn_is_fitted__():
            return diagram
        return partial(of_model, self)

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        rich = {"text/html": self._repr_html_()} if hasattr(self, "_repr_html_") else {}
        return {"text/plain": repr(self)} | rich

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "fitted_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def load(path: str | os.PathLike[str]) -> Any:
    """The estimator that ``save`` wrote. No code in the file is run."""
    from wmm.estimators import schema  # which imports the estimators

    header, values = saved.read(path)
    name = header["estimator"]
    kind = getattr(import_module("wmm"), name, None)
    if not (isinstance(kind, type) and issubclass(kind, Estimator)):
        raise ValueError(f"{path} holds a {name!r}, which this wmm does not know: upgrade wmm.")
    if header["model"] not in schema.MODELS:
        raise ValueError(f"{path} holds a kind of {name} that this wmm does not know: upgrade wmm.")
    try:
        fitted, training = schema.rebuild(header["model"], values)
    except KeyError as error:
        raise ValueError(f"{path} is a damaged wmm model: {error} is missing.") from error
    model = kind._from_saved(header["arguments"])
    model.n_features_in_ = training.shown_table.shape[1]
    if columns := header["columns"]:
        model.feature_names_in_ = np.array(columns, dtype=object)
        model.n_features_in_ = len(columns)
    model._adopt(fitted, training)
    return model


def without_words(frame: pd.DataFrame) -> pd.DataFrame:
    """`frame` with its text read as numbers, so that a stray word is refused by row and column."""
    numbers = frame.copy(deep=False)
    for at, (name, cells) in enumerate(frame.items()):
        if cells.dtype.kind in "mM":
            raise ValueError(f"Column {name} holds dates or times: leave it out.")
        if cells.dtype.kind == "O":
            values = pd.to_numeric(cells.astype(object), errors="coerce")
            for row in np.flatnonzero(values.isna() & cells.notna()):
                if not is_empty(word := str(cells.iloc[row])):
                    raise ValueError(
                        f"Row {row} of column {name} is {word[:40]!r}, which is not a number: "
                        "correct the cell, or leave the column out."
                    )
            numbers.isetitem(at, values.astype(float))
    return numbers


def generator(random_state: Seed) -> np.random.Generator:
    """A generator that, without a seed, leaves NumPy's global state alone."""
    if random_state is None:
        return np.random.default_rng()
    return np.random.default_rng(check_random_state(random_state).randint(2**31, size=4))
