"""A running figure's path through the map, with and without back constraints."""

from argparse import Namespace
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments import runner
from experiments.maps import common
from wmm import GPLVM, plot
from wmm.plot import style

MODELS: dict[str, dict[str, Any]] = {
    "free": {},
    "dual_ppca": {"kernel": "linear"},
    "mlp": {"back_constraint": "mlp"},
    "rbf": {"back_constraint": "rbf"},
    "kernel": {"back_constraint": "kernel"},
    "kernel_without_stiffness": {"back_constraint": "kernel", "stiffness": 0.0},
}
POSES = 8


def longest_step(points: np.ndarray) -> float:
    """The longest step between consecutive points, in median steps."""
    steps = np.linalg.norm(np.diff(points, axis=0), axis=1)
    return float(steps.max() / np.median(steps))


def measure(frames: pd.DataFrame, name: str, seed: int, options: Namespace) -> runner.Row:
    """Fit one model. The first seed's back-constrained path is drawn beside the free one."""
    fit = partial(GPLVM, random_state=seed, **common.effort(options))
    model = fit(**MODELS[name]).fit(frames)
    if seed == 0 and model.back_constraint:
        figure = Figure(figsize=(11, 8), layout="constrained")
        axes = figure.subplot_mosaic("ab;ab;ab;cc")
        for key, shown, title in ("a", fit().fit(frames), "free"), ("b", model, name):
            plot.embedding(shown, axes[key], path=True)
            axes[key].set_title(
                f"{title}: longest step {longest_step(shown.embedding_):.1f} medians"
            )
        draw_poses(axes["c"], model, options)
        figure.savefig(runner.path(f"stick-{name}", ".png", options), dpi=110)
    return {"longest_step": longest_step(model.embedding_)} | model.describe()


def draw_poses(ax: Axes, model: GPLVM, options: Namespace) -> None:
    """Poses generated halfway between consecutive frames' points. A stand-in's are profiles."""
    between = (model.embedding_[1:] + model.embedding_[:-1]) / 2
    chosen = between[np.linspace(0, len(between) / 2, POSES).astype(int)]
    poses = pd.DataFrame(model.inverse_transform(chosen), columns=model.column_names())
    ax.set_title("Generated from the map, between frames")
    if options.data is None:
        ax.plot(poses.to_numpy().T)
        return
    bones = pd.read_csv(options.data / "stick_connections.txt", header=None, skipinitialspace=True)
    # The list of bones names a marker that the table lacks.
    bones = bones[(bones + "_x").isin(list(poses.columns)).all(axis=1)]
    width = np.ptp(poses.filter(like="_x").to_numpy())
    for at, (_, pose) in enumerate(poses.iterrows()):
        for ends in bones.to_numpy():
            across, up = (pose[[f"{end}_{axis}" for end in ends]] for axis in "xz")
            ax.plot(across + 1.1 * width * at, up, color=style.colour(0), linewidth=1.5)
    ax.set_aspect("equal")
    ax.set_axis_off()


def main(arguments: Sequence[str] | None = None) -> pd.DataFrame:
    """Run what is missing, write the table and the figures, and return the results."""
    parser = runner.parser(__doc__)
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args(arguments)
    title, frames = common.run_cycle(options)
    tasks = [
        runner.Task(
            {"dataset": title, "model": name, "seed": seed},
            partial(measure, frames, name, seed, options),
        )
        for name in runner.cases(list(MODELS), options)
        for seed in range(options.seeds)
    ]
    results = runner.run("stick", tasks, options)
    shown = {}
    for dataset, rows in results[results.error.isna()].groupby("dataset"):
        table = rows.groupby("model", sort=False)[["longest_step", "objective"]].agg(["min", "max"])
        shown[str(dataset)] = table.set_axis([", ".join(pair) for pair in table.columns], axis=1)
    runner.report("stick", shown, results, options)
    return results


if __name__ == "__main__":
    main()
