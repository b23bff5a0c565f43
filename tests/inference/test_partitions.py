import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import entropy
from sklearn.metrics import mutual_info_score, rand_score

from tests import support
from wmm.inference.summaries import partitions


def naive_variation(first, second):
    entropies = entropy(np.bincount(first)) + entropy(np.bincount(second))
    return entropies - 2 * mutual_info_score(first, second)


@pytest.mark.parametrize("labels", [([0], [0]), ([0], [0, 1, 2]), ([0, 3, 7], [1, 2, 5, 90])])
@pytest.mark.parametrize("dtype", [np.int8, np.int64])
def test_distances_agree_with_scikit_learn(labels, dtype):
    rng = np.random.default_rng(0)
    first, second = (rng.choice(options, 60).astype(dtype) for options in labels)
    found = partitions.variation_of_information(first, second)
    assert found == pytest.approx(naive_variation(first, second), abs=1e-12)
    assert partitions.rand_index(first, second) == pytest.approx(rand_score(first, second))


def test_disagreement_ignores_names_and_counts_rows():
    first = np.array([0, 0, 0, 1, 1, 1, 1, 1])
    assert partitions.disagreement(first, 1 - first) == 0
    assert partitions.disagreement(first, np.array([2, 2, 2, 2, 0, 0, 0, 0])) == 1 / 8


def test_coclustering_is_the_share_of_draws_that_agree():
    draws = np.random.default_rng(0).choice([0, 2, 5], (150, 9))
    expected = (draws[:, :, None] == draws[:, None]).mean(0)
    assert_allclose(partitions.coclustering(draws), expected)


def test_by_size_numbers_large_clusters_first_and_breaks_ties_by_first_row():
    assert partitions.by_size(np.array([9, 7, 4, 2, 4, 4, 2, 7])).tolist() == [
        3,
        1,
        0,
        2,
        0,
        0,
        2,
        1,
    ]


def test_summary_has_the_least_expected_loss_of_all_partitions():
    rng, truth = np.random.default_rng(0), np.array([0, 0, 0, 1, 1, 2])
    draws = np.where(rng.random((30, 6)) < 0.2, rng.integers(4, size=(30, 6)), truth)
    losses = [
        sum(partitions.variation_of_information(option, draw) for draw in draws)
        for option in support.every_partition(6)
    ]
    best = support.every_partition(6)[np.argmin(losses)]
    assert_array_equal(partitions.summarise(draws), partitions.by_size(best))


def test_summary_finds_a_partition_that_no_draw_holds():
    rng, truth = np.random.default_rng(0), np.repeat([0, 1, 2], [40, 30, 20])
    noisy = np.where(rng.random((200, 90)) < 0.2, rng.integers(3, size=(200, 90)), truth)
    assert (noisy != truth).any(1).all()
    draws = np.array([rng.permutation(6)[labels] for labels in noisy])
    assert_array_equal(partitions.summarise(draws), truth)


def test_translation_shares_out_a_merged_component_and_ignores_a_stray_row():
    summary = np.repeat([0, 1, 2], [12, 8, 10])
    components = np.repeat([2, 0], [19, 11])
    expected = [[0, 0, 1], [0, 0, 0], [12 / 19, 7 / 19, 0], [0, 0, 0]]
    assert_allclose(partitions.translation(components, summary, 4), expected)


def test_strays_are_not_counted_as_clusters():
    assert partitions.count_clusters(np.repeat([0, 1, 3, 4], [60, 35, 3, 2])) == 3
    assert partitions.count_clusters(np.arange(10)) == 1
