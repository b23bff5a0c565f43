import numpy as np
import pytest

from wmm.inference.runtime.compilation import compiled
from wmm.models import linalg


@pytest.mark.parametrize("shape", [(1, 1), (7, 3, 3), (4, 2, 9, 9), (1, 9, 9), (531, 531)])
def test_every_route_gives_the_inverse_and_the_determinant(shape):
    factor = np.random.default_rng(0).normal(size=shape)
    matrix = factor @ factor.mT + np.eye(shape[-1])
    root = compiled(linalg.inverse_root)(matrix)
    np.testing.assert_allclose(root, np.linalg.inv(np.linalg.cholesky(matrix)).mT, atol=1e-10)
    expected = np.linalg.slogdet(matrix)[1]
    np.testing.assert_allclose(compiled(linalg.log_determinant)(matrix), expected)
    if len(shape) == 2:
        inverse = compiled(linalg.times_transpose)(root)
        np.testing.assert_allclose(inverse, np.linalg.inv(matrix), atol=1e-10)


def test_an_indefinite_matrix_gives_nan_and_spoils_no_other():
    roots = compiled(linalg.inverse_root)(np.array([[[1.0, 2], [2, 1]], [[4.0, 0], [0, 4]]]))
    assert np.isnan(roots[0]).any()
    np.testing.assert_allclose(roots[1], np.eye(2) / 2)
