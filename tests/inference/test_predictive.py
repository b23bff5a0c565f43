"""The importance-sampled density, against quadrature over the latent space."""

import functools
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests import support
from tests.support import FALSE_ALARM, PRIORS
from wmm.inference.predictive import integrals, predictors
from wmm.inference.runtime.compilation import pad
from wmm.models import LogNormal

REPEATS = 300
LABELS = np.repeat([0, 1], [12, 8])
SLOTS = pad(np.array([5, 2])[LABELS], 24)  # the predictor must number these by size


@functools.cache
def problem(latent, finite=False):
    """A predictor, new rows, and a grid with each row's p(y, x, cluster) dx on it."""
    rng = np.random.default_rng(latent)
    points = rng.normal(0, 0.5, (20, latent)) + np.array([-1.0, 1.2])[LABELS, None]
    table = np.column_stack([np.sin(1.5 * points), np.cos(points.sum(1))])
    table += 0.1 * rng.standard_normal(table.shape)
    centres = np.linspace(-2, 2, 4)[:, None] if finite else None
    basis = support.make_basis(centres) if finite else None
    priors = replace(PRIORS, noise=LogNormal(0.02, 0.3))
    target = support.make_target(table, latent, priors=priors, padding=4, basis=basis)
    standard = rng.standard_normal(len(target.prior.log_sd))
    state = support.make_state(standard, pad(points, 24), SLOTS)
    draw = predictors.predictor(target, state, predictors.freeze(latent, rng))
    rows = np.vstack([table[[0, 15]] + 0.1, table[[3, 18]].mean(0), table[5] + 1])

    # The grid is stretched so that it is fine among the data and still reaches the heavy tails.
    even, step = np.linspace(-5, 5, 2001 if latent == 1 else 401, retstep=True)
    cells = np.stack(np.meshgrid(*[even] * latent), -1).reshape(-1, latent)
    grid, volume = np.sinh(cells), (step * np.cosh(cells)).prod(1)
    hypers = support.hypers_at(target.prior, standard)
    scale = hypers.column_scale
    mean, variance = support.dense_prediction(
        hypers.kernel, hypers.noise, points, table / scale, grid, centres
    )
    variances = variance[:, None] * scale**2
    errors = (rows[:, None] - mean * scale) ** 2 / variances + np.log(2 * np.pi * variances)
    prior = support.next_latent_terms(hypers, points, LABELS, grid) * volume[:, None]
    return draw, rows, grid, np.exp(-0.5 * errors.sum(2))[..., None] * prior


@pytest.mark.parametrize(("latent", "finite"), [(1, False), (1, True), (2, False)])
def test_density_and_drawn_points_agree_with_quadrature(latent, finite):
    draw, rows, grid, masses = problem(latent, finite)
    rng, exact = np.random.default_rng(0), masses.sum(1)
    shares, totals, moments = [], [], []
    for _ in range(REPEATS):
        warped = draw.warped._replace(frozen=predictors.freeze(latent, rng))
        found = integrals.predict(draw._replace(warped=warped), rows, rng.random((len(rows), 1)))
        assert not np.exp(found.log_terms[:, 3:]).any()
        shares.append(np.exp(found.log_terms[:, :3]) / exact.sum(1, keepdims=True))
        totals.append(shares[-1].sum(1))
        # Weighted by the estimate, a resampled point is unbiased too.
        moments.append(totals[-1][:, None] * np.tanh(found.drawn[:, 0]))
    expected = exact / exact.sum(1, keepdims=True)
    # A negligible share rests on rare draws, whose standard error cannot be estimated.
    assert support.mean_p_value((shares - expected)[:, expected > 0.01]) > FALSE_ALARM
    assert support.mean_p_value(np.array(totals), 1) > FALSE_ALARM
    expected = masses.sum(2) @ np.tanh(grid) / exact.sum(1, keepdims=True)
    assert support.mean_p_value(np.array(moments), expected) > FALSE_ALARM
    # Users get one estimate and not a mean of many, so being unbiased is not enough.
    assert np.std(totals, axis=0).max() < 0.15


def test_a_row_near_the_data_is_mapped_to_its_mode():
    draw, rows, grid, masses = problem(1)
    density = masses[:2].sum(2) / np.gradient(grid[:, 0])
    found = integrals.predict(draw, rows[:2]).latent[:, 0]
    for point, curve in zip(found, density, strict=True):
        assert np.interp(point, grid[:, 0], curve) > 0.9 * curve.max()


def test_a_row_does_not_depend_on_the_rows_beside_it():
    draw, rows, _, _ = problem(2)
    others = np.random.default_rng(0).standard_normal((integrals.BATCH - 2, 3))
    together = integrals.predict(draw, np.vstack([others, rows]))
    for alone, among in zip(integrals.predict(draw, rows), together, strict=True):
        assert_allclose(among[-len(rows) :], alone, rtol=1e-9)


def test_the_shortcut_for_wide_tables_changes_nothing():
    rng = np.random.default_rng(0)
    points = rng.standard_normal((24, 1))
    table, rows = np.split(np.sin(points * rng.standard_normal(30)), [20])
    target = support.make_target(table, 1, basis=support.make_basis(np.linspace([-2], [2], 4)))
    state = support.make_state(np.zeros_like(target.prior.log_sd), points[:20], LABELS)
    draw = predictors.predictor(target, state, predictors.freeze(1, rng))
    # One missing cell sends its whole batch the long way.
    beside = integrals.predict(draw, np.vstack([rows, np.append(np.nan, rows[0, 1:])]))
    for short, long in zip(integrals.predict(draw, rows), beside, strict=True):
        assert_allclose(short, long[:-1], rtol=1e-9)


@pytest.mark.parametrize("limit", [None, 2, 4])
def test_without_a_warp_the_density_is_a_mixture_of_students(limit):
    table, rows = np.split(np.random.default_rng(0).standard_normal((25, 2)), [20])
    priors = replace(PRIORS, noise_floor=1e-14)
    target = support.make_target(table, None, priors=priors, padding=4, limit=limit)
    standard = np.linspace(-1, 1, len(target.prior.log_sd))
    draw = predictors.predictor(target, support.make_state(standard, None, SLOTS), None)
    hypers = support.hypers_at(target.prior, standard)
    found = np.exp(integrals.predict(draw, rows).log_terms)
    assert_allclose(found[:, :3], support.next_latent_terms(hypers, table, LABELS, rows, limit))
    assert not found[:, 3:].any()
