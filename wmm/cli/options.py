"""The commands' options."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from wmm.cli.catalogue import ModelName


class WarpName(StrEnum):
    """The values of the estimator's ``warp``."""

    AUTO = "auto"
    GP = "gp"
    NONE = "none"


class MethodName(StrEnum):
    """The values of the estimator's ``method``."""

    AUTO = "auto"
    QUICK = "quick"
    EXACT = "exact"
    BASIS = "basis"
    VARIATIONAL = "variational"


def _count(*names: str, help: str) -> Any:
    return Option(*names, min=1, metavar="N", help=help)


TablePath = Annotated[
    str, Argument(metavar="TABLE", help="A CSV, TSV, .xlsx or Parquet file; - for standard input.")
]
Header = Annotated[
    bool | None,
    Option("--header/--no-header", help="Whether the first row names the columns."),
]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet to read.")]
Missing = Annotated[
    list[str] | None,
    Option(
        metavar="CODE",
        help="A word or number for an empty cell; none keeps codes such as -999. May be repeated.",
    ),
]
ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A model.nc that `wmm fit` wrote.")]
Folder = Annotated[Path, Option(metavar="DIR", help="The folder for the results.")]
FolderOrDefault = Annotated[
    Path | None,
    Option(metavar="DIR", help="The folder for the results; wmm-<table's name> if not given."),
]
File = Annotated[
    Path | None, Option(metavar="FILE", help="The CSV file to write; standard output if not given.")
]
Model = Annotated[ModelName, Option(help="The model to fit.")]
Models = Annotated[
    list[ModelName] | None,
    Option("--model", help="Compare just this model with KDE. May be repeated."),
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="An argument of the estimator. May be repeated."),
]
Noise = Annotated[
    list[str] | None,
    Option(
        metavar="COL=KIND", help="For a GTM: bernoulli, categorical or poisson. May be repeated."
    ),
]
Types = Annotated[
    list[str] | None,
    Option(
        "--type",
        metavar="COL=KIND",
        help="continuous, positive, share, count, ordinal, binary, category or angle. "
        "May be repeated.",
    ),
]
Categories = Annotated[bool, Option("--categories", help="Fit the columns of words too.")]
Weights = Annotated[
    str | None, Option(metavar="COL", help="A column that says how many times each row counts.")
]
Sequence = Annotated[
    str | None, Option(metavar="COL", help="For temporal-gtm: a column that names each sequence.")
]
Node = Annotated[int, Option(min=0, metavar="N", help="The leaf to split.")]
Points = Annotated[
    list[str], Option("--at", metavar="X,Y", help="A child's place on that map. Give two or more.")
]
Columns = Annotated[str | None, Option(metavar="A,B", help="Fit exactly these columns.")]
Ignore = Annotated[
    list[str] | None, Option(metavar="COL", help="Leave this column out. May be repeated.")
]
Show = Annotated[
    list[str] | None,
    Option(metavar="COL", help="Put this left-out column on the page. May be repeated."),
]
NoRows = Annotated[bool, Option("--no-rows", help="Write a page that holds no rows.")]
Truth = Annotated[
    str | None, Option(metavar="COL", help="A column of true classes, only to score and colour.")
]
Known = Annotated[
    str | None,
    Option(metavar="COL", help="A column of classes to spread, empty where they are unknown."),
]
Given = Annotated[
    list[str] | None,
    Option(metavar="COL=VALUE", help="A value that the rows must have. May be repeated."),
]
FalseAlarmRate = Annotated[
    float, Option(metavar="SHARE", help="The share of ordinary rows that may be called novel.")
]
Coverage = Annotated[float, Option(metavar="SHARE", help="The probability of each interval.")]
Seed = Annotated[
    int, Option(min=0, max=2**32 - 1, metavar="N", help="The same seed gives the same result.")
]
Warp = Annotated[WarpName | None, Option(help="Whether to warp; chosen by evidence if not given.")]
Method = Annotated[
    MethodName | None,
    Option(help="How to compute; by size if not given. quick takes seconds, and has no warp."),
]
Clusters = Annotated[
    int | None,
    Option(min=1, metavar="K", help="The number of clusters; the likeliest if not given."),
]
Level = Annotated[int, Argument(min=1, metavar="K", help="The number of clusters.")]
LatentDim = Annotated[int | None, _count(help="The latent dimension; chosen if not given.")]
MaxClusters = Annotated[int | None, _count(help="The most components; no limit if not given.")]
Chains = Annotated[int | None, _count(help="How many chains to run.")]
Warmup = Annotated[int | None, _count(help="Warm-up sweeps a chain.")]
Draws = Annotated[int | None, _count(help="Draws a chain; until the chains agree if not given.")]
MaxTime = Annotated[
    float | None, Option(metavar="SECONDS", help="Settle for the best answer after this long.")
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace earlier results, and nothing else.")
]
Quiet = Annotated[bool, Option("--quiet", help="Show no progress.")]
Rows = Annotated[int, _count("-n", "--rows", help="How many rows to draw.")]
PriorColumns = Annotated[int, _count("--n-columns", help="How many columns to draw.")]
PriorLatentDim = Annotated[int, _count(help="The latent dimension.")]
