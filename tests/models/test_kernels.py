"""Every correlation function, against scikit-learn's and finite differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.support import CORRELATIONS
from wmm.inference.runtime.compilation import compiled
from wmm.models.kernels import Kernel

pytestmark = pytest.mark.parametrize(
    ("correlation", "reference"), CORRELATIONS.values(), ids=CORRELATIONS
)


def test_the_kernel_is_scikit_learns(correlation, reference):
    left, right = np.split(np.random.default_rng(0).normal(size=(9, 3)), [4])
    found = compiled(Kernel.gram)(Kernel(1.3, 0.4, 0.7, correlation), left, right)
    assert_allclose(found, 1.3 * reference(left, right) + 0.4 * left @ right.T + 0.7)


def test_the_steepness_is_the_slope_over_the_distance_and_stays_in_numpy(correlation, reference):
    distances, step = np.array([[0.05], [0.7], [3.0]]), 1e-6
    up, down = (reference(distances + change, [[0.0]]) for change in (step, -step))
    found = correlation.steepness(distances**2)
    assert_allclose(found, (down - up) / (2 * step * distances), rtol=1e-6)
    assert type(found) is type(correlation.value(distances**2)) is np.ndarray
