"""How sure the fit is: co-clustering, and the diagnostics of whatever fitted it."""

import numpy as np
from bokeh.models import (
    ColorBar,
    ColumnDataSource,
    FixedTicker,
    HoverTool,
    LinearColorMapper,
    Range1d,
)
from bokeh.plotting import figure
from matplotlib import colormaps

from wmm import diagnostics
from wmm.estimators.base import Estimator
from wmm.estimators.gtm.base import GridDensity
from wmm.estimators.maps import ProbabilisticMap
from wmm.estimators.warped_mixture import WarpedMixture
from wmm.plot import style
from wmm.plot.chains import traced
from wmm.plot.memberships import matrix_rows
from wmm.report.parts import chart, hexes
from wmm.wording import counted

MOST_TRACED = 4000  # draws, over all the chains
HEIGHT = 230
FENCE = 6  # interquartile ranges, below which a row's density would flatten the histogram
MOVES = {"hmc": "HMC", "jump": "jumps", "split_merge": "split–merge"}
SPLIT_MERGE = (
    "proposes to part one Gaussian or to join two. Where the clusters are clear nearly every "
    "proposal is refused, so a rate near 0% is no fault in itself."
)


def coclustering(model: WarpedMixture) -> figure:
    """P(two rows share a cluster), by cluster and the surest first."""
    rows, total = matrix_rows(model), len(model.labels_)
    size, percents = len(rows), np.rint(100 * model.coclustering(rows)).astype(np.uint8)
    plot = chart(
        title=f"A sample of {size:,} of the {total:,} rows" if size < total else f"All {size} rows",
        width=640,
        height=580,
        max_width=640,
        max_height=580,
        sizing_mode="scale_width",
        x_range=Range1d(0, size),
        y_range=Range1d(size, 0),
    )
    blues = LinearColorMapper(hexes(colormaps["Blues"](np.linspace(0, 1, 101))), low=0, high=100)
    plot.image([percents], 0, 0, size, size, color_mapper=blues)
    plot.add_layout(ColorBar(color_mapper=blues, title="probability, %", width=14), "right")
    plot.add_tools(HoverTool(tooltips=[("share a cluster", "@image%")]))
    labels, starts, sizes = np.unique(model.labels_[rows], return_index=True, return_counts=True)
    roomy = sizes >= size / 35
    middles = (starts + sizes / 2)[roomy].tolist()
    plot.axis.axis_label, plot.axis.ticker = "rows, by cluster", FixedTicker(ticks=middles)
    plot.axis.major_label_overrides = dict(zip(middles, map(str, labels[roomy]), strict=True))
    return plot


def numbers(model: Estimator) -> dict[str, str]:
    """What the verdict of a sampled model rests on."""
    if not isinstance(model, WarpedMixture):
        return {}
    if not (quantities := traced(model)):
        return {"chains": "none, since the method is quick"}
    found, (chains, draws) = model.diagnostics_, quantities[0][2].shape
    fixed = ", ".join(diagnostics.IN_WORDS[name] for name in found.fixed)
    rates = [f"{MOVES[move]} {rate:.1%}" for move, rate in found.acceptance_rates.items()]
    r_hat = f"{found.r_hat:.3f} (good under {diagnostics.MOST_RHAT})"
    ess = f"{found.ess:.0f} (good from {diagnostics.FEWEST_EFFECTIVE_DRAWS})"
    return {
        "chains": f"{chains}, of {draws:,} draws each",
        "worst R-hat": "undefined" if np.isnan(found.r_hat) else r_hat,
        "fewest effective draws": "undefined" if np.isnan(found.ess) else ess,
        "too steady for an R-hat": _steady(model),
        "fixed": f"{fixed} (held at one value, so not sampled)" if fixed else "nothing",
        "diverging trajectories": f"{found.divergences:.1%}",
        "moves accepted": ", ".join(rates),
        "split–merge": SPLIT_MERGE,
        "starts or chains left out": str(found.failures),
    }


def _steady(model: WarpedMixture) -> str:
    """What the diagnostics call constant, which leaves room for a few other draws."""
    names = [
        diagnostics.IN_WORDS[name]
        for name in model.diagnostics_.constant
        if name not in model.diagnostics_.fixed
        and (name != "log_noise" or model.warp_ == "gp")  # Only a warp has noise.
    ]
    rule = f"at or near one value in at least {diagnostics.STEADY_SHARE:.0%} of each chain's draws"
    return f"{', '.join(names)} ({rule})" if names else "nothing"


def charts(model: Estimator) -> list[figure]:
    """The chains, EM's climb or the latent axes' relevances; and how well rows are explained."""
    plots = []
    if isinstance(model, WarpedMixture):
        plots = [_trace(*quantity) for quantity in traced(model)]
    if isinstance(model, GridDensity):
        plots = [_trace("Objective of the first map", "nats a row", model.objective_[None], "step")]
    if isinstance(model, ProbabilisticMap):
        plots = [_relevances(model)]
    if not isinstance(model, WarpedMixture) and hasattr(model, "log_density_"):
        plots.append(_histogram(model.log_density_))
    return plots


def _trace(title: str, unit: str, chains: np.ndarray, step: str = "draw") -> figure:
    every = -(-chains.size // MOST_TRACED)
    step += ", a line for each chain" * (len(chains) > 1) + f", one in {every}" * (every > 1)
    plot = chart(title=title, x_axis_label=step, y_axis_label=unit, height=HEIGHT)
    steps = np.arange(0, chains.shape[1], every, dtype=np.int32)
    colours = hexes(style.colour(np.arange(len(chains))))
    plot.multi_line([steps] * len(chains), list(chains[:, steps]), color=colours, alpha=0.8)
    if chains.dtype.kind in "iu":
        plot.y_range = Range1d(chains.min() - 0.5, chains.max() + 0.5)
        plot.yaxis.ticker.min_interval = 1
    elif not np.ptp(chains):
        # Bokeh would give a flat share an axis that runs to 2.
        plot.yaxis.ticker = FixedTicker(ticks=[float(chains.flat[0])])
    return plot


def _relevances(model: ProbabilisticMap) -> figure:
    """The axes count from one, as the map's do."""
    title, axes = "Relevance of each latent axis", np.arange(model.latent_dim_) + 1
    plot = chart(title=title, x_axis_label="latent axis", y_axis_label="relevance", height=HEIGHT)
    source = ColumnDataSource({"axis": axes, "relevance": model.relevances_}, name="relevances")
    plot.vbar("axis", 0.8, "relevance", source=source, color=hexes(style.COLOURS)[0])
    plot.xaxis.ticker.min_interval = 1
    return plot


def _histogram(log_density: np.ndarray) -> figure:
    first, third = np.quantile(log_density, [0.25, 0.75])
    is_far = log_density < first - FENCE * max(third - first, 1)
    # Values that differ only by rounding error leave no room for the bins.
    counts, edges = np.histogram(log_density[~is_far].round(4), 40)
    name = "log density" + f" ({counted(int(is_far.sum()), 'row')} far below)" * bool(is_far.any())
    title = "Log density of the training rows"
    plot = chart(
        name="densities", title=title, x_axis_label=name, y_axis_label="rows", height=HEIGHT
    )
    bars = ColumnDataSource({"left": edges[:-1], "right": edges[1:], "rows": counts}, name="bins")
    plot.quad("left", "right", "rows", 0, source=bars, color=hexes(style.COLOURS)[0])
    return plot
