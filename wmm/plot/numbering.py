"""Writing each cluster's number among its rows, which tells clusters of one colour apart."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from wmm.plot import views

ROOM = 0.05  # that a number takes, as a share of the picture's width and height
MOST_NUMBERED = 56  # clusters


def places(points: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The labels of the (rows, 2) points, but for −1, and where to write each: (labels, 2).

    A number goes at a row, since a curve's mean may lie in another cluster: the most central row
    that is clear of the other numbers. If there is none, it goes above or below them.
    """
    present, found = np.intersect1d(labels, range(MOST_NUMBERED)), np.zeros((0, 2))
    for label in present:
        room = ROOM * np.ptp(views.bounds(points[labels >= 0], 0.06), axis=1)
        own = points[labels == label]
        offsets = (own - np.median(own, axis=0)) / np.ptp(views.bounds(own), axis=1)
        own = own[np.linalg.norm(offsets, axis=1).argsort()]
        inwards = np.copysign(1.01 * room[1], points[labels >= 0, 1].mean() - own[0, 1])
        own = np.vstack([own, own[0] + np.outer(range(1, 2 * len(found) + 1), [0, inwards])])
        is_clear = (np.abs(own[:, None] - found) >= room).any(2).all(1)
        found = np.vstack([found, own[is_clear.argmax()]])
    return present, found


def write(ax: Axes, points: np.ndarray, labels: np.ndarray) -> None:
    """Number the clusters of the (rows, 2) points."""
    present, found = places(ax.transScale.transform(points), labels)
    for label, place in zip(present, ax.transScale.inverted().transform(found), strict=True):
        ax.annotate(
            str(label),
            tuple(place),
            xytext=(0, 9),
            textcoords="offset points",
            ha="center",
            va="center",
            weight="bold",
            zorder=4,
            path_effects=[withStroke(linewidth=3, foreground="white")],
        )
