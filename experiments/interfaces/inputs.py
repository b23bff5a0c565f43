"""The generated tables and the models that are fitted to them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import wmm
from experiments.speed.fits import generated
from wmm.estimators.base import Estimator

LABELLED_ROWS = 4  # without which a mixture has no `predict_class`
BRIEF_MIXTURE = {"warp": "gp", "latent_dim": 1, "n_warmup": 20, "n_draws": 20}
LIMITS = {"max_iter": 20, "max_depth": 1}  # of a brief map
GAPS = 0.05  # the share of cells that are to be imputed


class Size(NamedTuple):
    """One of the inputs."""

    rows: int
    columns: int
    new_rows: int
    folder: Path  # for its files, which outlast a run so that the next can resume
    is_brief: bool  # whether its fits are cut short

    def __str__(self) -> str:
        return f"{self.rows:,} × {self.columns}"

    def saved(self, estimator: str) -> Path:
        """Where the fit is kept that an estimator's methods and the commands share."""
        return self.folder / f"{estimator}.nc"


class Tables(NamedTuple):
    """Four curves that wind through all the columns."""

    training: pd.DataFrame
    labels: np.ndarray
    new: pd.DataFrame
    gappy: pd.DataFrame  # the new rows, with some cells missing


def tables_of(size: Size) -> Tables:
    """The same tables each time."""
    drawn = generated(size.rows + size.new_rows, size.columns)
    table = pd.DataFrame(drawn.table.round(5)).add_prefix("x")
    new = table[size.rows :]
    gappy = new.mask(np.random.default_rng(0).random(new.shape) < GAPS)
    return Tables(table[: size.rows], drawn.labels[: size.rows], new, gappy)


def fit(estimator: str, size: Size, tables: Tables) -> Estimator:
    """A fit with the defaults, or else a brief one."""
    model = getattr(wmm, estimator)(random_state=0)
    is_mixture = isinstance(model, wmm.WarpedMixture)
    if size.is_brief:
        limits = {name: LIMITS[name] for name in LIMITS.keys() & model.get_params()}
        model.set_params(**BRIEF_MIXTURE if is_mixture else limits)
    known = np.where(np.arange(size.rows) < LABELLED_ROWS, tables.labels, -1)
    return model.fit(tables.training, **{"known_labels": known} if is_mixture else {})
