"""The baseline: our own NumPyro program under stock ``HMCGibbs(NUTS)``.

NUTS moves the latent points and hyperparameters by autodiff, with a diagonal mass matrix. The
labels, sticks, means and precisions all have exact conditionals, so the Gibbs function draws them.
"""

import time
from collections.abc import Iterator
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro.infer import NUTS, HMCGibbs, init_to_value
from sklearn.metrics import adjusted_rand_score

from wmm.inference.summaries.partitions import summarise
from wmm.models import LogNormal, Priors, warped_mixture
from wmm.models.arrays import Array
from wmm.models.joint import Position, State
from wmm.models.latent import normal_wishart
from wmm.models.priors import HyperPrior, constrain, hyper_prior

TRUNCATION = 12
Sites = dict[str, Array]


def gibbs(prior: HyperPrior, rng_key: Array, gibbs_sites: Sites, hmc_sites: Sites) -> Sites:
    """Draw the components given the labels, then the labels given the components."""
    hypers, latent = constrain(prior, prior.standardised(hmc_sites)), hmc_sites["latent"]
    keys = jax.random.split(rng_key, 4)
    membership = jax.nn.one_hot(gibbs_sites["labels"], TRUNCATION)
    seen = normal_wishart.statistics(latent, membership, jnp.zeros(latent.shape[1]))
    after = normal_wishart.posterior(hypers.component, seen)
    later = len(latent) - jnp.cumsum(seen.size)
    sticks = dist.Beta(1 + seen.size[:-1], hypers.concentration + later[:-1]).sample(keys[0])
    sticks = jnp.clip(sticks, 1e-12, 1 - 1e-12)
    roots = jnp.asarray(dist.WishartCholesky(after.dof, rate_matrix=after.scatter).sample(keys[1]))
    precisions = after.mean_precision[:, None, None] * roots @ roots.mT
    means = jnp.asarray(dist.MultivariateNormal(after.mean, None, precisions).sample(keys[2]))
    weights = jnp.append(sticks, 1) * jnp.append(1, jnp.cumprod(1 - sticks))
    scores = jnp.log(weights) + normal_wishart.Ellipsoids(means, roots).normal_log_density(latent)
    labels = jax.random.categorical(keys[3], scores)
    return {"labels": labels, "sticks": sticks, "precision_roots": roots, "means": means}


def draws(
    table: np.ndarray, start: State, priors: Priors, *, warmup: int, depth: int, seed: int = 0
) -> Iterator[State]:
    """Every sweep's state, warm-up included. Call it with float64 enabled.

    `depth` is NUTS's greatest tree depth.
    """
    assert start.position.latent is not None
    latent_dim = start.position.latent.shape[1]
    prior = hyper_prior(priors, latent_dim, np.zeros(table.shape[1]))
    model = partial(
        warped_mixture,
        len(table),
        table.shape[1],
        latent_dim,
        observed=jnp.asarray(table),
        priors=priors,
        truncation=TRUNCATION,
    )
    values = prior.named(np.asarray(start.position.standard))
    # NUTS holds each free hyperparameter as its logarithm.
    unconstrained = jax.tree.map(np.log, values) | {"latent": start.position.latent}
    values["latent"] = np.asarray(start.position.latent)
    first_key, chain_key = jax.random.split(jax.random.PRNGKey(seed))
    sites = jax.jit(partial(gibbs, prior))(first_key, {"labels": start.labels}, values)
    sites["labels"] = start.labels
    inner = NUTS(model, max_tree_depth=depth, init_strategy=init_to_value(values=values))
    kernel = HMCGibbs(inner, gibbs_fn=partial(gibbs, prior), gibbs_sites=list(sites))
    # Compiled whole, the first state is ready several times sooner than operation by operation.
    state = jax.jit(lambda key: kernel.init(key, warmup, sites | unconstrained, (), {}))(chain_key)
    sweep = jax.jit(lambda state: kernel.sample(state, (), {}))
    standardised = jax.jit(lambda logs: prior.standardised(jax.tree.map(jnp.exp, logs)))
    while True:
        state = sweep(state)
        drawn, standard = jax.tree.map(np.asarray, (state.z, standardised(state.z)))
        yield State(Position(standard, drawn["latent"]), drawn["labels"])


def time_to_index(
    table: np.ndarray, truth: np.ndarray, index: float, limit: float
) -> dict[str, float]:
    """Run from the paper's start, X = Y, until the later half of the draws sums up to `index`.

    The time is the processor's, which for this single chain on one core is also the clock's. The
    concentration's prior is centred on the paper's η = 1: with no split move, the baseline would
    hardly ever open a cluster under our sparser default.
    """
    table = (table - table.mean(0)) / table.std(0)
    priors = Priors(concentration=LogNormal(1.0, 1.0))
    standard = np.zeros_like(hyper_prior(priors, table.shape[1], table[0]).log_sd)
    start = State(Position(standard, table), np.zeros(len(table), int))
    began, history, reached, next_check = time.process_time(), [], 0.0, 20
    with jax.enable_x64(True):
        for state in draws(table, start, priors, warmup=500, depth=8):
            history.append(state.labels)
            seconds = time.process_time() - began
            if len(history) >= next_check or seconds > limit:
                next_check = int(1.05 * len(history)) + 1
                reached = adjusted_rand_score(
                    truth, summarise(np.array(history[len(history) // 2 :]))
                )
                began = time.process_time() - seconds
                if reached >= index or seconds > limit:
                    break
    return {"time": seconds, "adjusted_rand": reached, "sweeps": len(history)}
