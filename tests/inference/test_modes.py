"""Rival modes: which go on in the race, and what they do to the verdict."""

from types import SimpleNamespace

import numpy as np

from tests.fits import quietly
from wmm.inference.search import contenders


def test_two_equally_good_answers_fail_the_verdict():
    # Four blobs on a square, exactly symmetric, and room for two clusters: rows or columns.
    blob = np.random.default_rng(0).normal(size=(16, 2))
    corner = np.vstack([blob, blob[:, ::-1]]) + 8
    table = np.vstack([corner * signs for signs in ([1, 1], [1, -1], [-1, 1], [-1, -1])])
    model = quietly(table, warp="none", max_clusters=2)
    assert not model.diagnostics_.ok
    assert "compare a few seeds" in model.diagnostics_.verdict


def test_a_cut_that_lost_clearly_does_not_race_again_at_the_real_noise():
    finalists = [
        SimpleNamespace(latent_dim=latent_dim, evidence=evidence, labels=np.arange(60) % clusters)
        for latent_dim, evidence, clusters in [
            (1, 0, 3), (1, -5, 4), (2, -6, 3), (1, -27, 4), (1, -40, 3), (1, -60, 2)
        ]
    ]  # fmt: skip
    assert [chain.evidence for chain in contenders(finalists)] == [0, -5, -40, -60]
