"""Whatever a reader's colour vision, clusters and classes can be told apart."""

import numpy as np
import pytest
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from scipy.spatial.distance import cdist, pdist

import wmm
from tests.plot.vision import VISIONS, oklab
from wmm.plot import numbering, style
from wmm.report import colours, maps, profiles

CLEAR = 7  # a distance in `oklab`


@pytest.mark.parametrize("vision", VISIONS)
def test_any_two_looks_differ_clearly_in_colour_or_else_in_marker(vision):
    assert pdist(oklab(style.COLOURS, vision)).min() > CLEAR
    labels = np.arange(-1, numbering.MOST_NUMBERED)
    is_alike = pdist(oklab(style.colour(labels), vision)) <= CLEAR
    drawn = [style.marker(label) for label in labels]
    for markers in drawn, *zip(*(colours.SHAPES[marker] for marker in drawn), strict=True):
        assert pdist(np.unique(markers, return_inverse=True)[1][:, None])[is_alike].all()


@pytest.mark.parametrize("vision", VISIONS)
def test_every_colour_shows_against_every_background(vision):
    rows, grounds = style.colour(np.arange(-1, len(style.COLOURS))), to_rgba_array(maps.GREYS)
    assert cdist(oklab(rows, vision), oklab(grounds, vision)).min() > CLEAR


@pytest.mark.parametrize("vision", VISIONS)
def test_the_pages_scales_keep_their_order_and_their_sign(vision):
    assert (np.diff(oklab(to_rgba_array(colours.SCALE[::4]), vision)[:, 0]) > 0).all()
    assert pdist(oklab(to_rgba_array(profiles.TINTS[::16]), vision)).min() > 2 * CLEAR


@pytest.mark.parametrize("spread", [1, 0])
def test_twenty_numbers_keep_apart_even_where_their_clusters_do_not(spread):
    labels = np.arange(600) % 20
    points = labels[:, None] // 4 * 5 + spread * np.random.default_rng(0).normal(size=(600, 2))
    present, places = numbering.places(points, labels)
    assert present.tolist() == list(range(20))
    assert pdist(places / np.ptp(points, axis=0), "chebyshev").min() >= numbering.ROOM
    if spread:
        assert all(places[label] in points[labels == label] for label in present)


def test_each_of_twenty_classes_is_drawn_in_a_look_of_its_own():
    truth = np.arange(90) % 20
    model = wmm.PPCA().fit(np.random.default_rng(0).normal(size=(90, 3)))
    [dots] = wmm.plot.embedding(model, Figure().subplots(), truth).collections
    pairs = zip(dots.get_facecolors(), dots.get_paths(), strict=True)
    looks = [(colour.tobytes(), path.vertices.tobytes()) for colour, path in pairs]
    assert len(set(looks)) == len(set(zip(looks, truth[model.training_.shown_rows], strict=True)))
    assert len(set(looks)) == 20
