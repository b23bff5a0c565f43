"""A mixture's tree of clusters, and the choice between that and a hierarchy's tree of maps."""

from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from wmm.estimators.gtm.hierarchical import HierarchicalGTM
from wmm.estimators.warped_mixture import WarpedMixture
from wmm.headline import percent
from wmm.plot import branches, style, topographies
from wmm.plot.families import require
from wmm.wording import counted

MAX_ROOMY_LEVELS = 14  # beyond which the labels are smaller, and the tips' are turned


def tree(
    model: WarpedMixture | HierarchicalGTM, ax: Axes | None = None, truth: ArrayLike | None = None
) -> Axes:
    """Draw the top of a mixture's cluster tree, or every map of a hierarchy.

    A mixture's tree has a line for each number of clusters, with its probability. The model's own
    is shaded, and crosses one branch for each of its clusters. A hierarchy's maps are `ax`'s
    ``child_axes``, each a level below its parent, with the rows faded by its responsibility.

    Parameters
    ----------
    truth
        For a hierarchy, a class for each training row, which then gives the colour.
    """
    require(model, (WarpedMixture, HierarchicalGTM), "tree")
    if isinstance(model, HierarchicalGTM):
        return topographies.tree_of_maps(model, ax, truth)
    if truth is not None:
        raise ValueError("A cluster tree draws no rows to colour: pass truth to plot.clusters.")
    levels, shown = model.levels(), model.n_clusters_
    depth = branches.depth_of(model, levels)
    ax, laid = style.panel(ax), branches.lay_out(model, levels, depth)
    size, turn = ("small", 0) if depth <= MAX_ROOMY_LEVELS else ("x-small", 90)
    ax.axhspan(shown - 0.35, shown + 0.35, color="0.9", linewidth=0)
    for branch in laid:
        x, top, colour = branch.x, branch.first - 0.5, style.colour(branch.cluster)
        ax.plot(
            [branch.parent_x, x, x],
            [top, top, branch.last + 0.5],
            color=colour,
            linewidth=branches.width_of(branch, model),
            solid_capstyle="butt",
            zorder=2 if branch.last < depth else 1.5,
        )
        if branch.first <= shown <= branch.last:
            disc = {"boxstyle": "circle,pad=0.25", "facecolor": "white", "edgecolor": colour}
            ax.text(x, shown, str(branch.cluster), ha="center", va="center", size=size, bbox=disc)
    tips, counts = [branch for branch in laid if branch.last == depth], range(1, depth + 1)
    ax.set_xticks([tip.x for tip in tips], [f"{tip.rows:,}" for tip in tips], size=size)
    ax.tick_params(axis="x", labelrotation=turn)
    ax.set_yticks(counts, map(str, counts), size=size)
    ax.set(xlim=(-0.6, depth - 0.4), ylim=(depth + 0.5, 0.4))
    beside = ax.secondary_yaxis("right")
    beside.set_yticks(counts, map(percent, levels.probability[:depth]), size=size)
    beside.set_ylabel("probability of that number")
    title = f"Cluster tree, cut at {counted(shown, 'cluster')}"
    style.describe(ax, title, ["rows in each branch", "number of clusters"])
    return ax
