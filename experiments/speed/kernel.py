"""The exact log likelihood and its gradient, against the LAPACK calls that it cannot avoid."""

import timeit
from collections.abc import Callable

import jax
import numpy as np
from scipy.linalg import lapack

from experiments.runner import Row
from wmm.inference.runtime.compilation import compiled
from wmm.models.kernels import Kernel
from wmm.models.warps.exact import ExactGP
from wmm.models.warps.regression import Regression


def measure(rows: int) -> Row:
    """The best of several timings of each. Run it on one core, as a chain has."""
    rng = np.random.default_rng(0)
    kernel, noise, mask = Kernel(*np.ones(3)), np.array(0.01), np.ones(rows)
    points, outputs = rng.normal(size=(2, rows, 2))
    given = Regression(kernel, noise, points, outputs, mask)
    ours = compiled(jax.value_and_grad(ExactGP().log_likelihood))
    matrix = np.asfortranarray(compiled(ExactGP().covariance)(kernel, noise * mask, points))

    def best(action: Callable[[], object]) -> float:
        return min(timeit.repeat(action, number=1, repeat=30))

    return {
        "time": best(lambda: ours(given)),
        "lapack_time": best(
            lambda: lapack.dpotri(lapack.dpotrf(matrix, lower=1)[0], lower=1, overwrite_c=1)
        ),
    }
