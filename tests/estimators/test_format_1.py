"""Models that were saved in format 1 must open, and give the answers that they gave then.

Each was fitted to ``wmm.datasets.circles(40)`` with a tenth of the cells removed. Beside it are its
answers for `ROWS`. Never write these files again: a change that breaks them needs a migration.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import wmm
from wmm.cli.catalogue import MODELS

pytestmark = pytest.mark.xdist_group("saved")

FOLDER = Path(__file__).parent / "format_1"
ROWS = pd.DataFrame({"x": [0.9, -0.2, np.nan, 5.0], "y": [0.3, -1.1, 0.4, 5.0]})


@pytest.mark.parametrize("name", sorted({estimator for estimator, _ in MODELS.values()}))
def test_a_saved_model_gives_its_old_answers(name):
    model = wmm.load(FOLDER / f"{name}.nc")
    assert type(model).__name__ == name and len(model.annotate()) == 40 and model.describe()
    expected = pd.read_csv(FOLDER / f"{name}.csv")
    pd.testing.assert_frame_equal(model.annotate(ROWS), expected, check_dtype=False, atol=1e-6)
