"""Probability: every model here is a latent prior, a warp and a noise."""

from wmm.models.priors import LogNormal, Priors
from wmm.models.programs import warped_mixture

__all__ = ["LogNormal", "Priors", "warped_mixture"]
