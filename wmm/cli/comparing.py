"""``wmm compare``: whether the warp is worth having on a table."""

from collections.abc import Mapping, Sequence
from typing import Any

from wmm.cli.streams import say
from wmm.cli.summary import counted, describe_columns
from wmm.comparison import compare, default_models
from wmm.io.columns import choose_measurements
from wmm.io.tables import read_table


def compare_table(
    source: str,
    columns: str | None,
    ignore: Sequence[str],
    folds: int,
    arguments: Mapping[str, Any],
    quiet: bool,
) -> None:
    """Print the comparison on the table at `source`. Both mixtures get the `arguments`."""
    table = read_table(source)
    say(table.understood)
    names = None if columns is None else columns.split(",")
    measurements = choose_measurements(table, names, ignore)
    say(*describe_columns(measurements))
    found = compare(
        measurements.values,
        default_models(**arguments),
        n_folds=folds,
        random_state=arguments["random_state"],
        verbose=not quiet,
    )
    rows = counted(len(found.log_densities), "row")
    say("", f"Mean log density of {rows} held out in {folds} folds:", *str(found).splitlines())
