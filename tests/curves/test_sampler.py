"""The sampler of a path, against slow and obvious references."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

from experiments.curves import generate, rank_correlation
from wmm.inference.curves import arcs, gibbs
from wmm.inference.curves.orderings import factors_of, orderings
from wmm.inference.curves.starts import best_start
from wmm.inference.curves.tours import smoothest_route
from wmm.models import curve


def test_a_rows_likelihood_is_the_student_t_of_its_observed_cells():
    rng = np.random.default_rng(0)
    rows, path, noise = rng.normal(size=(4, 3)), rng.normal(size=(6, 3)), np.array([0.3, 1, 2])
    rows[1, 0] = rows[2, 1:] = np.nan
    cells, prior = (~np.isnan(rows)).sum(1), rng.dirichlet(np.ones(6))
    distances = curve.squared_distances(rows, path, noise)
    shares, totals = gibbs.place_shares(distances, cells, 4.0, prior)
    for row, own, total, count in zip(rows, shares, totals, cells, strict=True):
        seen = ~np.isnan(row)
        density = stats.multivariate_t(row[seen], np.diag(noise[seen]), df=4)
        joint = prior * density.pdf(path[:, seen])
        np.testing.assert_allclose(own, joint / joint.sum(), rtol=1e-4)
        total += curve.log_constant(count, 4.0) - np.log(noise[seen]).sum() / 2
        assert total == pytest.approx(np.log(joint.sum()), abs=1e-4)


@pytest.mark.parametrize("closed", [False, True])
def test_paths_have_the_moments_of_dense_gaussian_process_regression(closed):
    rng, places = np.random.default_rng(0), np.linspace(0.05, 0.95, 8)
    table, noise = np.sin(6 * places)[:, None], np.array([0.05])
    state = gibbs.initial_state(table, places, noise, closed)
    state = state._replace(precisions=rng.gamma(4, 1 / 4, 8))
    drawn = np.array([gibbs.draw_path(state, rng)[0][::32, 0] for _ in range(600)])

    kernel, means, squares, evidence = curve.basis(closed) @ curve.basis(closed).T, [], [], []
    for gram in (amplitude**2 * kernel for amplitude in curve.AMPLITUDES[:45]):
        own = gram[np.ix_(state.places, state.places)] + np.diag(noise / state.precisions)
        across = gram[::32, state.places]
        means.append(across @ np.linalg.solve(own, table[:, 0]))
        variance = np.diag(gram[::32, ::32] - across @ np.linalg.solve(own, across.T))
        squares.append(variance + means[-1] ** 2)
        evidence.append(
            -(table[:, 0] @ np.linalg.solve(own, table[:, 0]) + np.linalg.slogdet(own)[1]) / 2
        )
    for found, exact in (drawn, means), (drawn**2, squares):
        assert (np.abs(found.mean(0) - softmax(evidence) @ exact) < 4 * stats.sem(found)).all()


def test_draws_that_only_slide_along_a_path_have_the_same_cross_sections():
    ends = np.random.default_rng(0).normal([0, 3], 0.05, (40, 2))
    angles = np.linspace(*ends.T, arcs.POINTS, axis=1)
    draws = np.stack([np.cos(angles), np.sin(angles)], 2)
    assert draws.std(0).max() > 0.03 and arcs.cross_sections(draws, False).std(0).max() < 0.003


@pytest.mark.parametrize("kind", ["curve", "loop"])
def test_some_first_ordering_is_right(kind):
    for seed in range(3):
        case = generate(kind, np.random.default_rng(seed), 10)
        guesses = orderings(table := case.rows[:150] / case.rows.std(0), factors_of(table))
        scores = [
            rank_correlation(places, case.along[:150], closed)
            for places, closed in guesses
            if closed == case.closed
        ]
        assert max(scores) > 0.9


def test_a_sheet_is_no_curve_although_a_folded_path_comes_near_all_its_rows():
    rng = np.random.default_rng(0)
    sheet = rng.uniform(-1, 1, (200, 2)) @ rng.normal(size=(2, 12)) + rng.normal(0, 0.05, (200, 12))
    sheet = stats.zscore(sheet)
    assert best_start(sheet, sheet, 0.4, rng) is None
    assert best_start(sheet, sheet, np.inf, rng) is not None


def test_the_smoothest_route_crosses_a_spirals_gaps_and_not_between_its_turns():
    for seed in range(3):
        along = np.random.default_rng(seed).random(150)
        along = along[np.abs(along - 0.8) > 0.04]
        spiral = (1 + 2 * along) * np.exp(3.4j * np.pi * along)
        found = smoothest_route(np.column_stack([spiral.real, spiral.imag]))
        assert rank_correlation(found, along, False) > 0.99
