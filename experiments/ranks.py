"""Simulation-based calibration: where the truth ranks among a chain's draws.

If a table comes from the prior and the chain samples its posterior, every rank is equally likely.
The chain starts from one cluster and knows nothing of the truth, so slow mixing shows too.
"""

from functools import cache

import jax
import numpy as np
from numpyro import handlers
from scipy.stats import chisquare

from experiments.runner import QUICK_ROWS, Row
from wmm.inference.mcmc.chain import SETTLING, fix_tuning, sample, warm_up, with_room
from wmm.inference.mcmc.linearise import log_joint
from wmm.inference.modes.initial_states import Problem, Recipe, start
from wmm.inference.runtime.compilation import pad
from wmm.inference.runtime.workers import working
from wmm.inference.summaries.partitions import by_size
from wmm.models import LogNormal, Priors, warped_mixture
from wmm.models.joint import Position, State, Target
from wmm.models.priors import SCALARS

ROWS, COLUMNS, LATENT = 20, 2, 2
DRAWS, BINS = 39, 10  # the 40 possible ranks fill the bins evenly
# The priors for fitting seldom put a second cluster among twenty rows.
PRIORS = Priors(
    concentration=LogNormal(1.0, 0.5),
    mean_precision=LogNormal(0.2, 0.5),
    extra_dof=LogNormal(6.0, 0.5),
    spread=LogNormal(0.2, 0.5),
    rbf=LogNormal(0.7, 0.5),
    linear=LogNormal(0.3, 0.5),
    noise=LogNormal(0.05, 0.7),
    axis_log_sd=0.3,
)
OF_THE_STATE = ("clusters", "largest_cluster", "pair_together", "pair_distance", "log_joint")
QUANTITIES = (*SCALARS, *OF_THE_STATE)


def quantities(target: Target, state: State) -> np.ndarray:
    """The `QUANTITIES`, none of which changes under relabelling or rotation."""
    labels = np.asarray(state.labels)[target.mask > 0]
    standard, latent = map(np.asarray, state.position)
    sizes = np.unique(labels, return_counts=True)[1]
    pair = labels[0] == labels[1], np.linalg.norm(latent[0] - latent[1])
    joint = log_joint(target, state)[0]
    return np.array([*standard[: len(SCALARS)], len(sizes), sizes.max(), *pair, joint])


def rank(truth: np.ndarray, draws: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """How many of the (draws, quantities) lie below the truth, with ties split at random."""
    return (draws < truth).sum(0) + rng.integers((draws == truth).sum(0) + 1)


def histogram(ranks: np.ndarray) -> np.ndarray:
    """The number of ranks in each of `BINS` equal bins."""
    return np.bincount(ranks.astype(int) * BINS // (DRAWS + 1), minlength=BINS)


def uniformity(ranks: np.ndarray) -> float:
    """The p-value of Pearson's test, which needs fifty ranks or more."""
    return float(chisquare(histogram(ranks)).pvalue)


def measure(seed: int, quick: bool) -> Row:
    """Draw a table from the prior, sample its posterior, and rank each true quantity."""
    rows, sweeps, thinning = (QUICK_ROWS, 3, 1) if quick else (ROWS, 40, 12)
    with jax.enable_x64(True):
        table, standard, latent, labels = map(
            np.array, _simulator(rows)(jax.random.key(seed, impl="rbg"))
        )
    rng, problem = np.random.default_rng(seed), Problem(table.T, np.zeros(COLUMNS), PRIORS)
    with working():
        chain = start(problem, Recipe(np.zeros(rows, int), LATENT, "flat"), rng)
        chain = fix_tuning(warm_up(chain, [sweeps] * 4, SETTLING), sweeps)
        chain, states, info = sample(chain, DRAWS, thinning)
    target, size = with_room(chain.target, labels), len(chain.target.mask)
    truth = State(Position(standard, pad(latent, size)), pad(by_size(labels), size))
    values = np.array([quantities(target, state) for state in (truth, *states)])
    ranks = dict(zip(QUANTITIES, rank(values[0], values[1:], rng).tolist(), strict=True))
    return ranks | {"acceptance": np.mean(info.acceptance), "diverged": np.mean(info.diverged)}


@cache
def _simulator(rows: int) -> jax.stages.Wrapped:
    def simulate(key: jax.Array) -> list[jax.Array]:
        program = handlers.trace(handlers.seed(warped_mixture, key))
        sites = program.get_trace(rows, COLUMNS, LATENT, priors=PRIORS)
        return [sites[name]["value"] for name in ("table", "hyperparameters", "latent", "labels")]

    return jax.jit(simulate)
