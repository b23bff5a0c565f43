"""Effective draws a second: our sweep and stock NumPyro's, one chain each, from the same state."""

import time
from collections.abc import Iterator
from itertools import islice

import jax
import numpy as np
from numpyro.diagnostics import effective_sample_size

from experiments.data import Dataset
from experiments.runner import Row
from experiments.speed import stock
from wmm import Priors
from wmm.inference.mcmc.chain import SETTLING, Chain, SweepInfo, fix_tuning, sample, warm_up
from wmm.inference.mcmc.recording import Recorder, measure_draws, recorder_for
from wmm.inference.modes.initial_states import Problem, Recipe, start
from wmm.inference.runtime.compilation import pad
from wmm.models.joint import State

PRIORS = Priors(column_log_sd=0.0)
STOCK_DEPTH = 6


def measure(dataset: Dataset, latent_dim: int, seconds: float, warmup: int) -> Row:
    """Both samplers' rates, from the true partition; compilation and warm-up are not counted."""
    rng = np.random.default_rng(0)
    table = (dataset.table - dataset.table.mean(0)) / dataset.table.std(0)
    recipe = Recipe(np.unique(dataset.labels, return_inverse=True)[1], latent_dim)
    chain = start(Problem(table, np.zeros(table.shape[1]), PRIORS), recipe, rng)
    chain = fix_tuning(warm_up(chain, [warmup // 6] * 6, SETTLING), warmup // 3)
    recorder = recorder_for(chain, None, rng)
    ours = _rate(recorder, chain, _our_draws(chain), seconds / 3)
    with jax.enable_x64(True):
        theirs = _rate(recorder, chain, islice(_stock_draws(chain, warmup), warmup, None), seconds)
    return {"rate": ours, "stock_rate": theirs}


def _our_draws(chain: Chain) -> Iterator[State]:
    while True:
        chain, states, _ = sample(chain, 5, 1)
        yield from states


def _stock_draws(chain: Chain, warmup: int) -> Iterator[State]:
    labels, size = np.unique(chain.labels, return_inverse=True)[1], len(chain.target.mask)
    first = State(chain.state.position._replace(latent=chain.latent), labels)
    for position, drawn, *_ in stock.draws(
        chain.table, first, PRIORS, warmup=warmup, depth=STOCK_DEPTH
    ):
        latent = pad(np.asarray(position.latent), size)
        yield State(position._replace(latent=latent), pad(np.asarray(drawn, int), size))


def _rate(recorder: Recorder, chain: Chain, draws: Iterator[State], seconds: float) -> float:
    """The least effective sample size a second of the noise, the components and the probes."""
    states, began = [next(draws)], time.perf_counter()
    while (spent := time.perf_counter() - began) < seconds or len(states) < 8:
        states.append(next(draws))
    unknown = SweepInfo(*np.zeros((len(SweepInfo._fields), len(states))))
    trace = measure_draws(recorder, chain, states, unknown).trace
    counts = trace.n_clusters
    varying = [counts] if (counts == np.median(counts)).mean() < 0.95 else []
    values = np.column_stack([trace.log_noise, trace.probe_log_density, *varying])
    return float(np.abs(effective_sample_size(values[None])).min() / spent)
