import numpy as np
import pytest

from tests import support
from tests.support import DAMNING, FALSE_ALARM, Enumerated
from wmm.inference.mcmc import split_merge
from wmm.models.joint import partition_density

CHAINS = 4000


def reshape(key, target, hypers, state):
    density = partition_density(target, hypers, state.position)
    return split_merge.transition(key, density, state.labels, target.mask, target.slots)[0]


chains = support.independent_chains(reshape)


@pytest.mark.parametrize(
    ("warped", "limit"),
    [(True, None), (True, 3), (True, 40), (False, None), (False, 2)],
    ids=["no limit", "limit", "limit above the slots", "blur", "blur and limit"],
)
def test_splits_and_merges_keep_the_enumerated_posterior(warped, limit):
    case = Enumerated(warped=warped, limit=limit)
    starts = case.exact_draws(CHAINS)
    ends = case.run(chains, starts, 8)
    assert case.p_value(ends) > FALSE_ALARM
    assert ends.max() < case.target.limit
    assert (support.renumbered(ends) != support.renumbered(starts[:, :5])).any(1).mean() > 0.3


def test_splits_and_merges_alone_reach_the_posterior_from_one_cluster():
    case = Enumerated()
    assert case.p_value(case.run(chains, np.zeros((CHAINS, 7), int), 50)) > FALSE_ALARM


def test_a_limit_of_one_refuses_every_split():
    assert not Enumerated(limit=1).run(chains, np.zeros((CHAINS, 7), int), 3).any()


def test_enumeration_notices_a_ratio_without_the_proposal(monkeypatch):
    case = Enumerated()
    monkeypatch.setattr(split_merge.jax.nn, "log_sigmoid", lambda odds: 0 * odds)
    ends = case.run(support.independent_chains(reshape), case.exact_draws(CHAINS), 8)
    assert case.p_value(ends) < DAMNING
