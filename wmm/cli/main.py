"""The commands, and how their failures reach the user."""

import os
import sys
from collections.abc import Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Annotated

import typer

from wmm.cli import options
from wmm.cli.catalogue import ModelName, build
from wmm.cli.runtime import collecting_seldom, computing

app = typer.Typer(
    help="Clusters of any shape, with uncertainty, a density and a map. Try `wmm demo`.",
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


@app.command()
def demo(
    out: options.Folder = Path("wmm-demo"),
    seed: options.Seed = 0,
    overwrite: options.Overwrite = False,
    quiet: options.Quiet = False,
) -> None:
    """Fit a built-in example and show what came out."""
    from wmm.cli.fitting import fit_example

    with computing():
        fit_example(
            out, build("warped-mixture", {"random_state": seed, "verbose": not quiet}), overwrite
        )


@app.command()
def fit(
    table: options.TablePath,
    out: options.FolderOrDefault = None,
    model: options.Model = ModelName["warped-mixture"],
    columns: options.Columns = None,
    ignore: options.Ignore = None,
    show: options.Show = None,
    no_rows: options.NoRows = False,
    truth: options.Truth = None,
    known: options.Known = None,
    sequence: options.Sequence = None,
    noise: options.Noise = None,
    types: options.Types = None,
    categories: options.Categories = False,
    weights: options.Weights = None,
    seed: options.Seed = 0,
    latent_dim: options.LatentDim = None,
    warp: options.Warp = None,
    clusters: options.Clusters = None,
    max_clusters: options.MaxClusters = None,
    method: options.Method = None,
    chains: options.Chains = None,
    warmup: options.Warmup = None,
    draws: options.Draws = None,
    max_time: options.MaxTime = None,
    settings: options.Settings = None,
    header: options.Header = None,
    sheet: options.Sheet = None,
    missing: options.Missing = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
    quiet: options.Quiet = False,
) -> None:
    """Find a table's clusters, or map it; write labels, a model and pictures."""
    from wmm.cli.fitting import fit_table
    from wmm.cli.inputs import Choice, pairs
    from wmm.cli.reading import Reading
    from wmm.cli.source import Sharing

    arguments = {
        "latent_dim": latent_dim,
        "warp": warp and warp.value,
        "n_clusters": clusters,
        "max_clusters": max_clusters,
        "method": method and method.value,
        "n_chains": chains,
        "n_warmup": warmup,
        "n_draws": draws,
        "max_time": max_time,
        "random_state": seed,
        "verbose": not quiet,
    }
    estimator = build(model, arguments, pairs("--set", settings or ()))
    choice = Choice(
        columns, ignore or (), truth, known, sequence, noise or (), types or (), categories, weights
    )
    out = out or Path("wmm-" + ("stdin" if table == "-" else Path(table).stem))
    reading = Reading(table, header, sheet, missing or ())
    with computing(scheduler):
        fit_table(reading, out, choice, Sharing(show or (), not no_rows), estimator, overwrite)


@app.command()
def cut(
    model: options.ModelPath,
    clusters: options.Level,
    out: options.Folder = Path("wmm-cut"),
    no_rows: options.NoRows = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Write a fit's results for another number of clusters, without fitting again."""
    from wmm.cli.cutting import cut_model
    from wmm.cli.results import Destination

    with computing():
        cut_model(model, clusters, Destination(out, overwrite), not no_rows)


@app.command()
def compare(
    table: options.TablePath,
    models: options.Models = None,
    columns: options.Columns = None,
    ignore: options.Ignore = None,
    folds: Annotated[int, typer.Option(min=2, metavar="N", help="How many folds.")] = 5,
    seed: options.Seed = 0,
    warmup: options.Warmup = None,
    draws: options.Draws = None,
    header: options.Header = None,
    sheet: options.Sheet = None,
    missing: options.Missing = None,
    scheduler: options.Scheduler = None,
    quiet: options.Quiet = False,
) -> None:
    """Rank the models by held-out density, and say whether the warp is worth having."""
    from wmm.cli.comparing import compare_table
    from wmm.cli.inputs import Choice
    from wmm.cli.reading import Reading

    arguments = {"n_warmup": warmup, "n_draws": draws, "random_state": seed}
    names = [model.value for model in models or ()]
    reading = Reading(table, header, sheet, missing or ())
    with computing(scheduler):
        compare_table(reading, Choice(columns, ignore or ()), names, folds, arguments, quiet)


@app.command()
def predict(
    model: options.ModelPath,
    table: options.TablePath,
    out: options.File = None,
    false_alarm_rate: options.FalseAlarmRate = 0.01,
    sequence: options.Sequence = None,
    header: options.Header = None,
    sheet: options.Sheet = None,
    missing: options.Missing = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
    quiet: options.Quiet = False,
) -> None:
    """Give new rows their cluster, density, place on the map and p-value."""
    from wmm.cli.predicting import predict_table
    from wmm.cli.reading import Reading

    reading = Reading(table, header, sheet, missing or ())
    with computing(scheduler):
        predict_table(model, reading, sequence, false_alarm_rate, out, overwrite, quiet)


@app.command()
def impute(
    model: options.ModelPath,
    table: options.TablePath,
    out: options.File = None,
    coverage: options.Coverage = 0.9,
    sequence: options.Sequence = None,
    header: options.Header = None,
    sheet: options.Sheet = None,
    missing: options.Missing = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
    quiet: options.Quiet = False,
) -> None:
    """Fill in a table's empty cells, with an interval for each."""
    from wmm.cli.predicting import impute_table
    from wmm.cli.reading import Reading

    reading = Reading(table, header, sheet, missing or ())
    with computing(scheduler):
        impute_table(model, reading, sequence, coverage, out, overwrite, quiet)


@app.command()
def sample(
    model: options.ModelPath,
    rows: options.Rows = 500,
    given: options.Given = None,
    out: options.File = None,
    seed: options.Seed = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Draw new rows from a fitted model."""
    from wmm.cli.sampling import sample_model

    with computing():
        sample_model(model, rows, given or (), seed, out, overwrite)


@app.command()
def split(
    model: options.ModelPath,
    points: options.Points,
    node: options.Node = 0,
    out: options.Folder = Path("wmm-split"),
    no_rows: options.NoRows = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Give a map of a hierarchical GTM children at points that you choose."""
    from wmm.cli.results import Destination
    from wmm.cli.splitting import split_model

    with computing():
        split_model(model, node, points, Destination(out, overwrite), not no_rows)


@app.command()
def prior(
    rows: options.Rows = 300,
    columns: options.PriorColumns = 2,
    latent_dim: options.PriorLatentDim = 2,
    max_clusters: options.MaxClusters = None,
    out: options.Folder = Path("wmm-prior"),
    seed: options.Seed = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Draw a table from the prior, and picture it."""
    from wmm.cli.drawing import sample_from_prior

    with computing():
        sample_from_prior(rows, columns, latent_dim, max_clusters, seed, out, overwrite)


def run(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status; a failure is one line on standard error."""
    command = typer.main.get_command(app)
    words = list(sys.argv[1:] if arguments is None else arguments)
    # Typer's own loop would print the usage with each error, and nothing for a closed pipe.
    try:
        with collecting_seldom(), command.make_context("wmm", words or ["--help"]) as context:
            command.invoke(context)
        sys.stdout.flush()
    except typer.Exit as stop:
        return stop.exit_code
    except typer.TyperException as error:
        return _fail(error.format_message(), 2)
    except KeyboardInterrupt as stop:
        return _fail(str(stop) or "interrupted", 130)
    except BrokenPipeError:
        # Python flushes once more as it exits, and would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _fail("the output pipe was closed before everything was written")
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        return _fail("there is not enough memory; try fewer rows or columns")
    except CancelledError:
        return _fail("the scheduler cancelled the work, or the connection to it was lost")
    except (ValueError, ImportError, FloatingPointError) as error:
        return _fail(str(error))
    return 0


def _fail(cause: str, status: int = 1) -> int:
    print("wmm:", " ".join(cause.splitlines()), file=sys.stderr)
    return status
