"""The values from which missing cells start."""

import numpy as np
import pytest
from sklearn.impute import KNNImputer

from wmm.inference.mcmc import missing


def sheet(rows, rng):
    """A bent sheet in six columns, and the same with a fifth of its cells removed."""
    table = np.sin(rng.normal(size=(rows, 2)) @ rng.normal(0, 0.7, (2, 6)) + np.arange(6))
    return table, np.where(rng.random(table.shape) < 0.2, np.nan, table)


@pytest.mark.parametrize("rows", [300, missing.DONORS + 200])
def test_gaps_are_guessed_nearer_a_bent_sheet_than_its_neighbours_mean(rows):
    table, holed = sheet(rows, np.random.default_rng(0))
    filled, seen = missing.first_guess(holed), ~np.isnan(holed)
    assert (filled == table)[seen].all()
    ours, means = (
        np.abs(guess - table)[-200:].mean() for guess in (filled, KNNImputer().fit_transform(holed))
    )
    assert ours < 0.6 * means


def test_gaps_among_identical_or_empty_rows_get_finite_guesses():
    holed = np.tile([1.0, 2.0, 3.0], (6, 1))
    holed[0], holed[1, 2] = np.nan, np.nan
    assert missing.first_guess(holed) == pytest.approx(np.tile([1, 2, 3], (6, 1)))


def test_a_remote_rows_gap_is_guessed_within_its_columns_range():
    table = np.random.default_rng(0).normal(size=(500, 2))
    table[:16, 0], table[0] = 4 + 0.01 * table[:16, 1], [6, np.nan]
    assert missing.first_guess(table)[0, 1] <= np.nanmax(table[:, 1])
