"""A tree's levels and its rows' memberships, against a walk through every level."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.special import expit
from sklearn.metrics import adjusted_rand_score

from wmm.inference.tree import levels
from wmm.inference.tree.levels import Tree
from wmm.inference.tree.memberships import KEPT_LEAVES, Memberships

LEAVES = 9
COUNTS = range(1, LEAVES + 1)


@pytest.fixture(params=[1, 3, 1000], ids=["doubtful", "mixed", "certain"])
def tree(request):
    rng = np.random.default_rng(request.param)
    merges = hierarchy.linkage(rng.normal(size=(LEAVES, 2)), "average")[:, :2].astype(int)
    log_odds = np.sort(request.param * rng.normal(size=LEAVES - 1))
    return Tree(merges, log_odds, rng.integers(3, 40, LEAVES), rng.uniform(0.2, 1, LEAVES))


def same_cluster(tree, count):
    return tree.cut(count)[:, None] == tree.cut(count)


def test_the_belief_is_that_of_independent_borders_given_that_they_make_a_level(tree):
    masses = np.zeros(LEAVES)
    for holds in itertools.product([False, True], repeat=LEAVES - 1):
        if list(holds) == sorted(holds):
            masses[sum(holds)] = expit(np.where(holds, 1, -1) * tree.log_odds).prod()
    assert_allclose(tree.belief(), masses / masses.sum(), atol=1e-12)
    assert tree.likeliest() == masses.argmax() + 1


def test_a_limit_moves_all_belief_to_the_levels_within_it():
    tree = Tree(np.array([[0, 1], [2, 4], [3, 5]]), np.array([1.0, 2, 3]), np.ones(4), np.ones(4))
    assert_allclose(tree.limited(2).belief(), [expit(-3), expit(3), 0, 0], atol=1e-12)
    assert_array_equal(tree.limited(None).belief(), tree.belief())


def test_scipy_takes_the_linkage_and_cuts_it_alike(tree):
    links = tree.linkage()
    assert hierarchy.is_valid_linkage(links, throw=True) and hierarchy.is_monotonic(links)
    assert hierarchy.to_tree(links).count == LEAVES
    for count in COUNTS:
        assert set(tree.cut(count)) == set(range(count))
        theirs = hierarchy.fcluster(links, count, "maxclust")
        assert adjusted_rand_score(theirs, tree.cut(count)) == 1


def test_leaves_are_together_as_far_as_the_levels_that_join_them_are_believed(tree):
    expected = np.tensordot(tree.belief(), [same_cluster(tree, count) for count in COUNTS], 1)
    assert_allclose(tree.together(), expected, atol=1e-12)


def test_a_leaf_leaks_by_the_doubt_about_its_clusters_weakest_border(tree):
    leakage = tree.leakage()
    assert_allclose(leakage.sum(1), 1)
    assert (leakage > -1e-12).all()
    for count in COUNTS:
        weakest = np.ones(LEAVES)
        for border in tree.borders():
            if border.n_clusters <= count:
                sides = np.append(border.first, border.second)
                weakest[sides] = np.minimum(weakest[sides], border.support)
        kept = (leakage * same_cluster(tree, count)).sum(1)
        assert_allclose(kept, 1 - levels.MAX_LEAK * (1 - weakest))


def test_rows_that_are_in_few_leaves_lose_nothing_by_being_kept_small(tree):
    rng = np.random.default_rng(0)
    dense = np.pad(rng.dirichlet(np.ones(KEPT_LEAVES), 20), [(0, 0), (0, LEAVES - KEPT_LEAVES)])
    dense = rng.permuted(dense, axis=1)
    kept = Memberships.of(dense, np.zeros(20))
    assert_array_equal(kept.leaves[:, 0], dense.argmax(1))
    assert_allclose(kept.times(tree, np.eye(LEAVES)), dense, atol=1e-12)
    assert_allclose(kept.coclustering(tree), dense @ tree.together() @ dense.T, atol=1e-12)


def test_nothing_jumps_where_a_kept_leaf_and_the_next_change_places(tree):
    tied = np.array([0.3, 0.2, 0.15, 0.12, 0.1, 0.1, 0.02, 0.01, 0])
    nudge = 1e-9 * (np.eye(LEAVES)[KEPT_LEAVES] - np.eye(LEAVES)[KEPT_LEAVES - 1])
    kept = Memberships.of(np.array([tied + nudge, tied - nudge]), np.zeros(2))
    assert kept.leaves[0, -1] != kept.leaves[1, -1]
    assert_allclose(*kept.times(tree, np.eye(LEAVES)), atol=1e-7)


def test_probabilities_add_from_each_level_to_the_one_above(tree):
    rng = np.random.default_rng(0)
    kept = Memberships.of(rng.dirichlet(np.full(LEAVES, 0.3), 20), rng.random(20))
    for count in COUNTS[1:]:
        fine, coarse = tree.cut(count), tree.cut(count - 1)
        parents = np.zeros((count, count - 1))
        parents[fine, coarse] = 1
        assert (parents.sum(1) == 1).all()
        assert_allclose(kept.probabilities(tree, fine) @ parents, kept.probabilities(tree, coarse))
    assert_allclose(kept.probabilities(tree, tree.cut(1)), 1)


def test_an_outlier_is_no_sure_member_at_any_level(tree):
    outliers = Memberships.of(np.eye(LEAVES), np.ones(LEAVES))
    for count in COUNTS[1:]:
        assert outliers.probabilities(tree, tree.cut(count)).max() <= 0.75 + 1e-12
