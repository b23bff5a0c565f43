"""What the library and the commands do to the process that they run in."""

import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import wmm
from wmm.cli import runtime as commands
from wmm.inference.gtm import em
from wmm.inference.runtime import compilation
from wmm.inference.runtime.workers import working

ROOT = Path(__file__).parents[2]


def run_python(program, cache):
    environment = os.environ | {"XDG_CACHE_HOME": str(cache)}
    command = [sys.executable, "-c", program]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_loading_starts_no_back_end_and_needs_no_arviz_or_cache_folder(tmp_path):
    program = """
import importlib, pkgutil, sys, wmm
wmm.WarpedMixture, wmm.GTM, wmm.GPLVM, wmm.PPCA, wmm.NoveltyDetector
print([name for name in ("arviz", "numpyro", "distributed", "matplotlib") if name in sys.modules])
for package in wmm.inference, wmm.models, wmm.estimators:
    for module in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
        if module.name != "wmm.inference.runtime.dask_executor":
            importlib.import_module(module.name)
import jax, numpyro
numpyro.set_host_device_count(3)
print(jax.local_device_count("cpu"))
print(bool(wmm.load("tests/estimators/format_1/WarpedMixture.nc").diagnostics_.verdict))
print("arviz" in sys.modules)
"""
    (tmp_path / "file").touch()
    assert run_python(program, tmp_path / "file" / "cache") == ["[]", "3", "True", "False"]


def thread_counts():
    return {library["filepath"]: library["num_threads"] for library in threadpool_info()}


def test_overlapping_calls_hold_blas_to_one_thread_and_then_give_it_back():
    second_began, first_ended = threading.Event(), threading.Event()

    def second():
        with working():
            second_began.set()
            first_ended.wait()
            return thread_counts()

    # A limit that was set by a thread that has ended leaves the next one free to set its own.
    with ThreadPoolExecutor(1) as setter:
        limit = setter.submit(threadpool_limits, 3, "blas").result()
    try:
        before = thread_counts()
        with ThreadPoolExecutor(1) as other:
            with working():
                during = other.submit(second)
                second_began.wait()
            first_ended.set()
        assert 3 in before.values() and thread_counts() == before
        assert set(during.result().values()) == {1}
    finally:
        with ThreadPoolExecutor(1) as setter:
            setter.submit(limit.restore_original_limits)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot fork.")
def test_a_pool_that_forks_is_refused_and_one_that_spawns_works():
    forking = ProcessPoolExecutor(1, multiprocessing.get_context("fork"))
    with forking, pytest.raises(ValueError, match="spawn"), wmm.parallel(forking):
        pass
    spawning = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with spawning, wmm.parallel(spawning), working() as workers:
        assert workers.map(abs, [-1, -2]) == [1, 2]


def test_compiled_code_refuses_to_run_in_a_fork(monkeypatch):
    double = compilation.compiled(lambda values: 2 * values)
    assert double(1.0) == 2
    monkeypatch.setattr(os, "getpid", lambda: -1)
    with pytest.raises(RuntimeError, match="forked"):
        double(1.0)


def test_em_sends_no_rows_to_other_machines(monkeypatch):
    class Remote(Executor):
        def submit(self, run, task, item):
            sent.append(getattr(task, "func", task))
            return pool.submit(run, task, item)

    sent, table = [], np.random.default_rng(0).normal(size=(100, 3))
    monkeypatch.setattr(em, "TASK", 30)
    with ThreadPoolExecutor(1) as pool, wmm.parallel(Remote()):
        wmm.GTM(grid_size=4, basis_size=2, max_iter=3, tol=0).fit(table)
    assert sent and em._tally not in sent


def test_a_truncated_cache_entry_is_written_again_in_silence(tmp_path):
    program = """
import jax, numpy, os, pathlib
from wmm.cli import runtime

runtime.user_cache_path = lambda *_, **__: pathlib.Path(os.environ["XDG_CACHE_HOME"])

def compile():
    jax.clear_caches()
    with runtime.computing():
        jax.jit(jax.numpy.sinh)(numpy.ones(3))

compile()
(entry,) = runtime._keep_compilations().iterdir()
entry.write_bytes(entry.read_bytes()[:40])
compile()
print(entry.stat().st_size > 40)
"""
    assert run_python(program, tmp_path) == ["True"]


def test_the_cache_keeps_its_latest_entries_within_its_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(commands, "_keep_compilations", lambda: tmp_path)
    monkeypatch.setattr(commands, "MAX_CACHE_BYTES", 250)
    for age, name in enumerate(["c-cache", "a-cache", "d-cache", "b-cache", "notes"]):
        (tmp_path / name).write_bytes(bytes(100))
        os.utime(tmp_path / name, (1e9 - age, 1e9))
    with commands.computing():
        pass
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a-cache", "c-cache", "notes"]
