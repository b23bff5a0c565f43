"""The cost of an estimator's fit, and of all that can then be asked of it."""

import copy
import io
from collections.abc import Callable
from functools import partial
from inspect import isfunction, signature
from types import UnionType
from typing import Any

import jax
import matplotlib.pyplot as plt
import numpy as np

import wmm
from experiments.interfaces.costs import cold_and_warm, of_call
from experiments.interfaces.inputs import Size, Tables, fit, tables_of
from experiments.runner import Row
from wmm.estimators.base import Estimator
from wmm.estimators.gtm.base import GridDensity
from wmm.estimators.maps import ProbabilisticMap
from wmm.plot.memberships import MAX_PAIRED_COLUMNS

Calls = dict[str, Callable[[], object]]

ESTIMATORS = (
    "PPCA",
    "WarpedMixture",
    "GPLVM",
    "BayesianGPLVM",
    "NeuroScale",
    "GTM",
    "HierarchicalGTM",
    "TemporalGTM",
)
# Each is drawn for the estimators of this class.
PLOTS: dict[str, type | UnionType] = {
    **dict.fromkeys(["clusters", "density", "latent", "coclustering", "traces"], wmm.WarpedMixture),
    **dict.fromkeys(["pairs", "curves", "along"], wmm.WarpedMixture),
    "embedding": Estimator,
    "relevances": ProbabilisticMap,
    "topography": GridDensity,
    "saliency": wmm.GTM,
    "tree": wmm.HierarchicalGTM | wmm.WarpedMixture,
    "trajectory": wmm.TemporalGTM,
}
SPLIT_AT = [(-0.5, 0.0), (0.5, 0.0)]


def measure(estimator: str, size: Size) -> Row:
    """Fit twice, keep the model, and then make each call twice."""
    tables, fits = tables_of(size), []
    row = cold_and_warm("fit", partial(of_call, lambda: fits.append(fit(estimator, size, tables))))
    fits[-1].save(size.saved(estimator), overwrite=True)
    return row | measure_calls(fits[-1], size, tables)


def measure_calls(model: Any, size: Size, tables: Tables) -> Row:
    """Each call is cold whatever came before it, but for imports."""
    row: Row = {}
    for name, action in calls(model, size, tables).items():
        jax.clear_caches()
        row |= cold_and_warm(name, partial(of_call, action))
    return row


def calls(model: Any, size: Size, tables: Tables) -> Calls:
    """The model's methods, plots and page; and for a mixture, those of its detector."""
    path, page = size.folder / "again.nc", size.folder / "report.html"
    found = _methods(model, tables) | {
        "save": partial(model.save, path, overwrite=True),
        "load": partial(wmm.load, path),
    }
    if hasattr(model, "impute"):
        found["impute"] = partial(model.impute, tables.gappy)
        found["sample, given"] = partial(model.sample, size.new_rows, given={0: 0.0})
        found["NoveltyDetector.fit"] = wmm.NoveltyDetector(model).fit
    if isinstance(model, wmm.HierarchicalGTM):
        found["split"] = lambda: copy.copy(model).split(model.leaves_[0], SPLIT_AT)
    if isinstance(model, wmm.WarpedMixture):
        found["coclustering"] = partial(model.coclustering, range(min(size.rows, size.new_rows)))
        detector = _methods(wmm.NoveltyDetector(model).fit(), tables)
        found |= {f"NoveltyDetector.{name}": action for name, action in detector.items()}
    refused = ["pairs"] * (size.columns > MAX_PAIRED_COLUMNS)
    if isinstance(model, wmm.WarpedMixture) and 0 not in model.curves():
        refused += ["curves", "along"]
    for name, kind in PLOTS.items():
        if isinstance(model, kind) and name not in refused:
            drawn = model
            if name == "saliency":
                drawn = wmm.GTM(saliency=True, max_iter=1).fit(tables.new)
            found[f"plot.{name}"] = partial(_draw, getattr(wmm.plot, name), drawn)
    found["report.save"] = lambda: wmm.report.save(model, page, tables.training, overwrite=True)
    return found


def _methods(owner: Any, tables: Tables) -> Calls:
    """Every public method of ours, on arguments that are chosen by their names.

    ``fit_predict`` and ``fit_transform`` are left out, as each is two of the others.
    """
    model, count = getattr(owner, "model_", owner), len(tables.new)
    arguments = {
        "X": tables.new,
        "Z": np.resize(model.embedding_, (count, model.latent_dim_)),
        "n_samples": count,
        "n_rows": count,
        "n_clusters": 2,
        "cluster": 0,
        "force": True,
    }
    found: Calls = {}
    for name in dir(type(owner)):
        function = getattr(type(owner), name)
        is_ours = isfunction(function) and function.__module__.startswith("wmm")
        if is_ours and not name.startswith(("_", "fit")):
            taken = arguments.keys() & signature(function).parameters
            found[name] = partial(getattr(owner, name), **{key: arguments[key] for key in taken})
    if "decode" in found:
        # In the other methods, an argument of this name holds positions.
        found["decode"] = partial(owner.decode, tables.new)
    return found


def _draw(plot: Callable[[Any], Any], model: Any) -> None:
    figure = np.ravel(plot(model))[0].figure
    figure.savefig(io.BytesIO())
    plt.close(figure)
