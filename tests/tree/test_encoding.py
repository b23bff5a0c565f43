"""Rows of numbers and categories as points."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from wmm.inference.tree import encoding
from wmm.inference.tree.encoding import Columns, encode, principal_axes


def encoded(table, n_levels):
    rounding = np.zeros(len(n_levels))
    return encode(table, Columns(np.array(n_levels)), rounding, np.random.default_rng(0))


def test_flags_and_rows_undo_each_other_and_a_missing_cell_has_no_flag():
    columns, rows = Columns(np.array([2, 0, 3])), np.array([[1, 0.5, 2], [0, -1, 0]])
    assert_array_equal(columns.flags(rows), [[0, 1, 0, 0, 1], [1, 0, 1, 0, 0]])
    assert_array_equal(columns.rows(columns.numbers(rows), columns.flags(rows)), rows)
    assert_array_equal(columns.flags(np.array([[np.nan, 0, 1]])), [[0, 0, 0, 1, 0]])


def test_a_point_gives_back_its_row():
    rng = np.random.default_rng(0)
    table = np.column_stack([rng.integers(3, size=50), rng.normal(size=(50, 2))])
    found, _ = encoded(table, [3, 0, 0])
    assert_allclose(found.rows(found.points(table)), table)


@pytest.mark.parametrize("width", [10, 40], ids=["exact", "randomised"])
def test_principal_axes_are_the_singular_vectors(width):
    rows = np.random.default_rng(0).normal(size=(200, width)) * 0.6 ** np.arange(width)
    expected = np.linalg.svd(rows, full_matrices=False)[2][:3]
    assert_allclose(np.abs(expected @ principal_axes(rows, 3)), np.eye(3), atol=1e-6)


@pytest.mark.parametrize("regressions", [32, 2], ids=["one by one", "in batches"])
def test_a_category_weighs_as_much_as_the_other_columns_explain(regressions, monkeypatch):
    monkeypatch.setattr(encoding, "MAX_REGRESSIONS", regressions)
    rng = np.random.default_rng(0)
    telling, idle, other = rng.integers(2, size=(3, 4000))
    # The flag and the noise each give half of the number's variance.
    number = 2 * telling - 1 + rng.normal(size=4000)
    found, _ = encoded(np.column_stack([number, telling, other, idle]), [0, 2, 2, 2])
    least = np.sqrt(2 * encoding.MIN_SHARED)
    assert_allclose(np.diag(found.axes), [1, 1, 1, *[least] * 4], atol=0.03)


@pytest.mark.parametrize("cell", [0, np.nan], ids=["one level", "no level"])
def test_a_category_need_not_vary_in_the_sample(cell):
    table = np.column_stack([np.random.default_rng(0).normal(size=30), np.full(30, cell)])
    found, points = encoded(table, [0, 2])
    assert np.isfinite(found.axes).all() and np.isfinite(points).all()


def test_an_exact_total_adds_no_axis():
    parts = np.random.default_rng(0).normal(size=(50, 2))
    assert encoded(np.column_stack([parts, parts.sum(1)]), [0] * 3)[1].shape == (50, 2)
