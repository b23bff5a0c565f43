"""The models that the commands know by name, and the estimators that they stand for."""

from collections.abc import Mapping
from enum import StrEnum
from typing import TYPE_CHECKING, Any

import wmm

if TYPE_CHECKING:
    from wmm.estimators.base import Estimator

# Each name's estimator, and the arguments that the name fixes.
MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "warped-mixture": ("WarpedMixture", {}),
    "warped-density": ("WarpedMixture", {"max_clusters": 1}),
    "gaussian-mixture": ("WarpedMixture", {"warp": "none"}),
    "ppca": ("PPCA", {}),
    "gplvm": ("GPLVM", {}),
    "bayesian-gplvm": ("BayesianGPLVM", {}),
    "neuroscale": ("NeuroScale", {}),
    "gtm": ("GTM", {}),
    "hierarchical-gtm": ("HierarchicalGTM", {}),
    "temporal-gtm": ("TemporalGTM", {}),
}
ModelName = StrEnum("ModelName", {name: name for name in MODELS})  # type: ignore[misc]


def build(
    model: str, options: Mapping[str, Any], settings: Mapping[str, Any] | None = None
) -> "Estimator":
    """The estimator for `model`, refusing whatever it does not take or has fixed.

    `options` are arguments that have options of their own, None where not given. `settings` are
    those of ``--set``.
    """
    name, fixed = MODELS[model]
    estimator, settings = getattr(wmm, name)(), settings or {}
    given = {argument: value for argument, value in options.items() if value is not None}
    for argument in given.keys() - estimator.get_params():
        raise ValueError(f"--model {model} takes no {_option(argument)}")
    for argument in settings.keys() - estimator.get_params():
        known = ", ".join(estimator.get_params())
        raise ValueError(f"--set names {argument!r}, but {model} has only {known}")
    given |= settings
    for argument, value in fixed.items():
        if given.setdefault(argument, value) != value:
            raise ValueError(
                f"--model {model} means {_option(argument)} {value}, so it cannot go with "
                f"{_option(argument)} {given[argument]}"
            )
    return estimator.set_params(**given)


def as_options(verdict: str) -> str:
    """The library's verdict or refusal, with its advice in terms of the command's options."""
    for name in "n_chains", "n_warmup", "n_draws", "n_clusters", "max_clusters":
        verdict = verdict.replace(f"{name}=", f"{_option(name)} ").replace(name, _option(name))
    return verdict


def _option(argument: str) -> str:
    return "--" + argument.removeprefix("n_").replace("_", "-")
