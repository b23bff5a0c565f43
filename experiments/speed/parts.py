"""Time wmm against stock NumPyro, LAPACK, scikit-learn and itself. Run nothing else meanwhile.

Each timed fit gets a fresh process, so it is cold and has its own peak memory. Those of ``paths``
compare answers, and share their compilations.
"""

import os
import resource
import sys
import warnings
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import jax
import pandas as pd
from threadpoolctl import threadpool_limits

from experiments import data, methods, runner
from experiments.runner import Row, Task
from experiments.speed import fits, kernel, mixing, stock

PARTS = ("cold", "stock", "mixing", "kernel", "command", "size", "peer", "real", "paths")
INDICES = {"two_curve": 0.95, "two_circle": 0.95, "three_semi": 0.95, "pinwheel": 0.9}
LATENT_DIMS = dict.fromkeys(data.CURVED, 1) | {"iris": 2, "wine": 3}
SIZES = ((5_000, 10), (10_000, 10), (100_000, 10), (1_000_000, 10), (300, 100), (300, 1_000))
REAL = ("segment", "umist", "satimage", "letter")
STOCK_LIMIT = 1200.0
# One fit of a noisy set is too rough to compare, above all where it may join two classes.
SPLITS = {"pinwheel": 15, "iris": 5, "wine": 15}
COMMAND_SEEDS = 3  # how long the chains take to agree is partly luck


def measurements(part: str, options: Namespace) -> Iterator[tuple[str, Callable[[], Row]]]:
    """The cases of one part, each with its measurement."""
    quick = options.quick
    settings, sizes = (methods.QUICK, [(64, 2)]) if quick else ({}, SIZES)

    def load(name: str) -> data.Dataset:
        dataset = data.load(name, options.data)
        return dataset.sample(runner.QUICK_ROWS) if quick else dataset

    def some(names: Sequence[str]) -> Sequence[str]:
        return names[:1] if quick else names

    match part:
        case "cold" | "real" if part == "cold" or options.data:
            for name in some(data.CURVED if part == "cold" else REAL):
                yield name, partial(fits.fit, partial(data.Dataset, *load(name)), settings)
        case "stock":
            for name in some(data.CURVED):
                given = load(name)[1:3]
                yield (
                    name,
                    partial(stock.time_to_index, *given, INDICES[name], STOCK_LIMIT * (not quick)),
                )
        case "mixing":
            for name in some(list(LATENT_DIMS)):
                effort = (0.3, 12) if quick else (15.0, 96)
                yield name, partial(mixing.measure, load(name), LATENT_DIMS[name], *effort)
        case "kernel":
            yield from ((f"{n} rows", partial(kernel.measure, n)) for n in (300, 1000)[: 2 - quick])
        case "command" if options.data:
            table, script = options.data / "three_semi.csv", options.data / "../sketch.py"
            for seed in range(COMMAND_SEEDS):
                yield f"seed {seed}", partial(fits.against_sketch, script, table, seed)
        case "size":
            for size in sizes:
                yield (
                    "{} x {}".format(*size),
                    partial(fits.fit, partial(fits.generated, *size), settings),
                )
        case "peer":
            largest = max(sizes)
            yield (
                "{} x {}".format(*largest),
                partial(fits.bayesian_mixture, partial(fits.generated, *largest)),
            )
        case "paths":
            for name in some(list(LATENT_DIMS)):
                for method in ("exact", "basis", "variational")[2 * quick :]:
                    chosen = {"warp": "gp", "latent_dim": LATENT_DIMS[name], "n_draws": 100}
                    splits = 1 if quick else SPLITS.get(name, 1)
                    yield (
                        f"{name} {method}",
                        partial(
                            fits.held_out,
                            load(name),
                            splits,
                            chosen | settings | {"method": method},
                        ),
                    )


def _placed(part: str, measure: Callable[[], Row]) -> Callable[[], Row]:
    return measure if part == "paths" else partial(isolated, measure, part in ("mixing", "kernel"))


def isolated(measure: Callable[[], Row], one_core: bool) -> Row:
    """The measurement and its peak memory, in a process that has compiled nothing."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_with_peak_memory, measure, one_core).result()


def _with_peak_memory(measure: Callable[[], Row], one_core: bool) -> Row:
    warnings.simplefilter("ignore")
    jax.config.update("jax_enable_compilation_cache", False)
    if one_core and hasattr(os, "sched_setaffinity"):
        # XLA's threads exist already, and each has its own affinity.
        core = {max(os.sched_getaffinity(0))}
        for thread in os.listdir("/proc/self/task"):
            os.sched_setaffinity(int(thread), core)
    with threadpool_limits(1 if one_core else None):
        row = measure()
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return row | {"peak_mib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit}


def with_ratios(results: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """A table for each part, with the ratios to its baseline."""
    results = results[results.error.isna()].drop(
        columns=["seconds", "commit", "verdict"], errors="ignore"
    )
    parts = {
        str(part): rows.set_index("case").drop(columns="part").dropna(axis=1, how="all")
        for part, rows in results.groupby("part", sort=False)
    }
    if "cold" in parts and "stock" in parts:
        parts["cold"]["times sooner"] = parts["stock"].time / parts["cold"].time
    if "mixing" in parts:
        parts["mixing"]["times stock"] = parts["mixing"].rate / parts["mixing"].stock_rate
    if "kernel" in parts:
        parts["kernel"]["times LAPACK"] = parts["kernel"].time / parts["kernel"].lapack_time
        parts["kernel"][["time", "lapack_time"]] *= 1000
        parts["kernel"] = parts["kernel"].rename(columns={"time": "ms", "lapack_time": "lapack_ms"})
    if "command" in parts:
        parts["command"]["times sketch"] = parts["command"].sketch_time / parts["command"].time
    if "size" in parts and "peer" in parts:
        parts["peer"]["times ours"] = parts["peer"].time / parts["size"].time
    averaged = {"cold": "times sooner", "mixing": "times stock", "command": "times sketch"}
    for part, ratio in averaged.items():
        if ratio in parts.get(part, ()):
            ratios = parts[part][ratio].dropna()
            parts[part].loc["geometric mean", ratio] = ratios.prod() ** (1 / max(len(ratios), 1))
    return parts


def main(arguments: Sequence[str] | None = None) -> pd.DataFrame:
    """Run what is missing of the parts that --only names, and write the tables."""
    options = runner.parser(__doc__).parse_args(arguments)
    tasks = [
        Task({"part": part, "case": case}, _placed(part, measure))
        for part in runner.chosen(PARTS, options.only)
        for case, measure in measurements(part, options)
    ]
    results = runner.run("speed", tasks, options)
    runner.report("speed", with_ratios(results), results, options)
    return results
