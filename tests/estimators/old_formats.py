"""The models that earlier releases saved, and the questions that are put to them.

Beside each ``NAME.nc`` in ``format_1/`` and ``format_2/``, ``NAME.json`` holds what the last
release to write format 2 answered. Never write these files again: a change that breaks them needs
a migration.
"""

from pathlib import Path

import numpy as np
import pandas as pd

MODELS = sorted(Path(__file__).parent.glob("format_*/*.nc"))


def new_rows(model):
    """Four rows near training rows, of which the second and third have a missing cell."""
    table = model.training_.shown_table
    rows = table[~np.isnan(table).any(1)][:4].copy()
    rows[:, 0] += 0.03
    rows[1, 0] = rows[2, -1] = np.nan
    if hasattr(model, "decode"):
        return model.decode(rows)
    return pd.DataFrame(rows, columns=model.column_names())


def answers(model, rows):
    """Labels, densities, maps and imputations, of the training rows and of `rows`, as lists."""
    found = {f"training {name}": cells for name, cells in model.annotate().items()}
    found |= {f"new {name}": cells for name, cells in model.annotate(rows).items()}
    found["embedding"] = model.embedding_
    if hasattr(model, "impute"):
        found |= {f"imputed {name}": part for name, part in model.impute(rows)._asdict().items()}
    return {name: np.asarray(values).tolist() for name, values in found.items()}
