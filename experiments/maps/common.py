"""What the experiments on maps share: tables, scores and the peer's process."""

import json
import os
import subprocess
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

from experiments import data, runner

STAND_IN = "wine"


def dataset(name: str, options: Namespace) -> data.Dataset:
    """The labelled table called `name`, or without a benchmark folder a stand-in."""
    found = data.load(name if options.data else STAND_IN, options.data)
    return found.sample(runner.QUICK_ROWS) if options.quick else found


def run_cycle(options: Namespace) -> tuple[str, pd.DataFrame]:
    """The stick figure's frames in time order, or a stand-in: markers that swing for 1¼ strides."""
    if options.data is not None:
        return "stick", pd.read_csv(options.data / "stick.csv")
    rng, phase = np.random.default_rng(0), np.linspace(0, 2.5 * np.pi, 55)[:, None]
    waves = np.hstack([wave(k * phase) / k for k in (1, 2, 3) for wave in (np.sin, np.cos)])
    frames = waves @ rng.normal(size=(6, 5)) + rng.normal(0, 0.01, (55, 5))
    return "stick" + data.STAND_IN, pd.DataFrame(frames).add_prefix("marker_")


def effort(options: Namespace) -> dict[str, Any]:
    """The settings that make a quick form quick."""
    return {"max_iter": 20, "init": "pca"} if options.quick else {}


def tabulate(
    name: str, heading: str, tasks: Sequence[runner.Task], options: Namespace, shown: str
) -> pd.DataFrame:
    """Run what is missing, report the columns whose names match `shown`, and return the results."""
    results = runner.run(name, tasks, options)
    table = results.set_index(next(iter(tasks[0].key))).filter(regex=shown)
    runner.report(name, {heading: table}, results, options)
    return results


def neighbour_errors(points: np.ndarray, labels: np.ndarray) -> int:
    """How many rows have a nearest other row of another class."""
    nearest = NearestNeighbors(n_neighbors=1).fit(points).kneighbors(return_distance=False)
    return int((labels[nearest[:, 0]] != labels).sum())


def add_peer_option(options: ArgumentParser) -> ArgumentParser:
    """`options`, with the one that names GPy's interpreter."""
    options.add_argument("--peer-python", type=Path, metavar="PATH", help="a Python that has GPy")
    return options


def ask_gpy(python: Path, action: str, request: dict[str, Any]) -> dict[str, Any]:
    """The answer of ``gpy_side.py``, in a process of its own."""
    words = [str(python), "-I", str(Path(__file__).with_name("gpy_side.py")), action]
    text = json.dumps(request, default=np.ndarray.tolist)
    # On two cores GPy is slower with two threads than with one.
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(words, input=text, text=True, capture_output=True, env=environment)
    if done.returncode:
        raise RuntimeError(done.stderr.strip().rpartition("\n")[2])
    return json.loads(done.stdout.splitlines()[-1])
