import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.datasets import make_blobs

import wmm
from tests.fits import quietly
from wmm.inference.runtime.workers import FIRST_FEW, Workers, working

TABLE = make_blobs([60, 40, 25], centers=[[0, 0], [5, 1], [3, 5]], random_state=0)[0]
SETTINGS = {"warp": "none", "n_warmup": 20, "n_draws": 60}


def test_tasks_that_have_not_begun_are_dropped_when_time_is_up():
    with working(max_time=1.0) as workers:
        assert workers.map(abs, range(-9, 0), until=1e9) == list(range(9, 0, -1))
        workers.began, workers.executor = time.monotonic() - 2, ThreadPoolExecutor(1)
        # The first task holds the only thread while the later ones are cancelled.
        assert len(workers.map(time.sleep, [0.5] + [0] * 20, until=0.5)) == FIRST_FEW


@pytest.mark.slow
def test_dask_workers_give_the_local_result_even_if_one_is_lost(monkeypatch):
    distributed = pytest.importorskip("distributed")
    local = quietly(TABLE, **SETTINGS)
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=2, processes=True, **options) as cluster:
        victim, run_all = cluster.workers[0], Workers.map

        def lose_a_worker(workers, task, items, **limits):
            # The first batch is the largest, and is still compiling when the worker dies.
            monkeypatch.setattr(Workers, "map", run_all)
            cluster.loop.add_callback(cluster.loop.call_later, 1.0, victim.process.process.kill)
            return run_all(workers, task, items, **limits)

        first_process = victim.pid
        monkeypatch.setattr(Workers, "map", lose_a_worker)
        with wmm.parallel(cluster.scheduler_address):
            remote = quietly(TABLE, **SETTINGS)
            scores = remote.score_samples(TABLE)
        assert victim.pid != first_process
    np.testing.assert_array_equal(remote.probabilities_, local.probabilities_)
    np.testing.assert_array_equal(scores, local.log_density_)
