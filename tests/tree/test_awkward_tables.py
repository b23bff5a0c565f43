"""Levels and outliers on tables that are awkward for the tree."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from tests.tree.cases import WORDS, blobs, quick


def test_every_cluster_of_every_level_has_a_row():
    table, truth = blobs()
    model = quick(pd.DataFrame(table).add_prefix("x").assign(tree=WORDS[truth]))
    for count in model.levels().n_clusters:
        assert len(set(model.cut(count).labels_)) == count


@pytest.mark.parametrize("columns", [2, 5])
def test_scattered_background_makes_no_cluster_and_is_flagged(columns):
    table, truth = blobs((200, 200, 200), columns, apart=12)
    noise = np.random.default_rng(0).uniform(table.min(0) - 5, table.max(0) + 5, (60, columns))
    model = quick(np.vstack([table, noise]))
    assert model.n_clusters_ == 3 and adjusted_rand_score(truth, model.labels_[:600]) > 0.98
    assert model.strays_[600:].mean() > 0.6 and model.strays_[:600].mean() < 0.02


def test_one_column_has_its_clusters():
    # A line's tail has a chance gap now and then, which makes a remote group of a few rows.
    tables = (blobs(seed=seed) for seed in range(7))
    counts = [quick(t[:, :1] - 25 * (truth[:, None] == 2)).n_clusters_ for t, truth in tables]
    assert np.median(counts) == 3 and set(counts) <= {3, 4}


@pytest.mark.parametrize("shape", [(60, 200), (400, 50)])
def test_noise_in_many_columns_is_one_cluster(shape):
    assert quick(np.random.default_rng(0).normal(size=shape)).n_clusters_ == 1


def test_equal_rows_make_no_more_clusters_than_there_are_different_ones():
    model = quick(np.repeat(np.random.default_rng(0).normal(size=(3, 2)), 50, 0))
    assert model.n_clusters_ == len(set(model.labels_)) <= 3


def test_rows_with_missing_cells_make_no_bridge():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=600)
    table = rng.normal(size=(600, 2)) + 8 * np.eye(3, 2)[truth]
    table[rng.random(table.shape) < 0.3] = np.nan
    whole = ~np.isnan(table).any(1)
    assert adjusted_rand_score(truth[whole], quick(table).labels_[whole]) > 0.95
