"""Rival modes: what they, and chains that go astray, do to the verdict."""

from dataclasses import replace

import numpy as np
import pytest

from tests.fits import quietly
from wmm.inference.mcmc import driver


@pytest.mark.parametrize("seed", range(6))
def test_two_equally_good_answers_fail_the_verdict(seed):
    # Four blobs on a square, exactly symmetric, and room for two clusters: rows or columns.
    blob = np.random.default_rng(0).normal(size=(16, 2))
    corner = np.vstack([blob, blob[:, ::-1]]) + 8
    table = np.vstack([corner * signs for signs in ([1, 1], [1, -1], [-1, 1], [-1, -1])])
    model = quietly(table, warp="none", max_clusters=2, random_state=seed)
    assert not model.diagnostics_.ok
    assert "compare a few seeds" in model.diagnostics_.verdict


@pytest.mark.parametrize(("bad_rounds", "words"), [(1, "again 1 time"), (2, "1 of the 3 chains")])
def test_a_chain_in_a_worse_mode_is_restarted_then_dropped_and_reported(
    bad_rounds, words, monkeypatch
):
    windows, rounds = driver._Driver.windows, iter(range(bad_rounds))

    def spoil_one(fit, chains, *given):
        first, *others = windows(fit, chains, *given)
        if len(chains) == 3 and next(rounds, None) is not None:
            first = replace(first, evidence=first.evidence - 1000)
        return [first, *others]

    monkeypatch.setattr(driver._Driver, "windows", spoil_one)
    table = np.random.default_rng(0).normal(size=(128, 2))
    model = quietly(table, warp="none", search=False, n_chains=3, n_warmup=50, n_draws=6)
    assert words in model.diagnostics_.verdict


@pytest.mark.parametrize("fault", [{"diverging": 1.0}, {"acceptance_rate": 0.1}])
def test_a_mistuned_chain_is_tuned_again_and_its_draws_so_far_are_dropped(fault, monkeypatch):
    record, fix_tuning, tunings = driver.record, driver.fix_tuning, []

    def faulty_until_retuned(*given):
        run = record(*given)
        spoilt = {name: np.full_like(run.trace.lp, value) for name, value in fault.items()}
        return run if len(tunings) > 2 else run._replace(trace=run.trace._replace(**spoilt))

    def counted(chain, sweeps):
        tunings.append(1)
        return fix_tuning(chain, sweeps)

    monkeypatch.setattr(driver, "record", faulty_until_retuned)
    monkeypatch.setattr(driver, "fix_tuning", counted)
    table = np.random.default_rng(0).normal(size=(128, 2))
    trace = quietly(table, warp="none", search=False, n_warmup=50).fitted_.posterior.trace
    assert len(tunings) >= 4
    assert not any((getattr(trace, name) == value).all(0).any() for name, value in fault.items())
