import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.support import CORRELATIONS, dense_correlations
from wmm.inference.modes import inducing
from wmm.models.kernels.rbf import RBF

POINTS = np.random.default_rng(0).normal(0, 2.5, (150, 2))


def missed(basis, points):
    return 1 - ((dense_correlations(points, basis.inducing) @ basis.whitener) ** 2).sum(1)


@pytest.mark.parametrize(("correlation", "reference"), CORRELATIONS.values(), ids=CORRELATIONS)
def test_the_whitener_is_a_root_of_the_inverse_kernel(correlation, reference):
    (points, whitener), _ = inducing.place(POINTS, 20, correlation, np.random.default_rng(0))
    assert_allclose(whitener.T @ reference(points) @ whitener, np.eye(20), atol=1e-6)


def test_the_history_is_what_each_smaller_basis_misses():
    (centres, *_), history = inducing.place(POINTS, 30, RBF(), np.random.default_rng(0))
    for size in range(1, 31):
        cross = dense_correlations(centres[:size], POINTS)
        explained = cross * np.linalg.solve(
            dense_correlations(centres[:size], centres[:size]), cross
        )
        assert history[size - 1] == pytest.approx(1 - explained.sum(0).mean(), abs=1e-6)


def test_greedy_centres_leave_no_row_as_bare_as_random_ones_do():
    basis, _ = inducing.place(POINTS, 64, RBF(), np.random.default_rng(0))
    cross = dense_correlations(POINTS[:64], POINTS)
    explained = cross * np.linalg.solve(dense_correlations(POINTS[:64], POINTS[:64]), cross)
    assert missed(basis, POINTS).max() < 0.5 * (1 - explained.sum(0)).max()


@pytest.mark.parametrize("points", [POINTS[:5], np.zeros((40, 1)), 1e-3 * POINTS])
def test_more_centres_than_the_points_need_still_give_a_sound_basis(points):
    basis, _ = inducing.place(points, 64, RBF(), np.random.default_rng(0))
    assert_allclose(missed(basis, points), 0, atol=1e-6)


def test_the_size_grows_with_the_layout_and_as_the_noise_falls():
    def size(scale, rbf_over_noise):
        return inducing.needed_size(scale * POINTS, rbf_over_noise, RBF(), np.random.default_rng(0))

    assert size(0.1, 100) == min(inducing.SIZES) < size(1, 100)
    assert size(1, 0.1) < size(1, 100)


def test_many_rows_get_only_the_size_that_they_can_afford():
    points = np.random.default_rng(0).normal(0, 10, (900, 2))
    size = inducing.needed_size(points, 1e6, RBF(), np.random.default_rng(0))
    assert size == max(s for s in inducing.SIZES if len(points) * s**2 <= inducing.MAX_WORK)
