import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from wmm.inference.joining import nearest_group
from wmm.inference.valleys import Landscape

SEEDS = pytest.mark.parametrize("seed", range(4))


def joined(parts, components=None, latent=None):
    table, truth = np.vstack(parts), np.repeat(range(len(parts)), [len(part) for part in parts])
    labels = truth if components is None else components(table)
    return truth, Landscape.of(table).join(labels, latent)


@SEEDS
def test_the_slices_of_a_flat_top_are_joined(seed):
    square = np.random.default_rng(seed).random((400, 2)) * [3, 1]
    assert joined([square], lambda table: table[:, 0].astype(int))[1].max() == 0


@SEEDS
@pytest.mark.parametrize("columns", [2, 10])
def test_gaussians_five_deviations_apart_are_not(seed, columns):
    blobs = np.random.default_rng(seed).normal(size=(2, 70, columns))
    assert adjusted_rand_score(*joined([blobs[0], blobs[1] + 5 * np.eye(columns)[0]])) == 1


@SEEDS
def test_a_winding_valley_keeps_rings_apart_while_their_halves_join(seed):
    rng = np.random.default_rng(seed)
    angles = rng.uniform(0, 2 * np.pi, (2, 250))
    radii = [[1.0], [1.4]] + 0.05 * rng.normal(size=angles.shape)
    rings = np.stack([radii * np.cos(angles), radii * np.sin(angles)], -1)

    def halves(table):
        return 2 * (np.arange(500) // 250) + (table[:, 0] > 0)

    assert adjusted_rand_score(*joined(rings, halves)) == 1


def test_thin_layers_in_the_latent_space_stay_apart():
    layers = np.random.default_rng(0).normal(size=(2, 60, 2)) * [1, 0.002]
    layers[1, :, 1] += 0.02
    assert adjusted_rand_score(*joined(layers, latent=np.vstack(layers))) == 1


def test_a_shallow_neck_parts_evenly_spaced_rows():
    lattice = np.stack(np.meshgrid(np.arange(21), np.arange(12)), -1).reshape(-1, 2)
    rows = lattice + 0.1 * np.random.default_rng(0).normal(size=lattice.shape)
    left, right = rows[lattice[:, 0] < 10], rows[lattice[:, 0] >= 10]
    assert joined([left, right])[1].max() == 0
    assert joined([left, right + np.array([1.0, 0])])[1].max() == 1


def test_a_background_does_not_bridge_two_clusters():
    rng = np.random.default_rng(0)
    blobs = rng.normal(size=(2, 90, 2)) + np.array([[[0, 0]], [[9, 0]]])
    truth, found = joined([*blobs, rng.uniform(-8, 17, (20, 2))])
    assert found.max() == 1 and adjusted_rand_score(truth[:180], found[:180]) == 1


def test_strays_go_to_their_neighbours():
    blob = np.random.default_rng(0).normal(size=(100, 2))
    assert joined([blob, [[8.0, 8.0]]])[1].max() == 0


def test_a_stray_goes_to_the_group_that_is_near_it_and_not_to_one_lone_row():
    rows = np.array([[1.0], *np.linspace(9, 10, 9)[:, None], *np.linspace(-3, -2, 10)[:, None]])
    groups = np.repeat([4, 7], 10)
    assert nearest_group(np.array([[0.0], [8.0]]), rows, groups, np.ones(20)).tolist() == [7, 4]
