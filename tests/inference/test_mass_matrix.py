import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests import support
from wmm.inference.mcmc import mass_matrix
from wmm.inference.mcmc.linearise import linearise, log_joint
from wmm.inference.runtime.compilation import compiled, pad
from wmm.models.joint import Position

ROWS, PADDED = 10, 12
LABELS = np.repeat([0, 2], [6, 4])
POINTS = np.random.default_rng(0).normal(0, 0.7, (ROWS, 2)) + 6 * (LABELS[:, None] == [2, -1]) - 2
TABLE = np.column_stack([np.sin(POINTS), 0.2 * POINTS.prod(1)])
TARGET = support.make_target(TABLE, 2, padding=PADDED - ROWS, slots=4)
STANDARD = np.linspace(0.5, -0.5, len(TARGET.prior.log_sd))
# A centre at every row makes the basis exact there.
BASIS = support.make_basis(POINTS)


def state_at(standard=STANDARD):
    return support.make_state(standard, pad(POINTS, PADDED), pad(LABELS, PADDED))


@functools.cache
def built():
    return mass_matrix.build(TARGET, [state_at()], BASIS)


def dense_precision(standard=STANDARD):
    """K⁻¹[n,m] J_nᵀ J_m, plus each cluster's precision less what its affine maps undo."""
    hypers, step = support.hypers_at(TARGET.prior, standard), 1e-5
    given = hypers.kernel, hypers.noise, POINTS, TABLE / hypers.column_scale

    def mean(shift):
        return support.dense_prediction(*given, POINTS + shift)[0]

    slopes = np.stack([mean(shift) - mean(-shift) for shift in step * np.eye(2)], 1) / (2 * step)
    inverse = np.linalg.inv(support.dense_covariance(*given[:3]))
    precision = np.einsum("nm,nqd,mrd->nqmr", inverse, slopes, slopes).reshape(2 * ROWS, -1)
    for label in np.unique(LABELS):
        inside = label == LABELS
        centre, weight, scatter, dof = support.textbook_posterior(hypers.component, POINTS[inside])
        leverage = 1 / weight + (POINTS - centre) @ np.linalg.solve(scatter, (POINTS - centre).T)
        left = np.eye(ROWS) - inside.sum() / (inside.sum() + 1) * leverage
        precision += np.kron(left * np.outer(inside, inside), dof * np.linalg.inv(scatter))
    return precision


displacement = compiled(lambda held, white: held.displacement(white).latent)


def latent_root(held):
    units = np.eye(2 * PADDED).reshape(-1, PADDED, 2)
    return np.column_stack([displacement(held, Position(STANDARD, u)).ravel() for u in units])


def test_the_implied_precision_is_the_gauss_newton_matrix():
    real, padding = np.split(latent_root(built()[0]), [2 * ROWS])
    assert_allclose(np.linalg.inv(real @ real.T), dense_precision(), atol=1e-6)
    assert not padding.any()


def test_the_mass_matrix_of_several_states_has_their_mean_precision():
    standards = [STANDARD, STANDARD - 1]
    held, _ = mass_matrix.build(TARGET, [state_at(standard) for standard in standards], BASIS)
    real = latent_root(held)[: 2 * ROWS]
    expected = np.mean([dense_precision(standard) for standard in standards], 0)
    assert_allclose(np.linalg.inv(real @ real.T), expected, atol=1e-6)


def test_the_two_entropies_add_up_to_that_of_the_dense_gaussian_and_the_labels():
    held, entropy = built()
    hypers = support.hypers_at(TARGET.prior, STANDARD)
    terms = support.next_latent_terms(hypers, POINTS, LABELS // 2, POINTS)
    expected = -np.log(terms[np.arange(ROWS), LABELS // 2] / terms.sum(1)).sum()
    expected += 0.5 * (2 * ROWS + len(STANDARD)) * np.log(2 * np.pi * np.e)
    expected -= 0.5 * np.linalg.slogdet(dense_precision())[1]
    expected += np.linalg.slogdet(held.shared)[1] + np.log(held.columns[1:]).sum()
    found = entropy + linearise(TARGET, state_at(), BASIS).entropy
    assert found == pytest.approx(expected, abs=1e-6)


def test_hyperparameters_are_scaled_by_their_curvature_but_no_wider_than_the_prior():
    shared, step = built()[0].shared, 1e-3

    def value(change):
        return log_joint(TARGET, state_at(STANDARD + pad(change, len(STANDARD))))[0]

    for axis in shared.T:
        width = np.linalg.norm(axis)
        change = step * axis / width
        curvature = (2 * value(0 * change) - value(change) - value(-change)) / step**2
        # The mass matrix's own differences are one-sided, with an error of the order of their step.
        assert width**-2 == pytest.approx(max(abs(curvature), 1), rel=1e-2)


def test_a_row_that_changes_cluster_borrows_from_its_nearest_new_neighbour():
    held = built()[0].latent
    following = compiled(mass_matrix.LatentMassMatrix.following)
    renamed = pad(np.where(LABELS == 0, 3, 1), PADDED)
    assert_array_equal(following(held, renamed, TARGET.slots).blocks, held.blocks)

    renamed[0] = 1
    moved = following(held, renamed, TARGET.slots)
    source = np.arange(PADDED)
    source[0] = 6 + np.linalg.norm(TABLE[6:] - TABLE[0], axis=1).argmin()
    assert_array_equal(moved.blocks, held.blocks[source])
    by_row = [one.directions.reshape(-1, PADDED, 2) for one in (moved, held)]
    assert_array_equal(by_row[0], by_row[1][:, source])
