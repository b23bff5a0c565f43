"""The hyperparameters and their priors.

Every hyperparameter is log-normal: θ = median · exp(log_sd · u) with u ~ N(0, 1). Samplers move
the vector u, so a hyperparameter with ``log_sd=0`` is fixed without any special case.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import jax.numpy as jnp
import numpy as np

from wmm.models.arrays import Array
from wmm.models.kernels import Correlation, Kernel
from wmm.models.kernels.rbf import RBF
from wmm.models.latent.normal_wishart import NormalWishart

SCALARS = ("concentration", "mean_precision", "extra_dof", "spread", "rbf", "linear", "noise")
COARSE = 3e-3  # a rounding variance: that of about five steps to a standard deviation


class LogNormal(NamedTuple):
    """A log-normal prior. With ``log_sd=0`` the quantity is fixed at its median."""

    median: float
    log_sd: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Priors:
    """Priors of the warped mixture, for standardised columns and a kernel of unit length scale.

    Parameters
    ----------
    concentration
        η of the Dirichlet process.
    mean_precision
        r: a component's mean has precision r R.
    extra_dof
        ν − Q + 1 of the Wishart distribution, the degrees of freedom of a new component's rows.
    spread
        s: a component's expected precision is 1/s, so S = ν s.
    rbf, linear
        The kernel's weights a and b.
    noise
        The noise variance above its floor.
    axis_log_sd
        How far log s may differ between latent axes.
    column_log_sd
        How far the log scale of signal and noise may differ between columns.
    bias
        The kernel's constant term.
    noise_floor
        The least noise variance.
    """

    concentration: LogNormal = LogNormal(0.02, 0.5)
    mean_precision: LogNormal = LogNormal(0.1, 1.5)
    extra_dof: LogNormal = LogNormal(6.0, 1.2)
    spread: LogNormal = LogNormal(0.3, 1.5)
    rbf: LogNormal = LogNormal(0.5, 1.5)
    linear: LogNormal = LogNormal(0.3, 2.0)
    noise: LogNormal = LogNormal(0.01, 2.5)
    axis_log_sd: float = 0.7
    column_log_sd: float = 0.3
    bias: float = 1.0
    noise_floor: float = 1e-6

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name in SCALARS and not isinstance(value, LogNormal):
                raise TypeError(f"Priors.{name} must be a wmm.LogNormal, not {value!r}.")
            if not all(0 <= number < math.inf for number in np.atleast_1d(value)):
                raise ValueError(f"Priors.{name} must be finite and not negative, not {value!r}.")
        for name in ("concentration", "mean_precision", "extra_dof", "spread"):
            if getattr(self, name).median == 0:
                raise ValueError(f"The median of Priors.{name} must be positive.")
        if self.noise_floor == 0:
            raise ValueError("Priors.noise_floor must be positive.")

    @classmethod
    def paper(cls) -> Self:
        """The paper's priors: an RBF kernel alone, a noise floor of 1e-3, η = r = 1 and ν = Q.

        The paper fixes S = I and samples the length scale. Dividing the latent space by that
        length scale gives the same model with a unit length scale and S = I/ℓ², as sampled here.
        """
        return cls(
            concentration=LogNormal(1.0),
            mean_precision=LogNormal(1.0),
            extra_dof=LogNormal(1.0),
            spread=LogNormal(0.5, 2.0),
            linear=LogNormal(0.0),
            axis_log_sd=0.0,
            column_log_sd=0.0,
            bias=0.0,
            noise_floor=1e-3,
        )


class HyperPrior(NamedTuple):
    """`Priors` as arrays, in the order `SCALARS`, latent axes, columns."""

    log_median: np.ndarray  # (hyperparameters,)
    log_sd: np.ndarray  # (hyperparameters,)
    bias: np.ndarray
    noise_floor: np.ndarray  # (columns,)
    correlation: Correlation = RBF()  # the kernel's κ

    def places(self) -> dict[str, int | slice]:
        """Where each hyperparameter lies in the vector, by the name of its site in the program."""
        names = ("excess_noise" if name == "noise" else name for name in SCALARS)
        first_column = len(self.log_sd) - len(self.noise_floor)
        return {name: place for place, name in enumerate(names)} | {
            "axis_factors": slice(len(SCALARS), first_column),
            "column_factors": slice(first_column, None),
        }

    def named(self, standard: np.ndarray) -> dict[str, np.ndarray]:
        """The values of the program's free sites that the standard normal vector u stands for."""
        values = np.exp(self.log_median + self.log_sd * standard)
        return {name: values[at] for name, at in self.places().items() if self.log_sd[at].any()}

    def standardised(self, sites: Mapping[str, Array]) -> Array:
        """The inverse of `named`, with zero for what is fixed."""
        standard = jnp.zeros(len(self.log_sd))
        for name, at in self.places().items():
            if self.log_sd[at].any():
                logs = jnp.log(sites[name]) - self.log_median[at]
                standard = standard.at[at].set(logs / self.log_sd[at])
        return standard


class Hypers(NamedTuple):
    """The hyperparameters' values. Column d is ``column_scale[d]`` times a draw from the kernel."""

    concentration: Array
    component: NormalWishart
    kernel: Kernel
    noise: Array
    column_scale: Array  # (columns,)


def hyper_prior(priors: Priors, latent_dim: int, rounding: np.ndarray) -> HyperPrior:
    """Lay out `priors` for a table whose columns have rounding errors of variance `rounding`."""
    entries = [getattr(priors, name) for name in SCALARS]
    entries += [LogNormal(1.0, priors.axis_log_sd)] * latent_dim
    # All columns share one noise, so a coarse one needs a larger scale, or it would blur the rest.
    coarseness = np.sqrt(np.maximum(rounding / COARSE, 1)) ** (priors.column_log_sd > 0)
    entries += [LogNormal(median, priors.column_log_sd) for median in coarseness]
    median, log_sd = np.array(entries, dtype=float).T
    # A weight of exactly zero would have an infinite logarithm and a NaN gradient.
    log_median = np.log(np.maximum(median, 1e-30))
    floor = np.maximum(rounding, priors.noise_floor)
    return HyperPrior(log_median, log_sd, np.array(float(priors.bias)), floor)


def constrain(prior: HyperPrior, standard: Array) -> Hypers:
    """The hyperparameters that the standard normal vector u stands for."""
    logs = prior.log_median + prior.log_sd * standard
    *_, of_axes, of_columns = prior.places().values()
    concentration, mean_precision, extra_dof, spread, rbf, linear, noise = jnp.exp(
        logs[: len(SCALARS)]
    )
    axes, columns = jnp.exp(logs[of_axes]), logs[of_columns]
    # The columns' common scale would only repeat the kernel's weights.
    column_scale = jnp.exp(columns - columns.mean())
    dof = extra_dof + len(axes) - 1
    return Hypers(
        concentration,
        NormalWishart(jnp.zeros_like(axes), mean_precision, jnp.diag(dof * spread * axes), dof),
        Kernel(rbf, linear, jnp.asarray(prior.bias), prior.correlation),
        noise + jnp.max(prior.noise_floor / column_scale**2),
        column_scale,
    )
