"""A kernel and a noise that nothing else knows of, from a chain's start to new rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp

from tests import support
from tests.support import CORRELATIONS, FALSE_ALARM
from wmm import Priors
from wmm.inference.mcmc.chain import SETTLING, sample, warm_up
from wmm.inference.mcmc.restarts import noise_of
from wmm.inference.modes.initial_states import Problem, Recipe, start
from wmm.inference.predictive.integrals import predict
from wmm.inference.predictive.predictors import freeze, predictor
from wmm.inference.runtime.compilation import compiled, pad
from wmm.models.likelihoods.student_t import StudentNoise

QUADRATIC, NOISE = CORRELATIONS["rational quadratic"][0], StudentNoise(4.0)


@pytest.mark.slow
def test_a_chain_under_student_noise_sets_outliers_aside():
    rng, along = np.random.default_rng(0), np.linspace(-1.7, 1.7, 80)
    curve = np.column_stack([along, np.sin(2 * along), along**2 - 1, np.cos(3 * along)])
    table, outliers = curve + rng.normal(0, 0.03, curve.shape), [10, 30, 50, 70]
    table[outliers, 1:] += 0.4 * rng.choice([-1, 1], (4, 3))
    problem = Problem(table, np.zeros(4), Priors(), correlation=QUADRATIC, likelihood=NOISE)
    chain = warm_up(start(problem, Recipe(np.zeros(80, int), 1), rng), [20] * 3, SETTLING)
    chain, states, _ = sample(chain, 20, 1)

    precisions = np.mean([state.precisions for state in states], 0)
    assert sorted(np.argsort(precisions)[:4]) == outliers
    # Those four rows hold seven eighths of the squared error, and yet the noise ignores them.
    assert noise_of(chain) < 2 * 0.03**2 and np.isfinite(chain.evidence)
    draw = predictor(chain.target, chain.state, freeze(1, rng))
    on, off = (logsumexp(predict(draw, rows).log_terms, axis=1) for rows in (curve, curve + 0.5))
    assert (on > off).all()


def test_the_predictors_of_one_draw_give_new_rows_student_noise():
    rng = np.random.default_rng(0)
    target = support.make_target(rng.normal(size=(6, 2)), 1, padding=2, likelihood=NOISE)
    standard = np.zeros_like(target.prior.log_sd)
    state = support.make_state(standard, pad(rng.normal(size=(6, 1)), 8), np.zeros(8, int))
    state = state._replace(precisions=np.ones(8))
    noises = [predictor(target, state, freeze(1, rng)).warped.warp.noise for _ in range(400)]
    precisions = support.hypers_at(target.prior, standard).noise / np.array(noises)
    assert stats.kstest(precisions, stats.gamma(2, scale=0.5).cdf).pvalue > FALSE_ALARM


def test_the_entropy_of_the_precisions_is_that_of_their_gamma_conditional():
    conditional, count = stats.gamma((4 + 3) / 2, scale=0.7), 20_000
    evenly = conditional.ppf((np.arange(count) + 0.5) / count)
    found = compiled(StudentNoise.entropy)(NOISE, evenly, np.full(count, 1 / count), 3)
    assert_allclose(found, conditional.entropy(), atol=1e-4)
