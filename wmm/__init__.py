"""Clusters of any shape, with uncertainty, a density and a map.

The names are imported when first used, so that the command line starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wmm import comparison, datasets, models, plot, report
    from wmm.comparison import compare
    from wmm.diagnostics import Diagnostics
    from wmm.estimators.base import load
    from wmm.estimators.gplvm import GPLVM, BayesianGPLVM
    from wmm.estimators.gtm.hierarchical import HierarchicalGTM
    from wmm.estimators.gtm.plain import GTM
    from wmm.estimators.gtm.temporal import TemporalGTM
    from wmm.estimators.local_models import LocalModels
    from wmm.estimators.neuroscale import NeuroScale
    from wmm.estimators.novelty import NoveltyDetector
    from wmm.estimators.ppca import PPCA
    from wmm.estimators.warped_mixture import WarpedMixture
    from wmm.evaluation import evaluate
    from wmm.inference.runtime.workers import parallel
    from wmm.models import LogNormal, Priors
    from wmm.prior import sample_prior
    from wmm.summary import explain

__all__ = [
    "GPLVM",
    "GTM",
    "PPCA",
    "BayesianGPLVM",
    "Diagnostics",
    "HierarchicalGTM",
    "LocalModels",
    "LogNormal",
    "NeuroScale",
    "NoveltyDetector",
    "Priors",
    "TemporalGTM",
    "WarpedMixture",
    "compare",
    "comparison",
    "datasets",
    "evaluate",
    "explain",
    "load",
    "models",
    "parallel",
    "plot",
    "report",
    "sample_prior",
]

_HOMES = {
    "BayesianGPLVM": "estimators.gplvm",
    "Diagnostics": "diagnostics",
    "GPLVM": "estimators.gplvm",
    "GTM": "estimators.gtm.plain",
    "HierarchicalGTM": "estimators.gtm.hierarchical",
    "LocalModels": "estimators.local_models",
    "LogNormal": "models",
    "NeuroScale": "estimators.neuroscale",
    "NoveltyDetector": "estimators.novelty",
    "PPCA": "estimators.ppca",
    "Priors": "models",
    "TemporalGTM": "estimators.gtm.temporal",
    "WarpedMixture": "estimators.warped_mixture",
    "compare": "comparison",
    "evaluate": "evaluation",
    "explain": "summary",
    "load": "estimators.base",
    "parallel": "inference.runtime.workers",
    "sample_prior": "prior",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"wmm.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"wmm.{name}")
    raise AttributeError(f"module 'wmm' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
