import arviz
import numpy as np
import pytest

from wmm import diagnostics
from wmm.inference.mcmc.recording import Trace
from wmm.inference.summaries.posterior import Account

ACCOUNT = Account("basis", 1, 64, 0, 0, 0, False, 0, 0)


def trace(chains=2, draws=300, **changes):
    rng, shape = np.random.default_rng(0), (chains, draws)
    steady = Trace(
        n_clusters=np.full(shape, 3),
        coclustering=np.ones(shape),
        log_noise=rng.normal(size=shape),
        probe_log_density=rng.normal(size=(*shape, 4)),
        lp=rng.normal(size=shape),
        acceptance_rate=np.full(shape, 0.8),
        diverging=np.zeros(shape),
        jump_acceptance_rate=np.full(shape, np.nan),
        split_merge_acceptance_rate=np.zeros(shape),
    )
    return steady._replace(**changes)


def test_agreeing_chains_pass_and_a_constant_is_not_stuck():
    result = diagnostics.diagnose(trace(), ACCOUNT)
    assert result.ok
    assert result.constant == ("n_clusters", "coclustering")
    assert result.r_hat < 1.02
    assert result.ess > 400
    assert result.acceptance_rates == pytest.approx({"hmc": 0.8, "split_merge": 0.0})


TWO_MODES = np.repeat([[2], [3]], 300, axis=1)
SLOW = np.random.default_rng(1).normal(size=(2, 25)).repeat(12, axis=1)


@pytest.mark.parametrize(
    ("bad", "account", "words"),
    [
        (trace(n_clusters=TWO_MODES), ACCOUNT, "disagree about the number of clusters"),
        (trace(coclustering=TWO_MODES / 3), ACCOUNT, "disagree about which rows"),
        (trace(log_noise=trace().log_noise + TWO_MODES), ACCOUNT, "disagree about the noise"),
        (trace(log_noise=SLOW), ACCOUNT, "the noise"),
        (trace(chains=1), ACCOUNT, "One chain"),
        (trace(chains=1), ACCOUNT._replace(lost_chains=1), "worse modes"),
        (trace(draws=3), ACCOUNT, "too few"),
        (trace(diverging=np.full((2, 300), 0.5)), ACCOUNT, "diverged"),
        (trace(diverging=np.full((2, 300), 0.24)), ACCOUNT, "24% of a chain's trajectories"),
        (trace(8, diverging=np.eye(8, 1) * np.full(300, 0.7)), ACCOUNT, "70% of a chain's"),
        (trace(lp=trace().lp + 1000 * TWO_MODES), ACCOUNT, "1,000 nats apart"),
        (trace(16, lp=trace(16).lp - 1000 * np.eye(16, 1)), ACCOUNT, "1,000 nats apart"),
        (trace(lp=trace().lp + np.arange(300)), ACCOUNT, "150 nats apart"),
        (trace(), ACCOUNT._replace(lost_chains=6), "6 of the 8 chains"),
        (trace(), ACCOUNT._replace(cut_short=True), "cut short"),
        (trace(), ACCOUNT._replace(rival_clusters=4), "with 4 cluster"),
    ],
)
def test_doubts_fail_the_verdict_in_words(bad, account, words):
    result = diagnostics.diagnose(bad, account)
    assert not result.ok
    assert words in result.verdict


def test_sampling_stops_goes_on_or_starts_again():
    apart = trace(log_noise=trace().log_noise + 2 * TWO_MODES)
    statuses = [diagnostics.judge(one, 20) for one in (trace(), trace(draws=40), apart)]
    assert statuses == ["enough", "more", "apart"]
    assert diagnostics.judge(trace(lp=trace().lp + 1000 * TWO_MODES), 20) == "apart"


def test_all_that_has_not_converged_is_named_with_what_it_spoils_and_the_clusters_first():
    counts = 2 + (np.random.default_rng(0).random((2, 300)) < [[0.2], [0.7]])
    densities = trace().probe_log_density + 9 * TWO_MODES[..., None]
    bad = trace(n_clusters=counts, probe_log_density=densities, log_noise=SLOW)
    verdict = diagnostics.diagnose(bad, ACCOUNT).verdict
    order = "number of clusters (R-hat 1.", "the labels", "the noise", "the density", "p-values"
    assert (np.diff([verdict.index(words) for words in order]) > 0).all()


def test_every_dropped_or_restarted_chain_is_reported_though_the_verdict_is_good():
    account = ACCOUNT._replace(lost_chains=1, restarts=2, failures=3)
    result = diagnostics.diagnose(trace(chains=7), account)
    assert result.ok
    for words in "1 of the 8 chains", "started again 2 time(s)", "3 start(s) failed":
        assert words in result.verdict


def test_a_held_noise_is_fixed_and_not_constant():
    held = trace(log_noise=np.full((2, 300), -4.0))
    result, table = diagnostics.diagnose(held, ACCOUNT), diagnostics.summary(held)
    assert result.fixed == ("column_scales", "log_noise") and "log_noise" not in result.constant
    assert table.fixed["log_noise"] and not table.constant["log_noise"]
    assert diagnostics.diagnose(trace(), ACCOUNT).fixed == ("column_scales",)
    assert diagnostics.diagnose(held, ACCOUNT._replace(latent_dim=0)).fixed == ()


def test_the_installed_arviz_takes_our_draws():
    data = diagnostics.to_arviz(trace())
    table = diagnostics.summary(trace())
    r_hat = float(arviz.rhat(data, var_names=["log_noise"])["log_noise"])
    assert table.loc["log_noise", "r_hat"] == pytest.approx(r_hat)
    assert table.constant.tolist() == [True, True] + [False] * 5
    assert table.loc["n_clusters", "mean"] == 3
