import numpy as np
import pytest
from scipy import stats

from tests.support import FALSE_ALARM
from wmm.inference.predictive.sieve import Sieve


def sifted(size, rounds, rng):
    """Uniform proposals with weights x³, so that the target is Beta(4, 1)."""
    sieve = Sieve.empty(size, 1)
    for proposals in rng.random((rounds, size, 1)):
        sieve = sieve.offered(proposals, 3 * np.log(proposals[:, 0]), rng.exponential(size=size))
    return sieve


@pytest.mark.parametrize("rounds", [1, 2, 6])
def test_a_draw_follows_the_target_after_any_number_of_rounds(rounds):
    rng = np.random.default_rng(0)
    firsts = [sifted(128, rounds, rng).draws(rng)[0, 0] for _ in range(500)]
    assert stats.kstest(firsts, stats.beta(4, 1).cdf).pvalue > FALSE_ALARM


def test_no_draw_repeats_once_rejection_would_have_filled_it():
    rng = np.random.default_rng(0)
    early, late = sifted(200, 1, rng), sifted(200, 6, rng)
    assert not Sieve.empty(200, 1).is_even() and not early.is_even() and late.is_even()
    assert len(np.unique(early.draws(rng))) < 200 == len(np.unique(late.draws(rng)))
