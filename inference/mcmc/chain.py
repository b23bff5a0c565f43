"""One Markov chain: its self-tuning warm-up windows, and its sampling with the tuning held.

A chain is a plain value that holds its own random state, so it can be sent to another thread or
machine, and the same work gives the same result wherever it runs.
"""

import copy
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from wmm.inference.mcmc import mass_matrix
from wmm.inference.mcmc.linearise import linearise, whole_table
from wmm.inference.mcmc.mass_matrix import MassMatrix
from wmm.inference.mcmc.sweep import (
    PartitionInfo,
    move_partition,
    move_position,
    move_precisions,
    move_rows_in_turn,
)
from wmm.inference.modes import inducing
from wmm.inference.runtime.compilation import new_seed
from wmm.models.joint import State, Target
from wmm.models.warps.fitc import FITC

TARGET_ACCEPTANCE = 0.78
SWEEP_WORK = 2e8  # steps × `Chain.work`, beyond which a sweep is cut to its essentials
REFERENCES = 6  # states over which the held mass matrix is averaged
SPARE_SLOTS = 6  # with fewer empty slots than this, the sticks' truncation could start to matter


class SweepInfo(NamedTuple):
    """What one sweep did."""

    log_joint: float
    acceptance: float
    diverged: float
    independence_acceptance: float
    split_merge_acceptance: float


@dataclass(frozen=True, eq=False)
class Chain:
    """A state with its tuning.

    `basis` approximates the warp for the mass matrix. It is the target's own unless that is exact.
    """

    target: Target
    state: State
    rng: np.random.Generator
    basis: FITC | None = None
    mass_matrix: MassMatrix | None = None
    step_size: float = 0.15
    evidence: float = -math.inf  # estimated log p(table, this mode)

    @property
    def rows(self) -> int:
        """The number of real rows."""
        return int(self.target.mask.sum())

    @property
    def labels(self) -> np.ndarray:
        """The real rows' labels."""
        return np.asarray(self.state.labels)[: self.rows]

    @property
    def latent(self) -> np.ndarray | None:
        """The real rows' latent points, or None without a warp."""
        latent = self.state.position.latent
        return None if latent is None else np.asarray(latent)[: self.rows]

    @property
    def table(self) -> np.ndarray:
        """The real rows, with the state's values in their missing cells."""
        return np.asarray(whole_table(self.target, self.state))[: self.rows]

    @property
    def work(self) -> float:
        """What a gradient costs, in rows × basis²."""
        rows, columns = self.target.table.shape
        if self.basis is None:
            return rows * 8 * (columns + 8) ** 2
        size = 0.7 * rows if self.target.basis is None else len(self.basis.inducing)
        return rows * size * (size + columns / 2 + 2 * self.basis.inducing.shape[1] ** 2)

    @property
    def latent_dim(self) -> int | None:
        """Q, or None without a warp."""
        latent = self.state.position.latent
        return None if latent is None else latent.shape[1]


class Pace(NamedTuple):
    """How a sweep spends its effort."""

    trajectory: float  # mean length, in standard deviations of the mass matrix's Gaussian
    max_steps: int
    partition_rounds: int  # zero holds the labels
    steadying: bool = False  # whether to add a short trajectory that moves each row on its own


HELD_LABELS = Pace(2.0, 6, 0)
SEARCHING = Pace(2.5, 8, 1)
SETTLING = Pace(3.0, 16, 3)
# Smooth deformations are wider than the mass matrix knows, so sampling takes long trajectories.
SAMPLING = Pace(5.0, 28, 4, steadying=True)
# Without a warp the labels are all that is slow.
UNWARPED = Pace(1.6, 3, 2)


def retuned(chain: Chain, states: Sequence[State], size: int | None = None) -> tuple[Chain, float]:
    """`chain` with a basis of `size` and a mass matrix for `states`, and that matrix's entropy."""
    target, basis, rng = chain.target, chain.basis, copy.deepcopy(chain.rng)
    if basis is not None:
        points = np.vstack([np.asarray(state.position.latent)[: chain.rows] for state in states])
        basis = inducing.place(points, size or len(basis.inducing), target.prior.correlation, rng)[
            0
        ]
        target = target if target.basis is None else target.with_basis(basis)
    tuned, entropy = mass_matrix.build(target, states, basis)
    return replace(chain, target=target, basis=basis, mass_matrix=tuned, rng=rng), entropy


def warm_up(chain: Chain, windows: Sequence[int], pace: Pace, size: int | None = None) -> Chain:
    """Run windows of sweeps, each with a fresh basis and mass matrix, and estimate the evidence.

    A mass matrix is held for its whole window: were it to follow the state that it moves, the
    chain would leave the posterior.

    The evidence is the last window's mean log joint plus the posterior's entropy. Those two rise
    and fall together, as when the latent space shrinks, so the entropy's large part is taken at
    each draw. A chain that fails numerically comes back with no evidence.
    """
    try:
        for sweeps in windows:
            chain, entropy = retuned(chain, [chain.state], size)
            chain, states, log_joints = _adapt(chain, sweeps, pace)
        later = slice(len(states) // 3, None, 1 + len(states) // 24)
        local = [linearise(chain.target, state, chain.basis).entropy for state in states[later]]
    except ValueError:  # from a factorisation of a matrix that is indefinite or not finite
        return replace(chain, evidence=-math.inf)
    evidence = float(np.mean(log_joints[later]) + np.mean(local) + entropy)
    return replace(chain, evidence=evidence if math.isfinite(evidence) else -math.inf)


def fix_tuning(chain: Chain, sweeps: int) -> Chain:
    """Settle on the basis, mass matrix and step size to sample with, in 2 × `sweeps` sweeps."""
    references, held = [], Pace(5.0, 16, 0)
    # If a factorisation fails, the chain keeps the last mass matrix that it had.
    with suppress(ValueError):
        for _ in range(REFERENCES if chain.basis is not None else 1):
            # The labels are held so that no row lies in different groups in different references.
            chain = _adapt(retuned(chain, [chain.state])[0], 1 + sweeps // REFERENCES, held)[0]
            references.append(chain.state)
        chain = retuned(chain, references)[0]
    return _adapt(chain, sweeps, SAMPLING)[0]


def sample(chain: Chain, draws: int, thinning: int) -> tuple[Chain, list[State], SweepInfo]:
    """Continue with all tuning held. Returns the chain, its draws, and the means between draws."""
    chain = replace(chain, rng=copy.deepcopy(chain.rng))
    states, infos = [], []
    for _ in range(draws):
        for _ in range(thinning):
            chain, info = _sweep(chain, SAMPLING)
            infos.append(info)
        states.append(chain.state)
    return chain, states, SweepInfo(*np.reshape(infos, (draws, thinning, -1)).mean(1).T)


def _adapt(chain: Chain, sweeps: int, pace: Pace) -> tuple[Chain, list[State], np.ndarray]:
    """Sweep while tuning the step size. Returns the chain, and each sweep's state and log joint."""
    chain = replace(chain, rng=copy.deepcopy(chain.rng))
    states, log_joints, step_sizes = [], [], []
    for turn in range(sweeps):
        chain, info = _sweep(chain, pace)
        change = 1.5 / math.sqrt(turn + 2) * (info.acceptance - TARGET_ACCEPTANCE)
        chain = replace(chain, step_size=min(max(chain.step_size * math.exp(change), 2e-3), 1.0))
        states.append(chain.state)
        log_joints.append(info.log_joint)
        step_sizes.append(chain.step_size)
    step_size = float(np.exp(np.log(step_sizes[sweeps // 3 :]).mean()))
    return replace(chain, step_size=step_size), states, np.array(log_joints)


def _sweep(chain: Chain, pace: Pace) -> tuple[Chain, SweepInfo]:
    """Move the partition, then the position. This advances the chain's generator in place."""
    assert chain.mass_matrix is not None
    rng, target, state = chain.rng, chain.target, chain.state
    if (affordable := max(8, int(SWEEP_WORK / chain.work))) < pace.max_steps:
        pace = Pace(pace.trajectory, affordable, min(pace.partition_rounds, 1))
    of_partition = PartitionInfo(np.array(np.nan), np.array(np.nan))
    if pace.partition_rounds:
        if chain.latent_dim is None:
            if pace != SEARCHING:
                state = move_rows_in_turn(new_seed(rng), target, state)
            pace = UNWARPED
        state, of_partition = move_partition(new_seed(rng), target, state, pace.partition_rounds)
        target = with_room(target, np.asarray(state.labels)[: chain.rows])
    if state.precisions is not None:
        state = move_precisions(new_seed(rng), target, state)
    if pace.steadying and (latent := chain.mass_matrix.latent) is not None:
        # This keeps the noise moving even where the smooth deformations have gone stale.
        alone = latent._replace(stretch=0 * latent.stretch)
        step_size = rng.uniform(0.6, 1.4) * latent.directions.shape[1] ** -0.25
        local = chain.mass_matrix._replace(latent=alone)
        state, _ = move_position(new_seed(rng), target, state, local, step_size, 5)
    steps = math.ceil(
        min(pace.trajectory / chain.step_size, pace.max_steps) * rng.uniform(0.5, 1.5)
    )
    # An occasional short step gets through where the held mass matrix has become too bold.
    step_size = chain.step_size * rng.uniform(0.6, 1.3) * (0.25 if rng.random() < 0.1 else 1)
    state, moved = move_position(new_seed(rng), target, state, chain.mass_matrix, step_size, steps)
    info = SweepInfo(*map(float, (*moved, *of_partition)))
    return replace(chain, target=target, state=state), info


def with_room(target: Target, labels: np.ndarray) -> Target:
    """`target`, with its slots doubled until these labels leave enough of them empty."""
    needed = min(len(np.unique(labels)) + SPARE_SLOTS, float(target.limit))
    while len(target.slots) < needed:
        target = target._replace(slots=np.arange(2 * len(target.slots)))
    return target
