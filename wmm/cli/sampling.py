"""``wmm sample``: new rows from a fitted model."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from wmm.cli.inputs import pairs
from wmm.cli.predicting import in_words, load_density
from wmm.cli.streams import file_or_stdout, identify
from wmm.estimators.clustering import Clustering
from wmm.io.outputs import append_results, write_csv
from wmm.io.tables import Table


def sample_model(
    path: Path, rows: int, given: Sequence[str], seed: int, out: Path | None, overwrite: bool
) -> None:
    """Write rows from the model at `path`, with their clusters."""
    model = load_density(path)
    with file_or_stdout(out, overwrite, identify(path)) as handle:
        values, labels = model.sample(rows, given=pairs("--given", given), random_state=seed)
        drawn = numbered(values, "column")
        drawn.columns = getattr(model, "feature_names_in_", drawn.columns)
        drawn = in_words(model, drawn)
        table = Table(drawn, decimal=".", has_header=True, understood="")
        if isinstance(model, Clustering):
            drawn = append_results(table, pd.DataFrame({"cluster": labels}))
        write_csv(drawn, handle)


def numbered(values: np.ndarray, word: str) -> pd.DataFrame:
    """The values in columns called ``WORD_1``, ``WORD_2`` and so on."""
    return pd.DataFrame(values, columns=[f"{word}_{at + 1}" for at in range(values.shape[1])])
