"""Between the user's known labels and the classes of a fit's clusters."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from wmm.estimators.preparation import SAMPLE, Prepared
from wmm.inference.modes.search import SEARCH_ROWS

MOST_CLASSES = 64
MOST_LEADING = SEARCH_ROWS - SAMPLE  # labelled rows that are brought to the search


class Known(NamedTuple):
    """Labels as numbers."""

    names: list[Any]  # of the classes, sorted
    codes: np.ndarray  # (rows,): each row's index in `names`, or −1
    of_clusters: np.ndarray  # (clusters,): the same for each cluster; empty before the fit
    is_fitted: np.ndarray | None = None  # (rows,): an empty or wild row's label names no cluster

    def new_name(self) -> Any:
        """What to call rows of no known class: −1 among numbers, and otherwise "new"."""
        if all(type(name) in (int, float) for name in self.names):
            return -1 if -1 not in self.names else min(self.names) - 1
        name = "new"
        while name in self.names:
            name += "_"
        return name

    def named(self, codes: np.ndarray) -> np.ndarray:
        """The names of `codes`, among which −1 is the new class."""
        return pd.Series([*self.names, self.new_name()]).to_numpy()[codes]

    def with_clusters(self, labels: np.ndarray, count: int) -> "Known":
        """Give each of `count` clusters the commonest class among its labelled rows, if any."""
        votes, is_known = np.zeros((len(self.names), count)), self.codes >= 0
        is_known &= np.asarray(self.is_fitted)
        np.add.at(votes, (self.codes[is_known], labels[is_known]), 1)
        return self._replace(of_clusters=np.where(votes.any(0), votes.argmax(0), -1))

    def classify(self, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From (rows, clusters) probabilities, each row's likeliest code and its probability."""
        codes, owners = np.unique(self.of_clusters, return_inverse=True)
        shares = probabilities @ np.eye(len(codes))[owners]
        return codes[shares.argmax(1)], shares.max(1)


def read(labels: ArrayLike) -> Known:
    """None, NaN and "" are unknown. Where there is none of those, −1 is, as in scikit-learn."""
    if np.ndim(labels) != 1:
        raise ValueError(f"known_labels must have one label a row, not shape {np.shape(labels)}.")
    cells = pd.Series(labels, dtype=object)
    unknown = cells.isna() | cells.isin([""])
    unknown = unknown if unknown.any() else cells.isin([-1, "-1"])
    codes, names = pd.factorize(cells.mask(unknown), sort=True)
    if not 1 <= len(names) <= MOST_CLASSES:
        raise ValueError(f"known_labels must name 1 to {MOST_CLASSES} classes, not {len(names)}.")
    names = [name.item() if isinstance(name, np.generic) else name for name in names]
    if not all(isinstance(name, str | int | float) for name in names):
        raise ValueError("known_labels must be text or numbers.")
    return Known(names, codes, np.zeros(0, int))


def attach(known: Known, prepared: Prepared) -> tuple[Prepared, np.ndarray]:
    """The table with some labelled rows of each class among its first, and its rows' classes."""
    if len(known.codes) != len(prepared.original):
        raise ValueError(
            f"known_labels has {len(known.codes)} labels for {len(prepared.original)} rows."
        )

    def classes_of(prepared: Prepared) -> np.ndarray:
        classes, fitted = np.full(len(prepared.table), -1), prepared.places >= 0
        np.maximum.at(classes, prepared.places[fitted], known.codes[fitted])
        return classes

    classes = classes_of(prepared)
    labelled = np.flatnonzero(classes >= 0)
    if not len(labelled):
        raise ValueError("Every labelled row is empty, or far from all others: label more rows.")
    turns = pd.Series(classes[labelled]).groupby(classes[labelled]).cumcount().to_numpy()
    leading = labelled[np.argsort(turns, kind="stable")[:MOST_LEADING]]
    # They displace rows that were left to chance, and not those of remote groups.
    remote = np.setdiff1d(np.arange(SAMPLE, min(SEARCH_ROWS, len(classes))), leading)
    prepared = prepared.led_by(np.append(leading, remote))
    return prepared, classes_of(prepared)
