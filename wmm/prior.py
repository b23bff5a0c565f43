"""Drawing a table from the generative program."""

from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np
from numpyro import handlers

from wmm.estimators.settings import MOST_ROWS
from wmm.inference.summaries.partitions import by_size
from wmm.models import LogNormal, Priors, warped_mixture

# The priors for fitting are vague, and sparing of clusters: most of their draws are one dull blob.
SHOWCASE = replace(
    Priors(),
    concentration=LogNormal(1.0),
    mean_precision=LogNormal(0.1),
    extra_dof=LogNormal(3.0),
    spread=LogNormal(0.05),
    rbf=LogNormal(1.0),
    linear=LogNormal(0.3),
    noise=LogNormal(3e-4),
)


class PriorDraw(NamedTuple):
    """One table from the prior, with what lies behind it."""

    table: np.ndarray  # (rows, columns)
    latent: np.ndarray  # (rows, latent)
    labels: np.ndarray  # (rows,), numbered from zero by size


def sample_prior(
    n_rows: int = 300,
    n_columns: int = 2,
    *,
    latent_dim: int = 2,
    priors: Priors = SHOWCASE,
    max_clusters: int | None = None,
    random_state: int | None = None,
) -> PriorDraw:
    """Run `wmm.models.warped_mixture` forwards.

    By default the hyperparameters are fixed at values that give a few curved clusters, with η = 1.
    Pass ``priors=wmm.Priors()`` for the priors that a fit uses.
    """
    if min(n_rows, n_columns, latent_dim, 1 if max_clusters is None else max_clusters) < 1:
        raise ValueError("n_rows, n_columns, latent_dim and max_clusters must be at least 1.")
    if n_rows > MOST_ROWS["exact"]:
        raise ValueError(f"The prior can draw at most {MOST_ROWS['exact']:,} rows, not {n_rows:,}.")

    def run(key: jax.Array, truncation: int) -> dict[str, jax.Array]:
        program = handlers.trace(handlers.seed(warped_mixture, key))
        sites = program.get_trace(
            n_rows,
            n_columns,
            latent_dim,
            priors=priors,
            max_clusters=max_clusters,
            truncation=truncation,
        )
        return {name: sites[name]["value"] for name in ("table", "latent", "labels", "truncated")}

    seed, truncation = int(np.random.default_rng(random_state).integers(2**31)), 64
    with jax.enable_x64(True):
        while True:
            sites = jax.jit(run, static_argnums=1)(jax.random.key(seed), truncation)
            drawn = jax.tree.map(np.array, sites)
            if not drawn["truncated"].any():
                break
            truncation *= 4
    return PriorDraw(drawn["table"].T, drawn["latent"], by_size(drawn["labels"]))
