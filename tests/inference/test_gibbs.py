import jax
import numpy as np
import pytest
from scipy import stats

from tests import support
from tests.support import DAMNING, FALSE_ALARM, Enumerated
from wmm.inference.mcmc import collapsed, gibbs
from wmm.inference.runtime.compilation import as_key, compiled
from wmm.models.joint import cluster_statistics, mixture_points

CHAINS = 6000


def test_gamma_draws_follow_their_distribution_at_any_shape():
    shapes = np.array([0.002, 0.3, 1.0, 7.5, 5e4])
    draw = compiled(lambda seed, shapes: gibbs.log_gamma_draws(as_key(seed), shapes))
    logs = draw(np.arange(4, dtype=np.uint32), shapes.repeat(20_000))
    for shape, drawn in zip(shapes, logs.reshape(len(shapes), -1), strict=True):
        assert stats.kstest(drawn, stats.loggamma(shape).cdf).pvalue > FALSE_ALARM


def reassign(key, target, hypers, state):
    mixture_key, label_key = jax.random.split(key)
    mixture = gibbs.draw_mixture(mixture_key, target, hypers, cluster_statistics(target, state))
    return gibbs.assign(label_key, mixture, *mixture_points(target, state.position))


chains = support.independent_chains(reassign)


@pytest.mark.parametrize(
    ("warped", "limit"),
    [(True, None), (True, 3), (True, 40), (False, None), (False, 2)],
    ids=["no limit", "limit", "limit above the slots", "blur", "blur and limit"],
)
def test_assignments_keep_the_enumerated_posterior(warped, limit):
    case = Enumerated(warped=warped, limit=limit)
    starts = case.exact_draws(CHAINS)
    ends = case.run(chains, starts, 4)
    assert case.p_value(ends) > FALSE_ALARM
    assert (support.renumbered(ends) != support.renumbered(starts[:, :5])).any(1).mean() > 0.3


collapsed_chains = support.independent_chains(lambda *given: collapsed.transition(*given).labels)


@pytest.mark.parametrize("limit", [None, 2, 40])
def test_collapsed_assignments_reach_the_enumerated_posterior_from_one_cluster(limit):
    # The blur is the only thing that gives this move's Metropolis test any work.
    case = Enumerated(warped=False, limit=limit)
    assert case.p_value(case.run(collapsed_chains, np.zeros((CHAINS, 7), int), 10)) > FALSE_ALARM


def test_enumeration_notices_an_assignment_that_forgets_the_blur(monkeypatch):
    assign, case = gibbs.assign, Enumerated(warped=False)
    monkeypatch.setattr(gibbs, "assign", lambda *given: assign(*given[:3], 0 * given[3]))
    ends = case.run(support.independent_chains(reassign), case.exact_draws(CHAINS), 4)
    assert case.p_value(ends) < DAMNING


def test_a_limit_of_one_keeps_every_row_in_the_first_slot():
    assert not Enumerated(limit=1).run(chains, np.zeros((CHAINS, 7), int), 1).any()


def test_drawn_weights_and_components_have_the_conjugate_means():
    case, labels = Enumerated(), np.array([4, 4, 1, 1, 1, 0, 4])
    state = support.make_state(case.standard, case.latent, labels)

    @compiled
    def draw(target, hypers, state):
        seen = cluster_statistics(target, state)
        return support.each_with_key(
            lambda key, _: gibbs.draw_mixture(key, target, hypers, seen),
            jax.random.key(0, impl="rbg"),
            np.arange(CHAINS),
        )

    log_weights, (means, roots), _ = draw(case.target, case.hypers, state)
    concentration, errors = case.hypers.concentration, []
    first_stick = concentration / (1 + concentration)
    for slot, weight in [(4, 2), (1, 3), (0, first_stick)]:
        inside = case.points[labels[:5] == slot]
        mean, precision, scatter, dof = support.textbook_posterior(case.hypers.component, inside)
        gap = means[:, slot] - mean
        errors += [
            np.exp(log_weights[:, slot]) - weight / (5 + concentration),
            roots[:, slot] @ roots[:, slot].mT - dof * np.linalg.inv(scatter),
            gap,
            gap[:, :, None] * gap[:, None] - scatter / (precision * (dof - 3)),
        ]
    assert support.mean_p_value(np.hstack([e.reshape(CHAINS, -1) for e in errors])) > FALSE_ALARM


def test_choose_inverts_the_distribution_and_skips_impossible_options(float64):
    log_weights = np.array([-np.inf, np.log(0.25), -np.inf, np.log(0.75), -np.inf]) - 900
    uniform = np.array([0, 0.24, 0.26, 1 - 1e-12])
    assert gibbs.choose(log_weights, uniform).tolist() == [1, 1, 3, 3]
