"""Columns that say nothing of the clusters, and narrow axes that say much."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from tests.columns.cases import fitted
from tests.tree.cases import blobs, quick
from wmm.estimators.columns.relevance import find_idle, relevance


def idle(table, flags=None):
    flags = np.zeros((len(table), 0)) if flags is None else flags
    return find_idle(table, flags, np.zeros(table.shape[1]))


def test_many_columns_of_noise_in_their_own_units_blur_no_cluster():
    signal, truth = blobs((70, 70, 60), 2, apart=8)
    rng = np.random.default_rng(1)
    table = np.hstack([signal, rng.normal(size=(200, 200))]) * rng.lognormal(0, 3, 202)
    model = quick(table)
    assert adjusted_rand_score(truth, model.labels_) > 0.95 and "little say" in model.notes_[-1]
    assert model.relevance_[:2].min() > 0.4 and model.relevance_[2:].max() < 0.12
    assert model.sample(2000)[0].std(0) / table.std(0) == pytest.approx(1.2, abs=0.5)


def test_a_column_is_not_idle_if_it_has_modes_or_depends_on_anything():
    rng = np.random.default_rng(0)
    turn, flag = rng.uniform(0, 2 * np.pi, 400), rng.random(400) < 0.5
    ring = np.column_stack([np.cos(turn), np.sin(turn)]) * rng.uniform(0.6, 1, (400, 1))
    others = rng.normal(size=(400, 4)) + np.column_stack([6 * (turn % 0.1 < 0.05), flag, 0 * ring])
    table = np.hstack([ring, others])
    table[rng.random(table.shape) < 0.1] = np.nan
    assert idle(table, 1.0 * flag[:, None]).tolist() == [False] * 4 + [True] * 2


def test_no_column_is_idle_unless_another_is_plainly_not():
    assert not idle(np.random.default_rng(0).uniform(size=(300, 40))).any()


def test_relevance_runs_from_chance_to_certainty_for_any_type():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=900)
    spread = rng.normal(0, 1 + 9 * labels)
    table = np.column_stack([rng.normal(size=900), spread, np.exp(spread), 1 - labels])
    noise, wide, skewed, name = relevance(table, labels, np.arange(4) == 3)
    assert noise < 0.02 and 0.4 < wide == skewed < 0.8 and name == pytest.approx(1)
    assert not relevance(table, 0 * labels, np.zeros(4, bool)).any()
    assert fitted().relevance_.balance > 0.8 > 0.3 > fitted().relevance_.smokes
    assert not fitted().cut(1).relevance_.any()


@pytest.mark.parametrize("seed", range(2))
def test_long_clusters_side_by_side_are_parted(seed):
    rng, truth = np.random.default_rng(seed), np.arange(210) % 3
    along, across = rng.normal(0, 6, 210), rng.normal(2 * truth, 0.2)
    model = quick(np.column_stack([along + across, along - across]))
    assert adjusted_rand_score(truth, model.labels_) > 0.95
