"""Geweke's joint-distribution test of the whole sweep.

A state drawn with its table from the generative model is an exact draw from the posterior given
that table. Sweeps that keep the posterior therefore keep the mean of every function of the state
and the table. The draws are independent, so paired differences give honest standard errors.
"""

import functools

import jax
import numpy as np
import pytest
from scipy.stats import rankdata

from tests import support
from tests.support import DAMNING, FALSE_ALARM, PRIORS
from wmm.inference.mcmc import gibbs, hmc, independence, split_merge, sweep
from wmm.inference.mcmc.mass_matrix import LatentMassMatrix, MassMatrix
from wmm.inference.runtime.compilation import compiled
from wmm.models.joint import MissingCells
from wmm.models.likelihoods.student_t import StudentNoise
from wmm.models.priors import constrain

DRAWS, SWEEPS, ROUNDS, STEPS = 2500, 4, 2, 3
ROWS, PADDING, LATENT, SLOTS = 6, 2, 2, 12
CENTRES = np.array([[-1.0, -0.6], [0.9, -0.8], [0.1, 0.2], [-0.3, 1.3]])
# Coarse steps, since a wrong Metropolis test cannot show where nearly everything is accepted.
STEP_SIZE = {"exact": 0.75, "basis": 0.85, "none": 1.4}


def over_draws(move):
    """Compile `move` for each draw in turn, as chains run it: under `vmap` its keys would mix."""

    def run(target, data, seeds, states, *settings):
        def one(own):
            return move.__wrapped__(own[0], target._replace(**own[1]), own[2], *settings)

        return jax.lax.map(one, (seeds, data, states))

    return compiled(run)


move_partition, move_position = over_draws(sweep.move_partition), over_draws(sweep.move_position)
move_rows_in_turn = over_draws(sweep.move_rows_in_turn)
move_precisions = over_draws(sweep.move_precisions)
each_hypers = compiled(jax.vmap(constrain, (None, 0)))


@functools.cache
def program_sites(warped, limit):
    columns = 3 if warped else LATENT
    options = {"priors": PRIORS, "warp": warped, "max_clusters": limit, "truncation": 20}
    return support.program_draws(DRAWS, ROWS, columns, LATENT, **options)


def column_covariances(target, hypers, latent, precisions):
    kernel, noise = jax.tree.map(lambda part: part[:, None, None], (hypers.kernel, hypers.noise))
    noise = noise if precisions is None else noise / precisions[:, :ROWS, None]
    centres = None if target.basis is None else CENTRES
    return support.dense_covariance(kernel, noise, latent, centres)


def joint_draws(warp, limit, likelihood):
    """The target, and padded tables and states from its generative model."""
    sites, rng = program_sites(warp != "none", limit), np.random.default_rng(0)
    standard, latent = sites["hyperparameters"], sites["latent"]
    tables = latent if warp == "none" else sites["table"].mT
    basis = support.make_basis(CENTRES) if warp == "basis" else None
    target = support.make_target(
        tables[0],
        None if warp == "none" else LATENT,
        padding=PADDING,
        limit=limit,
        slots=SLOTS,
        basis=basis,
        likelihood=likelihood,
    )
    precisions = None
    if likelihood:
        precisions = rng.gamma(likelihood.dof / 2, 2 / likelihood.dof, (DRAWS, ROWS + PADDING))
    if basis or likelihood:
        hypers = each_hypers(target.prior, standard)
        roots = np.linalg.cholesky(column_covariances(target, hypers, latent, precisions))
        tables = roots @ rng.standard_normal(tables.shape) * hypers.column_scale[:, None]
    widths = [(0, 0), (0, PADDING), (0, 0)]
    labels = np.pad(support.renumbered(sites["labels"]), widths[:2])
    latent = None if warp == "none" else np.pad(latent, widths)
    state = support.make_state(standard, latent, labels)._replace(precisions=precisions)
    return target, np.pad(tables, widths), state


def with_gaps_and_labels(target, tables, state):
    """Hide five cells, and show four rows' labels. Returns the target, what varies, and states."""
    seen, rng = np.ones(tables.shape[1:]), np.random.default_rng(3)
    seen[[0, 1, 1, 4, 5], [0, 0, 1, 1, 0]] = 0
    places = np.append(np.flatnonzero(seen == 0), seen.size)
    classes = np.take_along_axis(rng.integers(2, size=(DRAWS, SLOTS)), state.labels, 1)
    known = np.eye(2)[classes] * (np.arange(len(seen)) < 4)[:, None]
    state = state._replace(missing=tables.reshape(DRAWS, -1).take(places, 1, mode="clip"))
    data = {"table": tables * seen, "known": known}
    return target._replace(gaps=MissingCells(seen, places)), data, state


def arbitrary_mass_matrix(target, warped):
    """Any held mass matrix keeps the posterior. This one uses every part, with rows that borrow."""
    rng, padded, columns = np.random.default_rng(1), len(target.mask), target.table.shape[1]
    size, real = len(target.prior.log_sd) - columns, target.mask[:, None]
    shared = 0.7 * np.eye(size) + 0.08 * rng.standard_normal((size, size))
    blocks = 0.25 * np.eye(LATENT) + 0.05 * rng.standard_normal((padded, LATENT, LATENT))
    directions = np.linalg.qr(rng.standard_normal((padded * LATENT, 3)) * real.repeat(LATENT, 0))[0]
    homes = (np.arange(padded)[:, None] % 3 == target.slots) * real
    others = rng.integers(ROWS, size=homes.shape)
    stand_ins = np.where((homes > 0) | (real == 0), np.arange(padded)[:, None], others)
    stretch = np.array([1.0, 0.6, 0.3])
    latent = LatentMassMatrix(blocks * real[..., None], directions.T, stretch, homes, stand_ins)
    return MassMatrix(shared, np.linspace(0.4, 0.6, columns), latent if warped else None)


def statistics(target, data, states):
    """Functions of the hyperparameters, labels, points and table, alone and together."""
    tables = data["table"].copy()
    if target.gaps is not None:
        tables[:, target.gaps.seen == 0] = states.missing[:, :-1]
    (standard, latent), labels, tables = states.position, states.labels[:, :ROWS], tables[:, :ROWS]
    hypers = each_hypers(target.prior, standard)
    points = tables if latent is None else latent[:, :ROWS]
    together = labels[:, :, None] == labels[:, None]
    sizes, spreads = together.sum(2), np.diagonal(hypers.component.scatter, axis1=1, axis2=2)
    centres = together @ points / sizes[..., None]

    def closeness(values):
        return support.dense_correlations(values, values)

    clusters = (1 / sizes).sum(1).round()
    found = [
        *standard.T,
        (standard**2).sum(1),
        clusters,
        clusters * standard[:, 0],
        (sizes == 1).sum(1),
        sizes.max(1),
        together[:, 0, -1],
        (together * closeness(points)).sum((1, 2)),
        (~together * closeness(points)).sum((1, 2)),
        ((points - centres) ** 2 / spreads[:, None]).sum((1, 2)),
        (centres**2 / spreads[:, None]).sum((1, 2)) * hypers.component.mean_precision,
    ]
    if target.gaps is not None:
        alike = (data["known"] @ data["known"].mT)[:, :ROWS, :ROWS]
        found += [*states.missing[:, :-1].T ** 2, (together * alike).sum((1, 2))]
    if latent is not None:
        covariances = column_covariances(target, hypers, points, states.precisions)
        outputs = tables / hypers.column_scale[:, None]
        inverses = np.linalg.inv(covariances)
        solved, sharpness = inverses @ outputs, np.diagonal(inverses, axis1=1, axis2=2)
        misfits, volume = (outputs * solved).sum(1), np.linalg.slogdet(covariances)[1]
        left_out = (solved**2).mean(2) / sharpness - np.log(sharpness)
        found += [
            *points.mean(1).T,
            *(points**2).sum(1).T,
            *misfits.T,
            misfits.sum(1),
            volume,
            misfits.mean(1) + volume,
            left_out.sum(1),
            (closeness(points) * closeness(tables)).sum((1, 2)),
            (together * closeness(tables)).sum((1, 2)),
            (together * closeness(points) * (outputs @ outputs.mT)).sum((1, 2)),
        ]
    if states.precisions is not None:
        logs = np.log(states.precisions[:, :ROWS])
        found += [logs.sum(1), (logs**2).sum(1), (logs * (solved**2).sum(2)).sum(1)]
    return np.column_stack(found)


def geweke(
    warp,
    *,
    limit=None,
    messy=False,
    likelihood=None,
    partition=move_partition,
    position=move_position,
    precisions=move_precisions,
):
    """The p-value of "the sweeps changed no mean", and how often each move changed the state."""
    target, tables, start = joint_draws(warp, limit, likelihood)
    data = {"table": tables}
    if messy:
        target, data, start = with_gaps_and_labels(target, tables, start)
    held, rng = arbitrary_mass_matrix(target, warp != "none"), np.random.default_rng(2)
    state = start
    for _ in range(SWEEPS):
        seeds, before = rng.integers(2**32, size=(3, DRAWS, 4), dtype=np.uint32), state
        if warp == "none":
            state = move_rows_in_turn(target, data, seeds[2], state)
        if likelihood:
            state = precisions(target, data, seeds[2], state)
        between, info = partition(target, data, seeds[0], state, ROUNDS)
        state, _ = position(target, data, seeds[1], between, held, STEP_SIZE[warp], STEPS)

    old, new = (support.renumbered(one.labels[:, :ROWS]) for one in (before, between))
    moved = {
        "labels": (old != new).any(1).mean(),
        "split or merge": info.split_merge_acceptance.mean(),
        "hyperparameters": (state.position.standard != between.position.standard).all(1).mean(),
    }
    if warp != "none":
        first, second, third = (one.position.latent[:, :ROWS] for one in (before, between, state))
        moved |= {"jumps": (first != second).mean(), "points": (second != third).mean()}
    if messy:
        moved["gaps"] = (before.missing != state.missing)[:, :-1].mean()
    if likelihood:
        moved["precisions"] = (before.precisions != state.precisions)[:, :ROWS].mean()
    # Pooled ranks tame heavy tails. A right sweep is as likely to raise a rank as to lower it.
    ranks = rankdata(np.vstack([statistics(target, data, one) for one in (start, state)]), axis=0)
    return support.mean_p_value(ranks[DRAWS:] - ranks[:DRAWS]), moved


@pytest.mark.parametrize(
    ("warp", "limit"), [("exact", None), ("exact", 3), ("basis", None), ("none", None)]
)
def test_sweeps_keep_the_joint_distribution_and_every_move_moves(warp, limit):
    p_value, moved = geweke(warp, limit=limit)
    assert p_value > FALSE_ALARM
    assert min(moved.values()) > 0.1, moved


@pytest.mark.parametrize("warp", ["basis", "none"])
@pytest.mark.slow
def test_sweeps_keep_it_with_missing_cells_and_known_labels(warp):
    p_value, moved = geweke(warp, messy=True)
    assert p_value > FALSE_ALARM
    assert min(moved.values()) > 0.1, moved


@pytest.mark.parametrize(("warp", "messy"), [("exact", False), ("basis", True)])
@pytest.mark.slow
def test_sweeps_keep_it_under_student_noise(warp, messy):
    p_value, moved = geweke(warp, messy=messy, likelihood=StudentNoise(3.0))
    assert p_value > FALSE_ALARM
    assert min(moved.values()) > 0.1, moved


@pytest.mark.slow
def test_precisions_that_ignore_the_table_are_caught(monkeypatch):
    def prior(self, standardised):
        return 2 * (0 * standardised[:, 0] + self.dof / 2,)

    monkeypatch.setattr(StudentNoise, "posterior", prior)
    blind = over_draws(sweep.move_precisions)
    assert geweke("exact", likelihood=StudentNoise(3.0), precisions=blind)[0] < DAMNING


@pytest.mark.slow
def test_assignments_that_ignore_known_labels_are_caught(monkeypatch):
    monkeypatch.setattr(gibbs, "draw_classes", lambda *given: given[-1])
    assert geweke("none", messy=True, partition=over_draws(sweep.move_partition))[0] < DAMNING


def test_a_jump_without_its_proposal_ratio_is_caught(monkeypatch):
    propose = independence.propose

    def without_ratio(*given):
        points, log_ratio = propose(*given)
        return points, 0 * log_ratio

    monkeypatch.setattr(independence, "propose", without_ratio)
    assert geweke("exact", partition=over_draws(sweep.move_partition))[0] < DAMNING


def test_a_split_under_the_wrong_concentration_is_caught(monkeypatch):
    transition = split_merge.transition

    def too_eager(key, density, *partition):
        hypers = density.hypers._replace(concentration=2 * density.hypers.concentration)
        return transition(key, density._replace(hypers=hypers), *partition)

    monkeypatch.setattr(split_merge, "transition", too_eager)
    assert geweke("none", partition=over_draws(sweep.move_partition))[0] < DAMNING


def test_a_trajectory_that_is_always_accepted_is_caught(monkeypatch):
    monkeypatch.setattr(hmc.jax.scipy.special, "ndtr", lambda normal: 0 * normal)
    assert geweke("exact", position=over_draws(sweep.move_position))[0] < DAMNING
