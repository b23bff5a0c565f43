"""Straddles against a loop over components, and lazy merging against measuring every pair."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

from wmm.inference.tree.agglomeration import Survey, _Groups, merges
from wmm.inference.tree.borders import Evidence, Straddles, bottleneck, valley
from wmm.inference.tree.gaussians import k_means
from wmm.inference.tree.graph import MAX_NEIGHBOURS, Neighbours
from wmm.inference.tree.islands import Islands
from wmm.inference.tree.outlines import Outline


def slow_straddle(run, first, second):
    scores, weights = [], []
    for component in np.unique(run):
        inside = run == component
        held = [(inside & side).sum() for side in (first, second)]
        full = [min(side.sum(), inside.sum() / 2) for side in (first, second)]
        scores.append(min(1, *np.divide(held, full)))
        weights.append(min(held))
    return np.average(scores, weights=weights) if any(weights) else 0.0


def test_straddles_are_those_of_a_loop_before_and_after_a_merge():
    rng, along = np.random.default_rng(0), np.arange(90)
    groups = np.digitize(along, [4, 30, 41, 70])
    runs = np.array([np.digitize(along, np.sort(rng.choice(90, cuts))) for cuts in range(6)])
    straddles = Straddles(runs, groups)
    for kept, gone in (1, 2), (4, 0), (1, 3):
        for first, second in itertools.permutations(np.unique(groups), 2):
            expected = [slow_straddle(run, groups == first, groups == second) for run in runs]
            assert_allclose(straddles.of(first)[second], expected)
        straddles.merge(kept, gone)
        groups[groups == gone] = kept


def test_a_neck_is_a_bottleneck_and_a_cut_across_a_band_is_not():
    rng = np.random.default_rng(0)
    band = rng.uniform(-1, 1, (1500, 2)) * [3, 1]
    dumbbell = band[(np.abs(band[:, 0]) > 0.4) | (np.abs(band[:, 1]) < 0.1)]
    plain, neck = (
        bottleneck(Neighbours.of(rows), *(np.flatnonzero(s * rows[:, 0] > 0) for s in (1, -1)))
        for rows in (band, dumbbell)
    )
    assert 0 <= 2 * plain < neck


def test_two_humps_have_a_valley_and_the_halves_of_noise_in_many_axes_have_none():
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=(2, 100, 40))
    assert valley(first, second) < 1.5 < 3 < valley(first, second + 1)


@pytest.mark.parametrize("seed", range(3))
def test_outlines_tell_a_halved_gaussian_from_two_humps_and_from_an_arc(seed):
    rng = np.random.default_rng(seed)
    blob, angles = rng.normal(size=(4000, 2)) * [1, 3], rng.uniform(0, 3, 4000)
    halved = Outline.of(blob[blob[:, 0] > 0], blob[blob[:, 0] <= 0])
    assert_allclose(halved, 0, atol=0.15)
    humps = Outline.of(blob[:2000], blob[2000:] + np.array([6, 0]))
    assert humps.separation == pytest.approx(np.log(3 / 1.324), abs=0.05)
    arc = np.column_stack([np.cos(angles), np.sin(angles)])
    stretches = Outline.of(arc[angles < 1.5], arc[angles >= 1.5])
    assert stretches.bend > 1 and stretches.kurtosis == pytest.approx(np.log(0.6), abs=0.1)


def test_the_outline_of_tied_rows_is_finite():
    assert np.isfinite(Outline.of(np.zeros((9, 2)), np.zeros((3, 2)))).all()


def eager_rank(survey, first, second):
    """The place of one merge in the order, from groups that are made afresh."""
    labels = np.full(len(survey.classes), 2)
    labels[first], labels[second] = 0, 1
    evidence = Evidence(*_Groups(survey, labels).evidence(0)[:, 1])
    sides = survey.points[first], survey.points[second]
    width = bottleneck(survey.neighbours, first, second)
    evidence = evidence._replace(bottleneck=width, valley=valley(*sides))
    odds = evidence._replace(imbalance=np.log(2)).log_odds()
    whole, *parts = (len(rows) * rows.var(0).sum() for rows in (np.vstack(sides), *sides))
    support = evidence._replace(outline=Outline.of(*sides)).log_odds()
    return odds * (whole - sum(parts)) if odds > 0 else odds, support


@pytest.mark.parametrize("seed", range(3))
def test_lazy_merges_are_those_of_measuring_every_pair(seed):
    # Among so few rows, every group has neighbours in every other.
    rng, rows = np.random.default_rng(seed), MAX_NEIGHBOURS
    points = rng.normal(size=(rows, 2)) + [4, 0] * rng.integers(3, size=(rows, 1))
    runs = np.array([k_means(points, count, rng) for count in [2, 3, 4, 5] * 4])
    no_islands = Islands(np.zeros(rows, int), np.array([-np.inf]))
    survey = Survey(
        points, Neighbours.of(points), runs[:8], runs[8:], no_islands, np.full(rows, -1)
    )
    leaves = k_means(points, 7, rng)
    groups = {leaf: np.flatnonzero(leaves == leaf) for leaf in range(7)}
    for node, merge in enumerate(merges(survey, leaves), 7):
        pairs = itertools.combinations(groups, 2)
        odds = {pair: eager_rank(survey, *map(groups.get, pair)) for pair in pairs}
        assert set(merge.nodes) == set(min(odds, key=odds.get))
        assert merge.evidence.log_odds() == pytest.approx(min(odds.values())[1])
        groups[node] = np.append(*map(groups.pop, merge.nodes))
    assert len(groups) == 1
