"""The commands' options, and the estimator's arguments that they stand for."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option


class ModelName(StrEnum):
    """The models that can be fitted."""

    WARPED_MIXTURE = "warped-mixture"
    WARPED_DENSITY = "warped-density"
    GAUSSIAN_MIXTURE = "gaussian-mixture"


class WarpName(StrEnum):
    """The values of the estimator's ``warp``."""

    AUTO = "auto"
    GP = "gp"
    NONE = "none"


class MethodName(StrEnum):
    """The values of the estimator's ``method``."""

    AUTO = "auto"
    EXACT = "exact"
    BASIS = "basis"
    VARIATIONAL = "variational"


def _count(*names: str, help: str) -> Any:
    return Option(*names, min=1, metavar="N", help=help)


TablePath = Annotated[
    str, Argument(metavar="TABLE", help="A CSV, TSV, .xlsx or Parquet file; - for standard input.")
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
Columns = Annotated[str | None, Option(metavar="A,B", help="Fit exactly these columns.")]
Ignore = Annotated[
    list[str] | None, Option(metavar="COL", help="Leave this column out. May be repeated.")
]
Truth = Annotated[
    str | None, Option(metavar="COL", help="A column of true classes, only to score and colour.")
]
Known = Annotated[
    str | None,
    Option(metavar="COL", help="A column of classes to spread, empty where they are unknown."),
]
Given = Annotated[
    list[str] | None,
    Option(metavar="COL=NUMBER", help="A value that the rows must have. May be repeated."),
]
FalseAlarmRate = Annotated[
    float, Option(metavar="SHARE", help="The share of ordinary rows that may be called novel.")
]
Coverage = Annotated[float, Option(metavar="SHARE", help="The probability of each interval.")]
Seed = Annotated[
    int, Option(min=0, max=2**32 - 1, metavar="N", help="The same seed gives the same result.")
]
Warp = Annotated[WarpName | None, Option(help="Whether to warp; chosen by evidence if not given.")]
Method = Annotated[MethodName, Option(help="How to compute; auto goes by the table's size.")]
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
Overwrite = Annotated[bool, Option("--overwrite", help="Replace earlier results.")]
Quiet = Annotated[bool, Option("--quiet", help="Show no progress.")]
Rows = Annotated[int, _count("-n", "--rows", help="How many rows to draw.")]
PriorColumns = Annotated[int, _count("--n-columns", help="How many columns to draw.")]
PriorLatentDim = Annotated[int, _count(help="The latent dimension.")]

_FIXED: dict[ModelName, dict[str, Any]] = {
    ModelName.WARPED_MIXTURE: {},
    ModelName.WARPED_DENSITY: {"max_clusters": 1},
    ModelName.GAUSSIAN_MIXTURE: {"warp": "none"},
}


def estimator_arguments(model: ModelName, **options: Any) -> dict[str, Any]:
    """The options that were given and those that the model fixes, which must not conflict."""
    given = {name: value for name, value in options.items() if value is not None}
    for name, value in _FIXED[model].items():
        if given.setdefault(name, value) != value:
            option = "--" + name.replace("_", "-")
            raise ValueError(
                f"--model {model} means {option} {value}, so it cannot go with "
                f"{option} {given[name]}"
            )
    return given


def as_options(verdict: str) -> str:
    """The library's verdict, with its advice in terms of the command's options."""
    for name in "chains", "warmup", "draws":
        verdict = verdict.replace(f"n_{name}=", f"--{name} ").replace(f"n_{name}", f"--{name}")
    return verdict
