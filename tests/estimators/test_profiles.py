import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from tests.fits import quietly

pytestmark = pytest.mark.xdist_group("plain")


def test_profiles_are_in_the_users_units_and_name_what_sets_a_cluster_apart():
    table, _ = make_blobs([70, 55], centers=[[0, 0], [5, 0]], random_state=0)
    frame = pd.DataFrame(table * [100, 0.01], columns=["mass", "width"]).assign(fixed=0.1)
    frame.loc[3, "width"] = np.nan
    frame.loc[len(frame)] = [-9e5, 0, 0.1]
    model = quietly(frame, warp="none", n_warmup=30, n_draws=20)
    (clusters, columns), groups = (
        model.profiles(),
        frame[~model.strays_].groupby(model.labels_[~model.strays_]),
    )
    np.testing.assert_allclose(columns["mean"], groups.mean().stack())
    np.testing.assert_allclose(columns["sd"], groups.std().stack(), atol=1e-12)
    pooled = np.sqrt(groups.mass.var() @ (groups.size() - 1) / (groups.size().sum() - 2))
    assert columns.contrast[1, "mass"] == pytest.approx(groups.mass.mean().diff()[1] / pooled)
    assert clusters.set_apart_by.tolist() == [["low mass"], ["high mass"]]
    assert clusters.rows.tolist() == np.bincount(model.labels_).tolist()
    assert np.abs(table[clusters.typical_rows[1]] - [5, 0]).max() < 0.8
    doubtful = np.setdiff1d(np.concatenate(clusters.doubtful_rows), len(table)).astype(int)
    assert len(doubtful) and np.abs(table[doubtful, 0] - 2.5).max() < 0.8


def test_scattered_background_is_flagged_and_changes_no_cluster():
    table, truth = make_blobs([38] * 3, centers=[[0, 0], [12, 0], [5, 12]], random_state=0)
    scattered = np.random.default_rng(0).uniform(-12, 24, (13, 2))
    model = quietly(np.vstack([table, scattered]), warp="none", n_warmup=60, n_draws=40)
    assert model.n_clusters_ == 3 and adjusted_rand_score(truth, model.labels_[:114]) == 1
    far = np.linalg.norm(scattered[:, None] - table, axis=2).min(1) > 3
    assert model.strays_[114:][far].all() and far.sum() > 8 and model.strays_[:114].sum() <= 2
