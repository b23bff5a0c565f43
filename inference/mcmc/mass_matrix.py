"""HMC's mass matrix: the Gauss–Newton precision of the latent points, at a frozen reference.

    H[n,q; m,r] = K⁻¹[n,m] (J_nᵀ J_m)[q,r] + each cluster's precision, less its own affine maps

H is block diagonal (each row alone is stiff) less a low-rank part (rows may move together, along a
smooth deformation that the warp absorbs). The same Gaussian gives the entropy in the evidence.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.linalg import eigh
from scipy.spatial import KDTree

from wmm.inference.mcmc.linearise import linearise, log_joint
from wmm.inference.runtime.compilation import pad
from wmm.models.arrays import Array
from wmm.models.joint import Position, State, Target
from wmm.models.latent.normal_wishart import NormalWishart
from wmm.models.warps.fitc import FITC

WEAKEST = 1e-6  # the least share of a warp's feature that the data must pin down
MAX_DEFORMATIONS = 256
COLUMNS_AT_ONCE = 8
MAX_DIRECTIONS = 192


class LatentMassMatrix(NamedTuple):
    """H^(−1/2) = blocks · (I + directions diag(stretch) directionsᵀ)."""

    blocks: Array  # (rows, latent, latent)
    directions: Array  # (rank, rows · latent), orthonormal
    stretch: np.ndarray  # (rank,)
    homes: np.ndarray  # (rows, slots): one where the row lay in that cluster at the reference
    stand_ins: np.ndarray  # (rows, slots): the nearest row in each of the reference's clusters

    def following(self, labels: Array, slots: np.ndarray) -> "LatentMassMatrix":
        """The matrix once rows have changed cluster: each borrows from a neighbour already there.

        A row that kept its own entries would be moved with the cluster it has left, and its misfit
        would force tiny steps. This depends on the labels alone, which HMC leaves as they are.
        """
        rows = len(labels)
        home = ((labels[:, None] == slots).T @ jnp.asarray(self.homes)).argmax(1)[labels]
        source = jnp.asarray(self.stand_ins)[jnp.arange(rows), home]
        by_row = jnp.asarray(self.directions).reshape(len(self.stretch), rows, -1)
        directions = by_row[:, source].reshape(self.directions.shape)
        return self._replace(blocks=jnp.asarray(self.blocks)[source], directions=directions)


class MassMatrix(NamedTuple):
    """A square root of the inverse mass matrix."""

    shared: np.ndarray  # dense, for all hyperparameters but the column scales
    columns: np.ndarray  # (columns,)
    latent: LatentMassMatrix | None

    def following(self, labels: Array, slots: np.ndarray) -> "MassMatrix":
        """See `LatentMassMatrix.following`."""
        return self._replace(latent=self.latent and self.latent.following(labels, slots))

    def displacement(self, white: Position) -> Position:
        """The change of position that a step in whitened coordinates stands for."""
        shared, columns = jnp.split(white.standard, [len(self.shared)])
        standard = jnp.concatenate([self.shared @ shared, self.columns * columns])
        if self.latent is None or white.latent is None:
            return Position(standard, None)
        blocks, directions, stretch = self.latent[:3]
        together = (stretch * (directions @ white.latent.ravel())) @ directions
        steps = white.latent + together.reshape(white.latent.shape)
        return Position(standard, (blocks * steps[:, None, :]).sum(2))


def build(target: Target, states: Sequence[State], basis: FITC | None) -> tuple[MassMatrix, float]:
    """The mean mass matrix over `states`, and the part of its entropy that `linearise` omits.

    One state's matrix is too bold wherever its warp happens to be flat; a mean over several is
    ruled by the stiffest. `basis` approximates the warp, whether or not the target's is exact.
    """
    shared, columns, entropy = _for_hyperparameters(target, states[-1])
    entropy += 0.5 * len(states[-1].position.standard) * np.log(2 * math.pi * math.e)
    if basis is None:
        return MassMatrix(shared, columns, None), entropy
    latent, of_deformations = _for_latent(target, [_reference(target, s, basis) for s in states])
    return MassMatrix(shared, columns, latent), entropy + of_deformations


def _for_hyperparameters(target: Target, state: State) -> tuple[np.ndarray, np.ndarray, float]:
    """Roots of the inverse curvatures, and their log determinant."""
    standard, columns = np.asarray(state.position.standard), target.table.shape[1]
    size, step = len(standard) - columns, 1e-3

    def gradient(change: np.ndarray) -> np.ndarray:
        moved = state._replace(position=state.position._replace(standard=standard + change))
        return np.asarray(log_joint(target, moved)[1].standard[:size])

    here = gradient(np.zeros_like(standard))
    curvature = np.array([here - gradient(step * axis) for axis in np.eye(size, len(standard))])
    values, axes = eigh((curvature + curvature.T) / (2 * step))
    # No direction is taken to be wider than the prior, whatever the curvature at this one point.
    values = np.maximum(np.abs(values), 1)
    warped = state.position.latent is not None
    of_columns = 1 + 2 * warped * target.mask.sum() * target.prior.log_sd[size:] ** 2
    # The columns' mean scale has no effect, so it keeps the width of its prior.
    log_volume = -0.5 * (np.log(values).sum() + np.log(of_columns[1:]).sum())
    return axes / np.sqrt(values), of_columns**-0.5, log_volume


class _Reference(NamedTuple):
    """`Rows` without padding, and the clusters' affine maps as (rows, latent, maps)."""

    features: np.ndarray
    slopes: np.ndarray
    precisions: np.ndarray
    groups: np.ndarray
    affine: np.ndarray


def _reference(target: Target, state: State, basis: FITC) -> _Reference:
    count, rows = int(target.mask.sum()), linearise(target, state, basis).rows
    assert rows is not None
    points, labels = np.asarray(state.position.latent)[:count], np.asarray(state.labels)[:count]
    features, slopes, precisions, groups = (
        np.asarray(part)[:count]
        for part in (rows.features, rows.slopes, rows.precisions, rows.groups)
    )
    affine = _affine_maps(points, labels, jax.tree.map(np.asarray, rows.clusters))
    return _Reference(
        features, _fewest_columns(slopes, features.shape[1]), precisions, groups, affine
    )


def _for_latent(target: Target, references: list[_Reference]) -> tuple[LatentMassMatrix, float]:
    """Write H = B^(1/2) (I − G Gᵀ) B^(1/2), and find the leading eigenvectors of G Gᵀ.

    They are sought among smooth deformations and clusters' affine maps, a space whose size does
    not grow with the rows or the columns.
    """
    last, padded = references[-1], len(target.mask)
    rows, latent, _ = last.slopes.shape
    blocks = np.linalg.inv(np.linalg.cholesky(np.mean([r.precisions for r in references], 0))).mT
    stiffness = blocks.mT @ np.mean([r.slopes @ r.slopes.mT for r in references], 0)
    strengths, leading = eigh(last.features.T @ last.features)
    useful = np.flatnonzero(strengths > WEAKEST * strengths[-1])[-(MAX_DEFORMATIONS // latent) :]
    smooth = stiffness[..., None] * (last.features @ leading[:, useful])[:, None, None]
    space = np.dstack([smooth.reshape(rows, latent, -1), blocks.mT @ last.affine])
    space /= np.sqrt(np.einsum("nqm,nqm->m", space, space)) + 1e-300
    moves, space = blocks @ space, space.reshape(rows * latent, -1)

    absorbed, total = np.zeros((space.shape[1],) * 2), 0.0
    for features, slopes, _, _, affine in references:
        changes = [np.tensordot(affine, moves, ([0, 1], [0, 1]))]
        for first in range(0, slopes.shape[2], COLUMNS_AT_ONCE):
            pushes = slopes[..., first : first + COLUMNS_AT_ONCE].mT @ moves
            changes.append((features.T @ pushes.reshape(rows, -1)).reshape(-1, space.shape[1]))
        change = np.vstack(changes)
        absorbed += change.T @ change
        total += ((blocks.mT @ affine) ** 2).sum()
        total += (features**2).sum(1) @ ((blocks.mT @ slopes) ** 2).sum((1, 2))
    # The ridge stiffens only those directions that the space holds to no useful precision.
    overlaps = space.T @ space + 1e-11 * np.eye(space.shape[1])
    shares, axes = eigh(absorbed / len(references), overlaps, driver="gvd", check_finite=False)
    shares = np.clip(shares, 0, 1 - 1e-10)
    # What lies outside the space is small, and enters the determinant to first order.
    log_volume = 0.5 * (total / len(references) - shares.sum() - np.log1p(-shares).sum())

    rank = min(48 * latent, MAX_DIRECTIONS, padded * latent)
    directions = pad(space @ axes[:, ::-1][:, :rank], padded * latent)
    stretch = (1 - shares[::-1][:rank]) ** -0.5 - 1
    parts = pad(blocks, padded), pad(directions.T, rank), pad(stretch, rank)
    return LatentMassMatrix(*parts, *_neighbours(target, last.groups)), log_volume


def _neighbours(target: Target, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`LatentMassMatrix.homes` and `LatentMassMatrix.stand_ins`."""
    homes = pad((labels[:, None] == target.slots).astype(float), len(target.mask))
    stand_ins = np.tile(np.arange(len(homes))[:, None], len(target.slots))
    for label in np.unique(labels):
        inside, outside = np.flatnonzero(labels == label), np.flatnonzero(labels != label)
        nearest = KDTree(target.table[inside]).query(target.table[outside], eps=0.5)[1]
        stand_ins[outside, label] = inside[nearest]
    return homes, stand_ins


def _fewest_columns(slopes: np.ndarray, rank: int) -> np.ndarray:
    """Turn the columns so that only `rank` of them, the most that the warp can span, remain."""
    if slopes.shape[2] <= rank:
        return slopes
    flat = slopes.reshape(-1, slopes.shape[2])
    return slopes @ eigh(flat.T @ flat)[1][:, -rank:]


def _affine_maps(points: np.ndarray, labels: np.ndarray, clusters: NormalWishart) -> np.ndarray:
    """The pull of the prior that a cluster's mean and spread undo, by following its affine maps."""
    parts = []
    for label in np.unique(labels):
        inside = labels == label
        shift = np.full(len(points), clusters.mean_precision[label] ** -0.5)
        root = np.linalg.cholesky(np.linalg.inv(clusters.scatter[label]))
        design = np.column_stack([shift, (points - clusters.mean[label]) @ root])
        design *= inside[:, None] * np.sqrt(clusters.dof[label] * inside.sum() / (inside.sum() + 1))
        parts.append((root[:, :, None] * design[:, None, None]).reshape(*points.shape, -1))
    return np.dstack(parts)
