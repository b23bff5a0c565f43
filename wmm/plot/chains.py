"""The chains, draw by draw."""

import numpy as np
from matplotlib.ticker import MaxNLocator

from wmm.estimators.warped_mixture import WarpedMixture
from wmm.plot import style
from wmm.plot.families import require


def traces(model: WarpedMixture, ax: style.Panels | None = None) -> np.ndarray:
    """Draw each chain's trace of four quantities that relabelling and rotation leave alone.

    They are the number of clusters, the agreement with one fixed partition, the log density at a
    typical row, and the noise or, without a warp, the log joint density.

    Parameters
    ----------
    ax
        Four axes, which are returned as an array.
    """
    require(model, WarpedMixture, "traces")
    if not (quantities := traced(model)):
        raise ValueError("A fit with method='quick' has no chains to trace: try plot.tree.")
    axes = style.panels(ax, len(quantities))
    for panel, (title, name, chains) in zip(axes.flat, quantities, strict=True):
        for at, values in enumerate(chains):
            panel.plot(
                values, color=style.colour(at), linewidth=0.7, alpha=0.7, label=f"chain {at}"
            )
        style.describe(panel, title, ["draw", name])
    counts, numbers = axes.flat[0], quantities[0][2]
    counts.set_ylim(numbers.min() - 0.5, numbers.max() + 0.5)
    counts.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    counts.legend(loc="upper right", ncols=min(len(numbers), 4), fontsize="small")
    return axes


def traced(model: WarpedMixture) -> list[tuple[str, str, np.ndarray]]:
    """The title, unit and (chains, draws) values of each quantity that is worth a trace."""
    if model.method_ == "quick":
        return []
    trace = model.traces()
    return [
        ("Number of clusters", "clusters", trace["n_clusters"]),
        ("Agreement with one fixed partition", "share of pairs of rows", trace["coclustering"]),
        ("Density at a typical row", "log density", trace["probe_log_density"][..., 0]),
        (
            "Noise" + " (fixed)" * ("log_noise" in model.diagnostics_.fixed),
            "log noise",
            trace["log_noise"],
        )
        if model.warp_ == "gp"
        else ("Joint density", "log density", trace["lp"]),
    ]
