"""Checking `WarpedMixture`'s arguments against a table, before any work starts."""

from typing import Any, get_args

import numpy as np

from wmm.diagnostics import judge
from wmm.estimators.checks import check_choice, check_count, check_latent_dim
from wmm.inference.mcmc.driver import Method, Plan
from wmm.inference.modes.initial_states import Problem
from wmm.inference.modes.search import LADDER, Options
from wmm.inference.pipeline import Request, Table
from wmm.models import Priors

MAX_CLUSTERS = 256  # that may be asked for
# The arguments that only a sampler can honour, with the values that ask for nothing.
OF_SAMPLER = {
    "latent_dim": "auto",
    "priors": None,
    "join": True,
    "search": True,
    "n_chains": 2,
    "n_warmup": 200,
    "n_draws": None,
}
MOST_ROWS = {"exact": 2_000, "basis": 50_000}
# The unwarped model costs columns³.
MAX_WEIGHED_COLUMNS, MOST_UNWARPED_COLUMNS = 40, 128


def check_arguments(given: dict[str, Any]) -> None:
    """Refuse arguments that make no sense for any table."""
    check_choice("warp", given["warp"], ("auto", "gp", "none"))
    check_choice("method", given["method"], get_args(Method))
    check_count("latent_dim", given["latent_dim"], "auto")
    for name in "join", "search":
        check_choice(name, given[name], (True, False))
    check_count("n_clusters", given["n_clusters"], None, most=MAX_CLUSTERS)
    for name in "max_clusters", "n_draws":
        check_count(name, given[name], None)
    for name in "n_chains", "n_warmup":
        check_count(name, given[name])
    if not isinstance(given["priors"], Priors | None):
        raise ValueError(f"priors must be a wmm.Priors or None, not {given['priors']!r}.")
    if given["warp"] == "none" and given["method"] == "basis":
        raise ValueError(
            "method='basis' is a way to compute the warp, so it cannot go with warp='none'."
        )
    if (given["n_clusters"] or 0) > (given["max_clusters"] or MAX_CLUSTERS):
        raise ValueError("n_clusters cannot be above max_clusters.")
    if given["n_clusters"] and not given["join"]:
        raise ValueError("n_clusters picks a level of the tree, and join=False has no tree.")
    if given["method"] == "quick" and (asked := asked_of_sampler(given)):
        raise ValueError(
            f"method='quick' has no warp and no chains, so it cannot honour {asked[0]}="
            f"{given[asked[0]]!r}: use method='auto'."
        )


def asked_of_sampler(given: dict[str, Any]) -> list[str]:
    """The arguments that ask for something that only a sampled fit has."""
    asked = [name for name, default in OF_SAMPLER.items() if given[name] != default]
    return asked + ["warp"] * (given["warp"] == "gp")


def request(given: dict[str, Any], whole: Table) -> Request:
    """What to ask of the sampler, for the table that is fitted."""
    table, rounding = map(whole.columns.numbers, (whole.rows, whole.rounding[None]))
    warp, latent_dim, method = given["warp"], given["latent_dim"], given["method"]
    rows, columns = table.shape
    if not columns:
        raise ValueError("The sampler needs a column of numbers that varies: use method='quick'.")
    if method == "exact" and warp != "none" and np.isnan(table).any():
        raise ValueError("method='exact' cannot warp a table with missing cells: use 'auto'.")
    limit = (
        MOST_ROWS["basis"] if warp == "none" and method == "exact" else MOST_ROWS.get(method, rows)
    )
    if rows > limit:
        raise ValueError(
            f"method={method!r} takes at most {limit:,} rows, not {rows:,}: use method='auto'."
        )
    if latent_dim != "auto" and warp != "none":
        check_latent_dim(latent_dim, columns)
    if warp == "none" and latent_dim not in ("auto", columns):
        raise ValueError(
            f"Without a warp the latent space is the table, "
            f"so latent_dim must be {columns} or 'auto'."
        )
    if warp == "none" and columns > MOST_UNWARPED_COLUMNS:
        raise ValueError(
            f"warp='none' takes at most {MOST_UNWARPED_COLUMNS} columns, not {columns}: "
            "use warp='auto'."
        )
    dims = (
        tuple(dim for dim in LADDER if dim <= columns)
        if latent_dim == "auto"
        else (int(latent_dim),)
    )
    is_weighed = (
        warp == "auto" and latent_dim in ("auto", columns) and columns <= MAX_WEIGHED_COLUMNS
    )
    options = Options(() if warp == "none" else dims, warp == "none" or is_weighed, given["search"])
    sampling = {name: given[name] for name in ("method", "n_chains", "n_warmup", "n_draws", "join")}
    priors = given["priors"] or Priors()
    problem = Problem(table, rounding[0], priors, given["max_clusters"], whole.classes)
    return Request(problem, options, Plan(**sampling, judge=judge))
