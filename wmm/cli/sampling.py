"""``wmm sample`` and ``wmm prior``: new rows from a fitted model, or from the prior."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from wmm import plot
from wmm.cli import figures
from wmm.cli.inputs import pairs
from wmm.cli.predicting import in_words, load_density
from wmm.cli.streams import file_or_stdout, open_text, say
from wmm.io.atomic import atomic_directory
from wmm.io.outputs import append_results, write_csv
from wmm.io.tables import Table
from wmm.prior import sample_prior
from wmm.summary import counted


def sample_model(
    path: Path, rows: int, given: Sequence[str], seed: int, out: Path | None, overwrite: bool
) -> None:
    """Write rows from the model at `path`, with their clusters."""
    model = load_density(path)
    with file_or_stdout(out, overwrite) as handle:
        values, labels = model.sample(rows, given=pairs("--given", given), random_state=seed)
        drawn = _numbered(values, "column")
        drawn.columns = getattr(model, "feature_names_in_", drawn.columns)
        drawn = in_words(model, drawn)
        table = Table(drawn, decimal=".", has_header=True, understood="")
        if hasattr(model, "labels_"):
            drawn = append_results(table, pd.DataFrame({"cluster": labels}))
        write_csv(drawn, handle)


def sample_from_prior(
    rows: int,
    columns: int,
    latent_dim: int,
    max_clusters: int | None,
    seed: int,
    out: Path,
    overwrite: bool,
) -> None:
    """Write one draw of the prior, and its picture."""
    with atomic_directory(out, overwrite) as draft:
        draw = sample_prior(
            rows, columns, latent_dim=latent_dim, max_clusters=max_clusters, random_state=seed
        )
        # Apart, so that `wmm fit` on the table does not take latent points for measurements.
        for name, word, values in (
            ("table", "column", draw.table),
            ("latent", "latent", draw.latent),
        ):
            with open_text(draft / f"{name}.csv") as handle:
                write_csv(_numbered(values, word).assign(label=draw.labels), handle)
        figures.save(partial(plot.prior, draw), 2, draft / "prior.png")
    say(
        f"Drew {counted(rows, 'row')} in {counted(int(draw.labels.max()) + 1, 'cluster')}.",
        f"Written to {out}: table.csv, latent.csv, prior.png",
    )


def _numbered(values: np.ndarray, word: str) -> pd.DataFrame:
    return pd.DataFrame(values, columns=[f"{word}_{at + 1}" for at in range(values.shape[1])])
