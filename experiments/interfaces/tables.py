"""Time every method and command, on a small and a large table. Run nothing else meanwhile.

Fits to the small table have their defaults, and those to the large one are cut short. Each
estimator gets a fresh process, and each call after its fit starts with no compiled code. The
Markdown has wall seconds; ``interfaces-calls.csv`` adds every call's CPU seconds and peak memory.
"""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from functools import partial

import pandas as pd

from experiments import runner
from experiments.interfaces import commands, library
from experiments.interfaces.inputs import Size
from experiments.runner import Task
from experiments.speed.parts import isolated

SIZES = {"small": (300, 4, 300), "large": (20_000, 10, 2_000)}  # rows, columns and new rows
QUICK_SIZES = {"small": (runner.QUICK_ROWS, 3, runner.QUICK_ROWS)}
QUICK_SUBJECTS = "PPCA", "help"
NOTICEABLE = 0.5  # seconds; the calls that never take this long share a line


def tasks(options: Namespace) -> Iterator[Task]:
    """The estimators come first, since the commands use their fits."""
    wanted = options.only or (QUICK_SUBJECTS if options.quick else None)
    subjects = runner.chosen([*library.ESTIMATORS, *commands.COMMANDS], wanted)
    for name, shape in (QUICK_SIZES if options.quick else SIZES).items():
        is_brief = options.quick or name == "large"
        size = Size(*shape, runner.path("interfaces", f"-{name}", options), is_brief)
        size.folder.mkdir(exist_ok=True)
        for subject in subjects:
            key: dict[str, str | int] = {"size": str(size), "subject": subject}
            if subject in library.ESTIMATORS:
                yield Task(key, partial(isolated, partial(library.measure, subject, size), False))
            elif name == "small" or subject not in commands.WITHOUT_INPUT:
                yield Task(key, partial(commands.measure, subject, size))


def by_call(results: pd.DataFrame) -> pd.DataFrame:
    """A row for each size, subject, call and state, with its ``wall``, ``cpu`` and ``peak_mib``."""
    fields = results.set_index(["size", "subject"]).filter(like="|")
    parts = [name.split("|") for name in fields]
    fields.columns = pd.MultiIndex.from_tuples(parts, names=["call", "state", None])
    return fields.stack(["call", "state"], future_stack=True).dropna().reset_index()


def tables(calls: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Calls by estimator for each size, and commands by size."""
    is_command, found = calls.subject.isin(commands.COMMANDS), {}
    for size, rows in calls[~is_command].groupby("size", sort=False):
        is_slow = rows.groupby("call").wall.transform("max") >= NOTICEABLE
        rest = f"the slowest of the other {rows.call[~is_slow].nunique()}"
        rows = rows.assign(call=("`" + rows.call + "`").where(is_slow, rest))
        table = _pairs(rows, "subject").sort_index()
        table.loc["peak MiB"] = rows.groupby("subject").peak_mib.max().map("{:,.0f}".format)
        found[f"Methods after a fit to {size}: seconds cold / warm"] = table
    if len(rows := calls[is_command]):
        table = _pairs(rows.assign(call="`wmm " + rows.call + "`"), "size")
        peaks = rows.groupby("call", sort=False).peak_mib.max()
        table["peak MiB"] = peaks.map("{:,.0f}".format).to_numpy()
        found["Commands: seconds cold / warm"] = table
    return found


def _pairs(rows: pd.DataFrame, across: str) -> pd.DataFrame:
    seconds = rows.pivot_table("wall", ["call", across], "state", "max", sort=False)
    spelt = seconds.map(lambda value: f"{value:.{0 if value >= 9.95 else 1}f}")
    table = (spelt.cold + " / " + spelt.warm).unstack(across)
    return table.reindex(rows.call.unique(), columns=rows[across].unique()).rename_axis(None)


def main(arguments: Sequence[str] | None = None) -> pd.DataFrame:
    """Run what is missing of the subjects that --only names, and write the tables."""
    options = runner.parser(__doc__).parse_args(arguments)
    results = runner.run("interfaces", list(tasks(options)), options)
    calls = by_call(results)
    calls.round(4).to_csv(runner.path("interfaces-calls", ".csv", options), index=False)
    runner.report("interfaces", tables(calls), results, options)
    return calls
