"""From the search's winner to the chains that sample: more rows, the real floor, fresh starts."""

from dataclasses import replace

import numpy as np

from wmm.inference.mcmc.chain import Chain, with_room
from wmm.inference.mcmc.linearise import hyperparameters
from wmm.inference.modes import inducing
from wmm.inference.modes.initial_states import Problem
from wmm.inference.predictive.generation import warp_at
from wmm.inference.predictive.integrals import predict
from wmm.inference.predictive.predictors import freeze, predictor
from wmm.inference.runtime.compilation import pad
from wmm.inference.summaries.partitions import by_size
from wmm.models.joint import Position, initial_state
from wmm.models.priors import SCALARS

NOISE = SCALARS.index("noise")


def carry(chain: Chain, problem: Problem, rng: np.random.Generator) -> Chain:
    """`chain` on `problem`, whose first rows are the chain's own. The others are predicted."""
    target, labels, points = problem.target(chain.latent_dim), chain.labels, chain.latent
    table = np.array(target.table)
    table[: chain.rows] = chain.table
    if len(others := problem.table[chain.rows :]):
        frozen = None if points is None else freeze(points.shape[1], rng, "averaged")
        draw = predictor(chain.target, chain.state, frozen)
        result = predict(draw, others, rng.random((len(others), 1)))
        labels = np.concatenate([by_size(labels), np.argmax(result.log_terms, axis=1)])
        drawn = np.asarray(result.drawn)[:, 0]
        points = None if points is None else np.vstack([points, drawn])
        if target.gaps is not None:
            expected = warp_at(draw, drawn)[0]
            table[chain.rows : len(labels)] = np.where(np.isnan(others), expected, others)
    size = len(target.mask)
    model = target.model._replace(warp=chain.target.model.warp)
    target = with_room(target._replace(model=model, slots=chain.target.slots), labels)
    # The noise starts from where the search's raised floor left it.
    standard = _with_noise(replace(chain, target=target), noise_of(chain))
    position = Position(standard, None if points is None else pad(points, size))
    state = initial_state(target, position, pad(labels, size), table)
    return replace(chain, target=target, state=state, rng=rng)


def noise_of(chain: Chain) -> float:
    """The chain's noise variance, floor included."""
    return float(hyperparameters(chain.target.prior, chain.state.position.standard).noise)


def basis_size(chain: Chain, noise: float, rng: np.random.Generator) -> int:
    """How many inducing points the chain's present embedding needs at this noise variance."""
    kernel = hyperparameters(chain.target.prior, chain.state.position.standard).kernel
    points, noise = np.asarray(chain.latent), max(noise, chain.target.prior.noise_floor.max())
    return inducing.needed_size(points, float(kernel.rbf / noise), kernel.correlation, rng)


def hold_unidentified(chain: Chain) -> Chain:
    """Fix at their present values the hyperparameters that the latent points can stand in for.

    Those are the columns' relative scales and, when the latent space has as many dimensions as the
    table, the noise. They trade off against every point at once, so a chain would only creep
    through them, and they leave the density almost unchanged.
    """
    prior, columns = chain.target.prior, chain.target.table.shape[1]
    held = np.arange(len(prior.log_sd)) >= len(prior.log_sd) - columns
    held[NOISE] = (chain.latent_dim or columns) >= columns
    values = prior.log_median + prior.log_sd * np.asarray(chain.state.position.standard)
    prior = prior._replace(
        log_median=np.where(held, values, prior.log_median), log_sd=np.where(held, 0, prior.log_sd)
    )
    model = chain.target.model._replace(prior=prior)
    return replace(chain, target=chain.target._replace(model=model))


def scatter(chain: Chain, rng: np.random.Generator) -> Chain:
    """A new start in the same mode, further from `chain` than its own draws are from each other.

    The latent space is stretched at random, the other hyperparameters are redrawn about their
    values, and the noise is doubled, so each start must find all of them again.
    """
    latent, standard = chain.state.position.latent, _with_noise(chain, 2 * noise_of(chain))
    shake = 0.5 * rng.standard_normal(len(standard)) / np.maximum(chain.target.prior.log_sd, 1)
    shake[NOISE] = 0
    if latent is not None:
        latent = latent * np.exp(0.15 * rng.standard_normal(latent.shape[1]))
    state = chain.state._replace(position=Position(standard + shake, latent))
    return replace(chain, state=state, rng=rng)


def _with_noise(chain: Chain, noise: float) -> np.ndarray:
    """The chain's hyperparameters, with about this noise variance unless that is held."""
    prior, standard = chain.target.prior, np.array(chain.state.position.standard)
    if prior.log_sd[NOISE] > 0:
        excess = max(noise - prior.noise_floor.max(), 0.1 * noise)
        standard[NOISE] = (np.log(excess) - prior.log_median[NOISE]) / prior.log_sd[NOISE]
    return standard
