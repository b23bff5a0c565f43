"""Dask's failures, on clusters whose workers are threads of this process."""

import time

import pytest

import wmm
from wmm.inference.runtime.workers import FIRST_FEW, working

distributed = pytest.importorskip("distributed")
cluster = pytest.importorskip("wmm.inference.runtime.dask_executor")


def local_cluster(workers, **options):
    return distributed.LocalCluster(
        n_workers=workers,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address=None,
        **{"threads_per_worker": 1} | options,
    )


def test_a_scheduler_without_workers_is_refused(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_TIMEOUT", 2.0)
    with (
        local_cluster(0) as empty,
        pytest.raises(ConnectionError, match=f"no workers.*{empty.scheduler_address}"),
        wmm.parallel(empty.scheduler_address),
    ):
        pass


@pytest.mark.parametrize("end", ["max_time", "Ctrl-C", "patience"])
def test_tasks_do_not_wait_for_ever_for_a_worker(end, monkeypatch):
    monkeypatch.setattr(cluster, "WORKER_TIMEOUT", 0.5 if end == "patience" else 1e9)
    with (
        local_cluster(0) as empty,
        distributed.Client(empty, set_as_default=False) as client,
        wmm.parallel(client.get_executor()),
        working(max_time=0.5 if end == "max_time" else None) as workers,
    ):
        workers.stop.is_asked = end == "Ctrl-C"
        with pytest.raises(ConnectionError, match="no workers"):
            workers.map(abs, range(3))


def test_running_tasks_are_kept_when_time_is_up_and_the_others_never_run(tmp_path):
    def task(number):
        (tmp_path / str(number)).touch()
        while not (tmp_path / "go").exists():
            time.sleep(0.01)
        time.sleep(0.6)
        return number

    threads = FIRST_FEW + 2

    def spent():
        # The time is up once every thread is busy.
        if (tmp_path / "go").exists() or len(list(tmp_path.iterdir())) == threads:
            (tmp_path / "go").touch()
            return 1.0
        return 0.0

    with (
        local_cluster(1, threads_per_worker=threads) as busy,
        wmm.parallel(busy.scheduler_address),
        working() as workers,
    ):
        workers.spent = spent
        assert workers.map(task, range(20), until=0.5) == list(range(threads))
    assert len(list(tmp_path.iterdir())) == threads + 1


def test_a_task_that_kills_its_workers_gets_one_line_and_other_errors_pass(tmp_path):
    def endless(_):
        (tmp_path / "begun").touch()
        while not (tmp_path / "end").exists():
            time.sleep(0.01)

    with (
        local_cluster(1, scheduler_kwargs={"allowed_failures": 0}) as frail,
        wmm.parallel(frail.scheduler_address),
        working() as workers,
    ):
        with pytest.raises(ValueError, match="invalid literal"):
            workers.map(int, ["word"])
        future = workers.executor.submit(endless, None)
        while not (tmp_path / "begun").exists():
            time.sleep(0.01)
        address = frail.workers[0].address
        frail.sync(frail.scheduler.remove_worker, address, stimulus_id="killed", close=False)
        (tmp_path / "end").touch()
        with pytest.raises(ChildProcessError, match=r"^A task killed every worker[^\n]*$"):
            future.result(30)


def versions(**on_worker):
    same = {"python": "3.11.2.final.0", "dask": "1", "distributed": "1", "wmm": "1", "jax": "1"}
    ours = {"packages": same}
    return {"client": ours, "scheduler": ours, "workers": {"w": {"packages": same | on_worker}}}


@pytest.mark.filterwarnings("error")
def test_unlike_versions_get_one_line():
    cluster.check_versions(versions(python="3.11.9.final.0"))
    for changes, words in [
        ({"python": "3.12.0.final.0"}, "python 3.12, but this machine has 3.11"),
        ({"wmm": None}, "no wmm, but"),
        ({"distributed": "2"}, "distributed 2, but"),
    ]:
        with pytest.raises(ConnectionError, match=f"^The worker w has {words}"):
            cluster.check_versions(versions(**changes))
    with pytest.warns(match="has jax 2"):
        cluster.check_versions(versions(jax="2"))
