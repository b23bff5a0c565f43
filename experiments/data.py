"""The benchmark tables: the authors' files from a folder, or stand-ins that anyone can get.

A folder holds ``NAME.csv``, whose last column is ``label``, and may hold ``folds/NAME.txt``.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.datasets import fetch_openml, load_digits, load_iris, load_wine
from sklearn.preprocessing import minmax_scale

from wmm import datasets

CURVED = ("two_curve", "two_circle", "three_semi", "pinwheel")
PAPER = (*CURVED, "iris", "glass", "wine", "vowel")
FOLDS = 10
STAND_IN = "†"


class Dataset(NamedTuple):
    """A table with its true classes."""

    name: str
    table: np.ndarray  # (rows, columns)
    labels: np.ndarray  # (rows,), −1 for noise, which is fitted but not scored
    folds: np.ndarray  # (rows,), from 0 to 9
    is_authors_file: bool

    @property
    def title(self) -> str:
        """The name under which results are kept, so that a stand-in's never pass for the file's."""
        return self.name if self.is_authors_file else self.name + STAND_IN

    def sample(self, rows: int) -> "Dataset":
        """At most this many of the rows, chosen at random."""
        kept = np.random.default_rng(0).permutation(len(self.table))[:rows]
        return Dataset(self.name, self.table[kept], self.labels[kept], _folds(len(kept)), False)


def load(name: str, folder: Path | None) -> Dataset:
    """The table called `name`, such as "pinwheel", "shapes/sipu_flame" or "digits".

    Without a folder, the curved sets come from `wmm.datasets`, iris and wine from scikit-learn, and
    glass and vowel from OpenML. The digits always come from scikit-learn.
    """
    if folder is None or name == "digits":
        table, classes = _stand_in(name)
        labels = np.unique(classes, return_inverse=True)[1]
        return Dataset(name, np.asarray(table, float), labels, _folds(len(labels)), False)
    cells = pd.read_csv(folder / f"{name}.csv")
    labels = cells.pop("label").to_numpy(int)
    if name.startswith("shapes/"):
        labels = np.where(labels == 0, -1, labels)
    listed = folder / "folds" / f"{name}.txt"
    folds = np.loadtxt(listed, dtype=int) if listed.exists() else _folds(len(labels))
    return Dataset(name, cells.to_numpy(float), labels, folds, True)


def _stand_in(name: str) -> tuple[np.ndarray, np.ndarray]:
    match name:
        case "two_curve":
            return datasets.spirals(100)
        case "two_circle":
            return datasets.circles(100)
        case "three_semi":
            return datasets.semicircles(300)
        case "pinwheel":
            return datasets.pinwheel(250)
        case "iris":
            return load_iris(return_X_y=True)
        case "digits":
            return load_digits(return_X_y=True)
        case "wine":
            table, classes = load_wine(return_X_y=True)
        case "glass":
            table, classes = _download(41)
        case "vowel":
            # The paper uses the first eight speakers, who are the set's own training part.
            table, classes = (part[:528] for part in _download(307))
        case _:
            raise ValueError(f"{name} has no stand-in: name the benchmark folder with --data.")
    # The published densities of these three are for columns that run from −1 to 1.
    return minmax_scale(table, (-1, 1)), classes


def _download(number: int) -> tuple[np.ndarray, np.ndarray]:
    cells, classes = fetch_openml(data_id=number, as_frame=True, return_X_y=True)
    return cells.select_dtypes("number").to_numpy(), classes.to_numpy(str)


def _folds(rows: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(rows) % FOLDS
