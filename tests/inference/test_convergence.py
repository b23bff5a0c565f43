import arviz
import numpy as np
import pytest
from scipy.signal import lfilter

from wmm.inference.summaries import convergence


@pytest.mark.parametrize("shape", [(2, 150), (4, 301), (1, 200), (2, 24)])
@pytest.mark.parametrize("memory", [-0.5, 0.0, 0.7, 0.98])
@pytest.mark.parametrize("kind", ["plain", "whole numbers", "apart", "unequal spreads"])
def test_the_numbers_are_those_of_arviz(shape, memory, kind):
    values = lfilter([1], [1, -memory], np.random.default_rng(0).normal(size=shape))
    chains = np.arange(shape[0])[:, None]
    values = {
        "plain": values,
        "whole numbers": values.round(),
        "apart": values + 5 * chains,
        "unequal spreads": values * 4**chains,
    }[kind]
    assert convergence.bulk_ess(values) == pytest.approx(float(arviz.ess(values)))
    if shape[0] > 1:
        assert convergence.r_hat(values) == pytest.approx(float(arviz.rhat(values)))


def test_too_few_draws_or_chains_give_no_number_and_two_constants_never_agree():
    assert np.isnan([convergence.r_hat(np.eye(1, 50)), convergence.bulk_ess(np.eye(3))]).all()
    assert convergence.r_hat(np.repeat([[2], [3]], 50, axis=1)) > 1e6
