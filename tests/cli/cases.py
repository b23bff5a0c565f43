"""A small table with columns that must not be shared, and cheap models to fit to it."""

import numpy as np
import pandas as pd

PPCA = ["--model", "ppca", "--quiet"]
TREE = ["--model", "hierarchical-gtm", "--quiet"]
TREE += ["--set=grid_size=6", "--set=max_iter=5", "--set=max_depth=0"]
HALVES = ["--at=-0.5,0", "--at=0.5,0"]


def patients(rows=120):
    """Each word column's cells start with a word that is nowhere else."""
    rng, numbers = np.random.default_rng(0), np.arange(rows)
    values = rng.normal(size=(rows, 2)) + np.outer(numbers % 4, [9, 4])
    return pd.DataFrame(values.round(3), columns=["x", "y"]).assign(
        id=[f"BADGE{at}" for at in numbers],
        surname=[f"SURNAME{at}" for at in numbers],
        ward=[f"WARD{at % 4}" for at in numbers],
    )
