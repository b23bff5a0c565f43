"""Rival modes: which go on in the race, and what they do to the verdict."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from tests.fits import quietly
from wmm.inference import sampling
from wmm.inference.modes.search import contenders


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
    windows, rounds = sampling._Fit.windows, iter(range(bad_rounds))

    def spoil_one(fit, chains, *given):
        first, *others = windows(fit, chains, *given)
        if len(chains) == 3 and next(rounds, None) is not None:
            first = replace(first, evidence=first.evidence - 1000)
        return [first, *others]

    monkeypatch.setattr(sampling._Fit, "windows", spoil_one)
    table = np.random.default_rng(0).normal(size=(128, 2))
    model = quietly(table, warp="none", search=False, n_chains=3, n_warmup=50, n_draws=6)
    assert words in model.diagnostics_.verdict


def test_a_diverging_chain_is_tuned_again_and_its_draws_so_far_are_dropped(monkeypatch):
    record, retuned, tunings = sampling.record, sampling._retuned, []

    def diverge_until_retuned(*given):
        run = record(*given)
        diverging = np.full_like(run.trace.diverging, 0.0 if tunings else 1.0)
        return run._replace(trace=run.trace._replace(diverging=diverging))

    monkeypatch.setattr(sampling, "record", diverge_until_retuned)
    monkeypatch.setattr(sampling, "_retuned", lambda *given: tunings.append(1) or retuned(*given))
    table = np.random.default_rng(0).normal(size=(128, 2))
    model = quietly(table, warp="none", search=False, n_warmup=50)
    assert len(tunings) == 2 and model.diagnostics_.divergences == 0


def test_a_cut_that_lost_clearly_does_not_race_again_at_the_real_noise():
    finalists = [
        SimpleNamespace(latent_dim=latent_dim, evidence=evidence, labels=np.arange(60) % clusters)
        for latent_dim, evidence, clusters in [
            (1, 0, 3), (1, -5, 4), (2, -6, 3), (1, -27, 4), (1, -40, 3), (1, -60, 2)
        ]
    ]  # fmt: skip
    assert [chain.evidence for chain in contenders(finalists)] == [0, -5, -40, -60]
