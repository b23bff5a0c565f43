"""What the experiments share: their options, a resumable file of results, and Markdown tables."""

import subprocess
import sys
import time
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import as_completed
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from experiments import data
from wmm.inference.runtime.workers import parallel, working
from wmm.io.atomic import atomic_file

Row = dict[str, Any]
QUICK_ROWS = 64  # every quick form pads to this size, so that all share their compilations


class Task(NamedTuple):
    """One row of results. `measure` is picklable, and gives the fields that `key` does not."""

    key: dict[str, str | int]
    measure: Callable[[], Row]


def parser(description: str | None) -> ArgumentParser:
    """A parser with the options that every experiment has."""
    options = ArgumentParser(description=description)
    add = options.add_argument
    add("--data", type=Path, metavar="DIR", help="the benchmark folder; stand-ins if not given")
    add("--out", type=Path, metavar="DIR", default=Path("results"), help="default: results")
    add("--quick", action="store_true", help="a trial of a few seconds, kept in files of its own")
    add("--only", nargs="+", metavar="NAME", help="run only these data sets or cases")
    add("--again", action="store_true", help="replace recorded results instead of resuming")
    add("--scheduler", metavar="ADDRESS", help="Dask, whose workers must import this checkout")
    return options


def chosen(names: Sequence[str], wanted: Sequence[str] | None) -> list[str]:
    """The `wanted` names, or all if there are none, in the order of `names`."""
    if unknown := set(wanted or ()) - set(names):
        raise SystemExit(f"Unknown: {', '.join(sorted(unknown))}. Choose from {', '.join(names)}.")
    return [name for name in names if not wanted or name in wanted]


def cases(names: Sequence[str], options: Namespace) -> list[str]:
    """The names that the options ask for. The quick form takes only the first, unless told."""
    return chosen(names, options.only or (names[:1] if options.quick else None))


def datasets(names: Sequence[str], options: Namespace) -> Iterator[data.Dataset]:
    """The tables that the options ask for. The quick form takes a sample of their rows."""
    for name in cases(names, options):
        try:
            dataset = data.load(name, options.data)
        except OSError as error:
            if options.data is not None:
                raise SystemExit(f"Cannot read {name}: {error}") from error
            print(f"Skipping {name}, which could not be downloaded: {error}", file=sys.stderr)
        else:
            yield dataset.sample(QUICK_ROWS) if options.quick else dataset


def path(name: str, suffix: str, options: Namespace) -> Path:
    """Where a result goes."""
    options.out.mkdir(parents=True, exist_ok=True)
    return options.out / f"{name}{'-quick' * options.quick}{suffix}"


def run(name: str, tasks: Sequence[Task], options: Namespace) -> pd.DataFrame:
    """Do the tasks that ``NAME.csv`` lacks, adding each as it ends, and return the whole file.

    Each row also gets the commit and its ``seconds``, which include any compilation. A task that
    fails does not stop the others: its row has only an ``error``, and the next run tries it again.
    """
    if not tasks:
        raise SystemExit("There is nothing to run.")
    file, keys, commit = path(name, ".csv", options), list(tasks[0].key), _commit()
    if file.exists() and not options.again:
        recorded = _read(file)
        done = set(recorded[recorded.error.isna()][keys].itertuples(index=False, name=None))
        tasks = [task for task in tasks if tuple(task.key.values()) not in done]
    for count, row in enumerate(_rows(tasks, options.scheduler), 1):
        rows = _read(file).to_dict("records") if file.exists() else []
        results = pd.DataFrame([*rows, row | {"commit": commit}]).drop_duplicates(keys, keep="last")
        with atomic_file(file, overwrite=True) as draft:
            results.to_csv(draft, index=False)
        words = [f"{row[key]}" for key in keys] + [row["error"] or f"{row['seconds']:.1f} s"]
        print(f"[{count}/{len(tasks)}]", *words, file=sys.stderr, flush=True)
    results = _read(file)
    if results.error.notna().all():
        raise SystemExit(f"Every task failed: see {file}.")
    return results


def markdown(table: pd.DataFrame) -> str:
    """`table` in Markdown, with its index first. Floats get two decimals, and NaN is left blank."""

    def line(cells: Sequence[object]) -> str:
        texts = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells)
        return "| " + " | ".join("" if text == "nan" else text for text in texts) + " |"

    header = line([table.index.name or "", *table.columns])
    return "\n".join([header, "|---" * (table.shape[1] + 1) + "|", *map(line, table.itertuples())])


def report(
    name: str, tables: dict[str, pd.DataFrame], results: pd.DataFrame, options: Namespace
) -> None:
    """Print the tables under their headings, and write them to ``NAME.md``."""
    parts = [
        f"### {heading}\n\n{markdown(table)}" for heading, table in tables.items() if len(table)
    ]
    if any(data.STAND_IN in part for part in parts):
        parts.append(f"{data.STAND_IN} Not the authors' file.")
    if failures := results.error.count():
        parts.append(f"**{failures} task(s) failed** and are left out: see the CSV file.")
    parts.append(f"Measured at {', '.join(results.commit.unique())}.")
    text = "\n\n".join(parts) + "\n"
    path(name, ".md", options).write_text(text, encoding="utf-8")
    print(text)


def _rows(tasks: Sequence[Task], scheduler: str | None) -> Iterator[Row]:
    if scheduler is None:
        # One fit already fills the cores.
        yield from map(_attempt, tasks)
        return
    with parallel(scheduler), working() as workers:
        futures = [workers.executor.submit(_attempt, task) for task in tasks]
        yield from (future.result() for future in as_completed(futures))


def _attempt(task: Task) -> Row:
    began = time.perf_counter()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        try:
            row = task.measure() | {"error": None}
        except Exception as error:
            row = {"error": repr(error)}
    return task.key | {"seconds": time.perf_counter() - began} | row


def _commit() -> str:
    words = ["git", "describe", "--always", "--dirty"]
    try:
        return subprocess.check_output(
            words, cwd=Path(__file__).parent, text=True, stderr=subprocess.DEVNULL
        ).strip()
    except (OSError, subprocess.CalledProcessError):
        return "an unknown commit"


def _read(file: Path) -> pd.DataFrame:
    # A commit such as 12e4567 is not a number.
    return pd.read_csv(file, dtype={"commit": str})
