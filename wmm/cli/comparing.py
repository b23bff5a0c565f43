"""``wmm compare``: which model has the best density on a table, and whether the warp helps."""

from collections.abc import Mapping, Sequence
from typing import Any

from wmm.cli.catalogue import build
from wmm.cli.inputs import Choice, choose
from wmm.cli.reading import Reading
from wmm.cli.streams import say
from wmm.cli.summary import describe_columns
from wmm.comparison import KernelDensity, compare, default_models
from wmm.wording import counted


def compare_table(
    reading: Reading,
    choice: Choice,
    names: Sequence[str],
    folds: int,
    arguments: Mapping[str, Any],
    quiet: bool,
) -> None:
    """Print the comparison of the models called `names`, or else of the usual ones."""
    models = {name: build(name, arguments) for name in names} | {"KDE": KernelDensity()}
    if not names:
        models = default_models(**{k: value for k, value in arguments.items() if value is not None})
    table = reading.whole()
    say(table.understood)
    measurements = choose(table, choice).measurements
    say(*describe_columns(measurements))
    found = compare(
        measurements.values,
        models,
        n_folds=folds,
        missing_values=reading.missing_values(table),
        random_state=arguments["random_state"],
        verbose=not quiet,
    )
    rows = counted(len(found.log_densities), "row")
    say("", f"Mean log density of {rows} held out in {folds} folds:", *str(found).splitlines())
