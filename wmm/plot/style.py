"""What the plots share in looks: axes, colours, markers and labels."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle

from wmm.plot.fonts import as_typed

Panels = Sequence[Axes] | np.ndarray

# Okabe and Ito's colours, with wine and indigo for their yellow and black. Eight colours and seven
# markers give 56 clusters a look of their own.
COLOURS = to_rgba_array(
    ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#332288", "#882255"]
)
MARKERS = "o^sDvPX"
GREY = np.array([0.65, 0.65, 0.65, 1])
# The look of −1, which is no cluster or class. It is dark enough for a grey background, and has a
# marker of its own because some readers see the pink or the green as grey.
SLATE, STAR = np.array([0.45, 0.45, 0.45, 1]), "*"
LONGEST_NAME = 40


def colour(index: int | np.ndarray) -> np.ndarray:
    """The RGBA colour of a cluster, or of each in an array."""
    return np.where(np.expand_dims(index, -1) < 0, SLATE, COLOURS[index % len(COLOURS)])


def marker(index: int) -> str:
    """The marker of a cluster."""
    return STAR if index < 0 else MARKERS[index % len(MARKERS)]


def marker_area(count: int) -> float:
    """Smaller markers for more rows."""
    return float(np.clip(9000 / count, 3, 26))


def lay_out(figure: Figure, count: int) -> np.ndarray:
    """Give an empty figure one, two or four panels, and a size to suit."""
    shape, size = {1: ((1, 1), (7, 5.2)), 2: ((1, 2), (11, 5)), 4: ((2, 2), (10, 6))}[count]
    figure.set_size_inches(size)
    figure.set_layout_engine("constrained")
    return figure.subplots(*shape, squeeze=False).ravel()


def panel(ax: Axes | None) -> Axes:
    """The caller's axes, or those of a new figure."""
    return panels(None, 1)[0] if ax is None else ax


def panels(ax: Panels | None, count: int) -> np.ndarray:
    """The caller's `count` axes as an array, or those of a new figure."""
    if ax is None:
        import matplotlib.pyplot as plt  # which the commands do without, and so start sooner

        return lay_out(plt.figure(), count)
    axes = np.asarray(ax, dtype=object)
    if axes.size != count:
        raise ValueError(f"This plot needs {count} axes, but ax has {axes.size}.")
    return axes


def shorten(name: object, longest: int = LONGEST_NAME) -> str:
    """A user's name for something, on one line of a length that leaves room for the plot."""
    text = " ".join(str(name).split())
    return text if len(text) <= longest else text[: longest - 1] + "…"


def describe(ax: Axes, title: str, names: Sequence[str]) -> None:
    """Set the title, and the names of the two axes, in which ``$`` is only a dollar."""
    ax.set_title(title)
    as_typed(ax.set_xlabel(shorten(names[0])), ax.set_ylabel(shorten(names[1])))


def scatter(ax: Axes, points: np.ndarray, labels: np.ndarray, **look: Any) -> None:
    """Draw (rows, 2) points in their labels' markers and, unless `look` says otherwise, colours."""
    area = 0.7 * marker_area(len(points) or 1)
    plain: dict[str, Any] = {"s": area, "c": colour(labels), "linewidths": 0}
    # A small cross that is snapped to pixels vanishes.
    dots = ax.scatter(points[:, 0], points[:, 1], **plain | look, zorder=3, snap=False)
    present, places = np.unique(labels, return_inverse=True)
    styles = [MarkerStyle(marker(label)) for label in present]
    outlines = [one.get_path().transformed(one.get_transform()) for one in styles]
    dots.set_paths(outlines if len(outlines) == 1 else [outlines[at] for at in places])


def key(label: str, shape: str, face: np.ndarray | str, edge: str = "none") -> Line2D:
    """An entry for `legend`."""
    return Line2D([], [], linestyle="", marker=shape, mfc=face, mec=edge, label=label)


def legend(ax: Axes, keys: list[Line2D], inside: bool = False) -> None:
    """Put a legend where it hides no rows: beside the axes, or `inside` an empty top corner."""
    corner: Literal["upper right", "upper left"] = "upper right" if inside else "upper left"
    box = ax.legend(
        handles=keys, loc=corner, bbox_to_anchor=(1, 1), frameon=False, fontsize="small"
    )
    as_typed(*box.get_texts())
