"""The search's starts, and how the tree's clusters group a draw's components."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import adjusted_rand_score

from wmm import datasets
from wmm.inference.modes.initial_partitions import Guide, absorb_strays, distinct, spectral_cuts


@pytest.mark.parametrize("seed", range(3))
def test_one_spectral_cut_parts_the_arms_of_a_pinwheel(seed):
    table, truth = datasets.pinwheel(250, random_state=seed)
    cuts = list(spectral_cuts(table))
    assert [cut.max() + 1 for cut in cuts] == list(range(2, 9))
    assert max(adjusted_rand_score(truth, cut) for cut in cuts) > 0.75


def test_a_few_rows_get_no_spectral_cut():
    assert not list(spectral_cuts(np.eye(9)))


def guide(clusters, is_background):
    return Guide(clusters, is_background, is_background, [], [], 1.0)


def test_components_within_one_cluster_are_joined_and_one_across_two_stays_whole():
    own = guide(np.repeat([0, 1, 2], [50, 30, 20]), np.zeros(100, bool))
    components = np.repeat([3, 0, 1], [25, 25, 50])
    assert_array_equal(own.clusters_of(components), np.repeat([0, 1], 50))


def test_rows_beyond_the_survey_follow_their_components():
    own = guide(np.repeat([0, 1], [12, 8]), np.zeros(20, bool))
    components = np.r_[np.repeat([0, 1, 2], [6, 6, 8]), 2, 1, 3]
    assert_array_equal(own.clusters_of(components)[-3:-1], [1, 0])


def test_tiny_components_and_those_of_the_background_are_strays():
    own = guide(np.zeros(100, int), np.arange(100) >= 88)
    components = np.repeat([0, 1, 2, 3], [50, 2, 33, 15])
    assert_array_equal(own.strays(components), [False, True, False, True])


def test_a_sparse_component_is_a_stray_only_if_it_lies_among_several_clusters():
    clusters = np.r_[np.repeat([0, 1, 2], [40, 40, 10]), np.arange(10) % 2]
    own = guide(clusters, np.zeros(100, bool))._replace(is_sparse=np.arange(100) >= 80)
    assert_array_equal(own.strays(np.repeat(range(4), [40, 40, 10, 10])), [0, 0, 0, 1])


def test_strays_go_to_the_nearest_cluster():
    table = np.r_[np.zeros(10), np.full(10, 9.0), 8.0, 1.0][:, None]
    labels = np.r_[np.repeat([4, 7], 10), 2, -1]
    assert_array_equal(absorb_strays(table, labels), np.r_[np.repeat([0, 1], 10), 1, 0])


def test_partitions_that_differ_in_a_row_or_in_their_numbering_are_one_start():
    halves = np.repeat([0, 1], 100)
    nearly, other = np.r_[0, 1 - halves[1:]], np.arange(200) % 2
    assert len(distinct([halves, nearly, other])) == 2
