import numpy as np
import pytest
from sklearn.impute import KNNImputer
from sklearn.metrics import adjusted_rand_score

from wmm.inference.mcmc import missing
from wmm.inference.modes import initial_partitions, initial_states
from wmm.inference.modes.initial_partitions import (
    guess_bundle,
    guess_partitions,
    halvings,
    layering,
)
from wmm.models.priors import Priors, constrain


def sheet(rows, rng):
    """A bent sheet in six columns, and the same with a fifth of its cells removed."""
    table = np.sin(rng.normal(size=(rows, 2)) @ rng.normal(0, 0.7, (2, 6)) + np.arange(6))
    return table, np.where(rng.random(table.shape) < 0.2, np.nan, table)


@pytest.mark.parametrize("rows", [300, missing.DONORS + 200])
def test_gaps_are_guessed_nearer_a_bent_sheet_than_its_neighbours_mean(rows):
    table, holed = sheet(rows, np.random.default_rng(0))
    filled, seen = missing.first_guess(holed), ~np.isnan(holed)
    assert (filled == table)[seen].all()
    ours, means = (
        np.abs(guess - table)[-200:].mean() for guess in (filled, KNNImputer().fit_transform(holed))
    )
    assert ours < 0.6 * means


def test_gaps_among_identical_or_empty_rows_get_finite_guesses():
    holed = np.tile([1.0, 2.0, 3.0], (6, 1))
    holed[0], holed[1, 2] = np.nan, np.nan
    assert missing.first_guess(holed) == pytest.approx(np.tile([1, 2, 3], (6, 1)))


@pytest.mark.parametrize("seed", range(3))
def test_stacked_sheets_are_halved_across_and_not_along(seed):
    rng, truth = np.random.default_rng(seed), np.arange(300) % 2
    points = rng.normal(size=(300, 3)) * [5, 3, 0.15] + np.outer(truth, [0, 0, 1])
    (halving,) = halvings(points, 0 * truth)
    assert halving.is_clear
    assert adjusted_rand_score(truth, halving.labels) > 0.9
    assert not halvings(rng.normal(size=(300, 3)), 0 * truth)[0].is_clear


def test_a_remote_rows_gap_is_guessed_within_its_columns_range():
    table = np.random.default_rng(0).normal(size=(500, 2))
    table[:16, 0], table[0] = 4 + 0.01 * table[:16, 1], [6, np.nan]
    assert missing.first_guess(table)[0, 1] <= np.nanmax(table[:, 1])


def test_a_stack_of_sheets_is_cut_into_its_layers_and_a_blob_is_not():
    rng, truth = np.random.default_rng(0), np.arange(300) % 3
    blob, whole = rng.normal(size=(300, 3)), np.zeros(300, int)
    shear = rng.normal(size=(3, 3)) * [1, 10, 0.1]
    stack = (blob + np.outer(truth, [0, 0, 5])) @ shear
    assert adjusted_rand_score(truth, layering(stack, whole)) > 0.9
    assert not layering(blob @ shear, whole).any()


def side_by_side(curves, rng):
    """Curves one unit apart in 300 columns, whose noise puts neighbours further apart than that."""
    truth, noises = np.arange(150) % curves, np.geomspace(0.05, 0.15, 300)
    table = np.sin(rng.uniform(-2, 2, (150, 1)) + rng.uniform(0, 7, 300))
    table += np.outer(truth, rng.normal(size=300) / 300**0.5)
    return table + noises * rng.normal(size=table.shape), truth, noises


def test_a_bundle_of_curves_is_parted_though_no_other_guess_finds_it():
    rng = np.random.default_rng(0)
    table, truth, _ = side_by_side(3, rng)
    (labels,) = guess_bundle(table)
    assert adjusted_rand_score(truth, labels) > 0.9
    assert max(adjusted_rand_score(truth, other) for other in guess_partitions(table, 0)) < 0.5
    assert not guess_bundle(side_by_side(1, rng)[0])
    assert not guess_bundle(np.zeros((50, 4)))


def test_a_bundles_start_scales_each_column_by_its_noise():
    table, _, noises = side_by_side(3, np.random.default_rng(0))
    problem = initial_states.Problem(table, np.zeros(300), Priors())
    prior = problem.target(2).prior
    standard = np.zeros_like(prior.log_sd)
    standard[-300:] = initial_states._column_noises(problem, prior)
    ratios = constrain(prior, standard).column_scale / noises
    assert np.log(ratios).std() < 0.4 * np.log(noises).std()


def test_layers_of_no_thickness_are_parted():
    flags = np.repeat([-1.0, 1.0], 20)[:, None]
    fit = initial_partitions._likeliest_stack(flags, (1, 2))
    assert adjusted_rand_score(flags[:, 0], fit.predict(flags)) == 1
