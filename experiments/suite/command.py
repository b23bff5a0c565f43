"""Cluster the real suite, the shapes and fresh tables, and score them beside the peers."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from experiments import runner

from . import cases, entrants, scores

SUITES = ("shapes", "real", "fresh")


def parser() -> ArgumentParser:
    """The common options, and the scoreboard's own."""
    options = runner.parser(__doc__)
    add = options.add_argument
    add("--methods", nargs="+", choices=entrants.METHODS, default=["quick"], help="default: quick")
    add("--seeds", type=int, default=1, metavar="N", help="of each fit; default: 1")
    add("--suites", nargs="+", choices=SUITES, default=SUITES, help="default: all")
    add("--half", choices=cases.HALVES, help="only this half of the real tables and the shapes")
    add("--peers", type=Path, metavar="DIR", help="recorded scores, as real.csv and shapes.csv")
    add("--sketch", type=Path, metavar="FILE", help="the script of the method 'sketch'")
    add("--fresh", type=Path, metavar="FILE", help="the generator; no fresh tables if not given")
    add("--first-seed", type=int, default=100_000, metavar="N", help="default: 100000")
    add("--several", type=int, default=150, metavar="N", help="fresh tables of clusters: 150")
    add("--one", type=int, default=100, metavar="N", help="fresh tables of one population: 100")
    add("--generated", type=int, default=200, metavar="N", help="fresh tables as they come: 200")
    return options


def chosen_cases(options: Namespace) -> list[cases.Case]:
    """The tables that the options ask for."""
    found = [
        case
        for suite in options.suites
        if suite != "fresh"
        for case in cases.of_suite(suite, options.data)
        if options.half in (None, *case.groups)
    ]
    if "fresh" in options.suites and options.fresh is not None:
        counts = {cases.SEVERAL: options.several, cases.ONE: options.one}
        counts[cases.GENERATED] = options.generated
        found += cases.fresh(options.fresh, options.first_seed, counts)
    names = runner.cases([case.name for case in found], options)
    found = [case for case in found if case.name in names]
    return [case.sample(runner.QUICK_ROWS) for case in found] if options.quick else found


def main(arguments: Sequence[str] | None = None) -> pd.DataFrame:
    """Run what is missing, write the tables, and return the results that were asked for."""
    options = parser().parse_args(arguments)
    if "sketch" in options.methods and options.sketch is None:
        raise SystemExit("The method 'sketch' needs its script: name that with --sketch.")
    found = chosen_cases(options)
    tasks = [
        runner.Task(
            {"dataset": case.name, "method": method, "seed": seed},
            partial(entrants.measure, case, method, seed, options.quick, options.sketch),
        )
        for seed in range(options.seeds)
        for case in found
        for method in options.methods
    ]
    # The file may hold more, such as the untuned half, which must then stay out of sight.
    results = runner.run("suite", tasks, options)
    results = pd.DataFrame([task.key for task in tasks]).merge(results)
    shown = scores.board(results, found, scores.recorded(options.peers))
    runner.report("suite", shown, results, options)
    return results
