"""A table with two answers of equal evidence must not get a good verdict."""

import numpy as np

from tests.fits import quietly


def test_two_equally_good_answers_fail_the_verdict():
    # Four blobs on a square, exactly symmetric, and room for two clusters: rows or columns.
    blob = np.random.default_rng(0).normal(size=(16, 2))
    corner = np.vstack([blob, blob[:, ::-1]]) + 8
    table = np.vstack([corner * signs for signs in ([1, 1], [1, -1], [-1, 1], [-1, -1])])
    model = quietly(table, warp="none", max_clusters=2)
    assert not model.diagnostics_.ok
    assert "compare a few seeds" in model.diagnostics_.verdict
