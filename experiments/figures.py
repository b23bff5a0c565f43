"""The paper's figures, drawn from our fits. The faces need --data."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import wmm
from experiments import data, faces, methods, runner
from wmm.inference.mcmc.chain import SETTLING, warm_up
from wmm.inference.modes.initial_states import Problem, Recipe, start
from wmm.inference.runtime.workers import working
from wmm.inference.summaries.partitions import by_size
from wmm.plot import style

WINDOW = 10  # sweeps


def prior(figure: Figure, options: Namespace) -> runner.Row:
    """Draws from the prior, with each latent space above its table."""
    count = 1 if options.quick else 4
    for seed, axes in enumerate(_grid(figure, 2, count).T):
        wmm.plot.prior(wmm.sample_prior(random_state=seed), axes)
    return {}


def two_models(name: str, titles: dict[str, str], figure: Figure, options: Namespace) -> runner.Row:
    """The clusters and densities that two of the paper's models find in one table."""
    table, row = _table(name, options), {}
    for (method, title), axes in zip(titles.items(), _grid(figure, 2, 2).T, strict=True):
        model = methods.build(method, table.shape[1], 0, options.quick).fit(table)
        above = wmm.plot.clusters(model, axes[0])
        above.set_title(f"{title}: {above.get_title()}")
        wmm.plot.density(model, axes[1])
        row = methods.account(model)
    return row


def progress(figure: Figure, options: Namespace) -> runner.Row:
    """One chain from a single cluster and no warp, without the search's help."""
    table = _table("two_curve", options)
    problem = Problem((table - table.mean(0)) / table.std(0), np.zeros(2), wmm.Priors.paper())
    stops = [0, 1] if options.quick else [0, 5, 50, 300]
    recipe = Recipe(np.zeros(len(table), int), 2, "flat")
    with working():
        chain, done = start(problem, recipe, np.random.default_rng(0)), 0
        for stop, (above, below) in zip(stops, _grid(figure, 2, len(stops)).T, strict=True):
            if stop > done:
                chain, done = warm_up(chain, [WINDOW] * (stop - done), SETTLING), stop
            style.scatter(above, np.asarray(chain.latent), by_size(chain.labels))
            style.describe(
                above, f"{WINDOW * stop:,} sweeps from the start", ["latent 1", "latent 2"]
            )
            style.scatter(below, table, by_size(chain.labels))
            style.describe(below, "", ["column 1", "column 2"])
    return {"clusters": len(np.unique(chain.labels))}


def spaces(figure: Figure, options: Namespace) -> runner.Row:
    """The latent space, and where the warp puts it."""
    model = _fit_in_a_plane(_table("pinwheel", options), options)
    wmm.plot.latent(model, style.lay_out(figure, 2))
    return methods.account(model)


def dimensions(figure: Figure, options: Namespace) -> runner.Row:
    """A curve and a sheet, which share a warp."""
    rng, rows = np.random.default_rng(0), runner.QUICK_ROWS if options.quick else 300
    is_sheet = np.arange(rows) % 2
    across = rng.standard_normal(rows)
    up = rng.normal(2.0 * is_sheet, np.where(is_sheet, 0.35, 0.02)) + np.cos(1.3 * across)
    model = _fit_in_a_plane(np.column_stack([across, up]), options)
    observed = wmm.plot.latent(model, style.lay_out(figure, 2))[1]
    keys = [
        style.key(f"dimension {own}", style.marker(at), style.colour(at))
        for at, own in enumerate(model.cluster_dims_)
    ]
    style.legend(observed, keys)
    return methods.account(model)


def umist(figure: Figure, options: Namespace) -> runner.Row:
    """Two people, each seen from many angles."""
    table = _table("umist_two", options)
    model = _fit_in_a_plane(table, options)
    faces.draw(figure, model, table)
    return methods.account(model)


FIGURES: dict[str, Callable[[Figure, Namespace], runner.Row]] = {
    "prior": prior,
    "plain_or_warped": partial(two_models, "two_curve", {"igmm": "iGMM", "iwmm_q2": "iWMM"}),
    "one_or_many": partial(two_models, "three_semi", {"wm_q2": "WM", "iwmm_q2": "iWMM"}),
    "progress": progress,
    "spaces": spaces,
    "dimensions": dimensions,
    "faces": umist,
}


def save(name: str, options: Namespace) -> runner.Row:
    """Draw one figure into its file."""
    figure, file = Figure(layout="constrained"), runner.path(name, ".png", options)
    row = FIGURES[name](figure, options)
    figure.savefig(file, dpi=40 if options.quick else 130)
    return {"file": file.name} | row


def _grid(figure: Figure, rows: int, columns: int) -> np.ndarray:
    figure.set_size_inches(14, 4.2 * rows)
    return figure.subplots(rows, columns, squeeze=False)


def _table(name: str, options: Namespace) -> np.ndarray:
    dataset = data.load(name, options.data)
    return (dataset.sample(runner.QUICK_ROWS) if options.quick else dataset).table


def _fit_in_a_plane(table: np.ndarray, options: Namespace) -> wmm.WarpedMixture:
    model = methods.build("default", table.shape[1], 0, options.quick)
    return model.set_params(latent_dim=2, warp="gp").fit(table)


def main(arguments: Sequence[str] | None = None) -> pd.DataFrame:
    """Draw the figures that are not yet recorded, and return the record."""
    options = runner.parser(__doc__).parse_args(arguments)
    names = [name for name in FIGURES if name != "faces" or options.data is not None]
    mark = data.STAND_IN if options.data is None else ""
    tasks = [
        runner.Task({"figure": name + mark}, partial(save, name, options))
        for name in runner.chosen(names, options.only)
    ]
    results = runner.run("figures", tasks, options)
    shown = results.set_index("figure").filter(["file", "verdict"])
    runner.report("figures", {"Figures": shown}, results, options)
    return results


if __name__ == "__main__":
    main()
