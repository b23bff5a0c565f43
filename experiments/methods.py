"""The rows of the tables by name, and the measures that are taken of them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.cluster import HDBSCAN
from sklearn.metrics import adjusted_rand_score, rand_score

from experiments.peers import BayesianMixture, ColumnKernelDensity, ManifoldParzen, MixtureByBIC
from experiments.runner import Row
from wmm import Priors, WarpedMixture
from wmm.comparison import KernelDensity

PEERS: dict[str, Callable[[int], Any]] = {
    "kde": lambda _: KernelDensity(scale=False),
    "kde_per_column": lambda _: ColumnKernelDensity(),
    "gmm_bic": MixtureByBIC,
    "bayesian_gmm": lambda seed: BayesianMixture(n_components=20, max_iter=500, random_state=seed),
    "manifold_parzen": lambda _: ManifoldParzen(),
    "hdbscan": lambda _: HDBSCAN(copy=True),
}
# A name that ends in _qd has as many latent dimensions as the table has columns.
PAPER: dict[str, dict[str, Any]] = {
    "iwmm_q2": {"warp": "gp", "latent_dim": 2},
    "igmm": {"warp": "none"},
    "iwmm_qd": {"warp": "gp"},
    "wm_q2": {"warp": "gp", "latent_dim": 2, "max_clusters": 1},
    "wm_qd": {"warp": "gp", "max_clusters": 1},
}
PAPER_DRAWS = 150
QUICK = {"latent_dim": 2, "warp": "gp", "search": False, "n_warmup": 10, "n_draws": 8}


def build(method: str, columns: int, seed: int, quick: bool) -> Any:
    """An unfitted estimator: "default", or one of `PEERS` or `PAPER`."""
    if method in PEERS:
        return PEERS[method](seed)
    arguments: dict[str, Any] = {}
    if method != "default":
        arguments = {"priors": Priors.paper(), "scale": False, "join": False}
        arguments |= {"n_draws": PAPER_DRAWS, "latent_dim": columns} | PAPER[method]
    if quick:
        arguments = QUICK | arguments | {"n_draws": QUICK["n_draws"]}
    return WarpedMixture(random_state=seed, **arguments)


def distinct(methods: list[str], columns: int) -> list[str]:
    """The methods to run on a table: with two columns, Q = D is Q = 2."""
    return list(dict.fromkeys(m.replace("_qd", "_q2") if columns == 2 else m for m in methods))


def account(model: object) -> Row:
    """What one of our fits chose, and how far it trusts itself; nothing for a peer."""
    if not isinstance(model, WarpedMixture):
        return {}
    chosen = {"warp": model.warp_, "latent_dim": model.latent_dim_, "clusters": model.n_clusters_}
    return chosen | {"ok": int(model.diagnostics_.ok), "verdict": model.diagnostics_.verdict}


def agreement(truth: np.ndarray, found: np.ndarray) -> Row:
    """Rand indices over the rows that have a class. What HDBSCAN calls noise is one more group."""
    pair = truth[truth >= 0], found[truth >= 0]
    return {
        "rand": rand_score(*pair),
        "adjusted_rand": adjusted_rand_score(*pair),
        "clusters": len(np.unique(found[found >= 0])),
    }
