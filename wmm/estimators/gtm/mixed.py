"""Tables of mixed columns, in and out: words become codes, and every cell must suit its noise."""

from collections.abc import Callable, Mapping
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import mode
from sklearn.utils.validation import check_is_fitted

from wmm.estimators import checks
from wmm.estimators.density import Density, Imputation
from wmm.estimators.frames import indexed_like
from wmm.estimators.gtm import coding
from wmm.estimators.training import Training
from wmm.io.cells import to_number
from wmm.models.gtm.discrete import is_flag


class MixedDensity(Density):
    """A density whose columns may be measurements, flags, categories or counts."""

    noise: coding.Noise = "auto"
    _typed: coding.Coding | None  # as far as the types of the training table tell
    _coding: coding.Coding

    def _training_table(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray | None, list[str]]:
        self._typed = self._read_types(X)
        table, codes, notes = super()._training_table(X)
        self._coding = coding.settle(table, self.column_names(), self.noise, self._typed)
        coding.check_cells(table, self.column_names(), self._coding)
        return table, codes, notes

    def _read_types(self, X: ArrayLike) -> coding.Coding | None:
        return coding.read_types(X, self.noise)

    def _coding_of(self, fitted: Any) -> coding.Coding:
        return fitted.core.coding

    def _numeric_columns(self, X: ArrayLike) -> np.ndarray:
        numeric = super()._numeric_columns(X)
        return numeric & [not words for words in self._typed.labels] if self._typed else numeric

    def _validated(self, X: ArrayLike) -> np.ndarray:
        table = super()._validated(X)
        coding.check_cells(table, self.column_names(), self._coding)
        return table

    def _as_numbers(self, X: ArrayLike, reset: bool) -> np.ndarray:
        known = self._typed if reset else self._coding
        return super()._as_numbers(coding.as_numbers(X, known), reset)

    def _adopt(self, fitted: Any, training: Training) -> None:
        super()._adopt(fitted, training)
        self._coding, names = self._coding_of(fitted), self.column_names()
        self.noise_ = dict(zip(names, self._coding.kinds, strict=True))
        labelled = zip(names, self._coding.labels, strict=True)
        self.categories_ = {name: labels for name, labels in labelled if labels}

    def decode(self, rows: ArrayLike) -> pd.DataFrame:
        """Rows from `sample`, `impute` or `inverse_transform`, with words for their codes."""
        check_is_fitted(self)
        frame = pd.DataFrame(np.asarray(rows, float), columns=self.column_names())
        for name, labels in self.categories_.items():
            frame[name] = pd.Categorical.from_codes(
                frame[name].round().fillna(-1).astype(int), labels
            )
        return indexed_like(frame, rows)

    def _partial_row(self, given: Mapping[str | int, Any]) -> np.ndarray:
        names, coded = self.column_names(), dict(given)
        for column, value in given.items():
            labels = self._coding.labels[checks.position("given", column, names)]
            # As in a table, a number is a name and no code where the names are numbers.
            if isinstance(value, Real) and any(to_number(w, ".") is not None for w in labels or ()):
                value = f"{float(value):.15g}"
            if labels and isinstance(value, str):
                if value not in labels:
                    raise ValueError(f"given has {value!r}, which is no category of {column!r}.")
                coded[column] = labels.index(value)
        row = super()._partial_row(coded)
        coding.check_cells(row, names, self._coding)
        return row

    def _summary(self, coverage: float) -> Callable[[np.ndarray], Imputation]:
        return partial(_summed_up, self._nominal(), coverage)

    def _nominal(self) -> list[bool]:
        """Which columns are imputed by their likeliest level."""
        return [levels is not None and not is_flag(levels) for levels in self._coding.levels]

    def _saved_arguments(self) -> dict[str, Any]:
        arguments, names = super()._saved_arguments(), self.column_names()
        if isinstance(self.noise, Mapping):
            # JSON's keys are text, so a position would come back as a name.
            arguments["noise"] = {
                names[checks.position("noise", column, names)]: kind
                for column, kind in self.noise.items()
            }
        return arguments


def _summed_up(nominal: list[bool], coverage: float, drawn: np.ndarray) -> Imputation:
    """`Imputation.of`, but with the mode and no interval for a category."""
    found = Imputation.of(drawn, coverage)
    if any(nominal):
        found.values[:, nominal] = mode(drawn[:, :, nominal], axis=1).mode
        found.lower[:, nominal] = found.upper[:, nominal] = np.nan
    return found
