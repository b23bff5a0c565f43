"""Probability: every model here is a latent prior, a warp and a likelihood."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wmm.models.priors import LogNormal, Priors

if TYPE_CHECKING:
    from wmm.models.program import warped_mixture

__all__ = ["LogNormal", "Priors", "warped_mixture"]


def __getattr__(name: str) -> Any:
    # A fit runs the collapsed form in `joint`, and need not wait for NumPyro to load.
    if name == "warped_mixture":
        return import_module("wmm.models.program").warped_mixture
    raise AttributeError(f"module 'wmm.models' has no attribute {name!r}")
