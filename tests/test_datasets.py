import numpy as np
import pytest
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.metrics import adjusted_rand_score

from wmm import datasets

COUNTS = {"spirals": 2, "circles": 2, "semicircles": 3, "pinwheel": 5, "example": 3}


@pytest.mark.parametrize("name", COUNTS)
def test_clusters_are_even_and_apart(name):
    table, labels = getattr(datasets, name)(251)
    sizes = np.bincount(labels)
    assert table.shape == (251, 2)
    assert len(sizes) == COUNTS[name] and np.ptp(sizes) <= 1
    linked = AgglomerativeClustering(COUNTS[name], linkage="single").fit_predict(table)
    assert adjusted_rand_score(labels, linked) == 1


@pytest.mark.parametrize("name", COUNTS)
def test_the_seed_fixes_the_table_and_noise_has_its_size(name):
    make = getattr(datasets, name)
    np.testing.assert_array_equal(make(random_state=1)[0], make(random_state=1)[0])
    assert not np.allclose(make(random_state=1)[0], make(random_state=2)[0])
    errors = make(2000, noise=0.1)[0] - make(2000, noise=0)[0]
    assert errors.std() == pytest.approx(0.1, abs=4 * 0.1 / np.sqrt(2 * errors.size))


def test_k_means_gets_the_example_wrong():
    table, labels = datasets.example()
    assert adjusted_rand_score(labels, KMeans(3, random_state=0).fit_predict(table)) < 0.5


@pytest.mark.parametrize("arguments", [{"n_rows": 4}, {"noise": -1}, {"noise": np.nan}])
def test_nonsense_is_refused(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        datasets.pinwheel(**arguments)
