"""Whether the chains agree, in numbers and in words. This is the only module that uses ArviZ."""

import warnings
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from wmm.inference import convergence
from wmm.inference.pipeline import Account
from wmm.inference.recording import Trace

MOST_RHAT = 1.05
FAR_APART = 1.12
OPTIMISM = 3.0  # how much faster than the draws a poor estimate of their effective number may grow
FEWEST_EFFECTIVE_DRAWS = 100
MOST_DIVERGING = 0.25
STEADY_SHARE = 0.95
# A quantity is constant if `STEADY_SHARE` of every chain's draws lie this near one value.
TOLERANCES = {"n_clusters": 0.0, "coclustering": 0.01, "log_noise": 1e-9, "probe_log_density": 0.0}
IN_WORDS = {
    "n_clusters": "the number of clusters",
    "coclustering": "which rows belong together",
    "log_noise": "the noise",
    "probe_log_density": "the density",
}


@dataclass(frozen=True)
class Diagnostics:
    """How far to trust a fit. Printing it gives the verdict.

    Attributes
    ----------
    ok
        Whether two or more chains agree, with R-hat under 1.05 and 100 effective draws for every
        quantity that varies, and nothing else is wrong.
    verdict
        That in plain words, with what to do if not.
    r_hat, ess
        The worst R-hat and bulk effective sample size; NaN if there are too few draws or chains.
    constant
        The quantities that stayed the same, and so have no R-hat.
    divergences
        The share of HMC trajectories that diverged.
    acceptance_rates
        Of the moves ``hmc``, ``jump`` (under a warp) and ``split_merge``.
    failures
        How many starts failed numerically or chains were left out.
    cut_short
        Whether a time limit or Ctrl-C ended the fit early.
    """

    ok: bool
    verdict: str
    r_hat: float
    ess: float
    constant: tuple[str, ...]
    divergences: float
    acceptance_rates: dict[str, float]
    failures: int
    cut_short: bool

    def __str__(self) -> str:
        return self.verdict


def diagnose(trace: Trace, account: Account) -> Diagnostics:
    """Judge (chains, draws) traces."""
    table, divergences = _mixing(trace), float(trace.diverging.mean())
    r_hat, ess = float(table.r_hat.max(skipna=False)), float(table.ess.min(skipna=False))
    doubts = _doubts(trace, table)
    if account.lost_chains and len(trace.lp) == 1:
        doubts = [
            "The other chains ended in worse modes, so none confirms it: compare a few seeds."
        ]
    if account.cut_short:
        doubts.insert(
            0, "The fit was cut short, so this is only the best answer so far: give it more time."
        )
    if account.rival_clusters:
        doubts.append(
            f"Another answer, with {account.rival_clusters} cluster(s), has about as much "
            "evidence and the chains never visited it: compare a few seeds, and rely only on "
            "what they share."
        )
    agreed = f"The chains agree (R-hat at most {r_hat:.3f}, at least {ess:.0f} effective draws)."
    verdict = " ".join(doubts) or agreed
    if account.restarts:
        verdict += (
            f" They were started again {account.restarts} time(s) after settling in different modes"
            " with the same clusters, so the density is less certain than it looks."
        )
    if account.disputed_rows and not doubts:
        verdict += f" They differ on {account.disputed_rows} row(s) at the edges of clusters."
    if account.method == "variational":
        verdict += (
            " The chains saw a subsample; variational steps carried their answer to all rows."
        )
    rates = trace.acceptance_rate, trace.jump_acceptance_rate, trace.split_merge_acceptance_rate
    means = zip(("hmc", "jump", "split_merge"), (float(rate.mean()) for rate in rates), strict=True)
    return Diagnostics(
        ok=not doubts,
        verdict=verdict,
        r_hat=r_hat,
        ess=ess,
        constant=tuple(name for name in TOLERANCES if _is_constant(trace, name)),
        divergences=divergences,
        acceptance_rates={move: rate for move, rate in means if np.isfinite(rate)},
        failures=account.failures + account.lost_chains,
        cut_short=account.cut_short,
    )


def judge(trace: Trace, room: float) -> Literal["enough", "more", "apart"]:
    """Whether sampling can stop, should go on, or has chains too far apart to be mended by that.

    It can stop if the verdict is good, or would hardly become so with `room` times the draws.
    """
    table = _mixing(trace)
    if table.ess.min() * room * OPTIMISM < FEWEST_EFFECTIVE_DRAWS:
        return "enough"
    if len(trace.lp) == 1:
        return "enough" if table.ess.min(skipna=False) >= FEWEST_EFFECTIVE_DRAWS else "more"
    if not _doubts(trace, table):
        return "enough"
    return "more" if table.r_hat.max() < FAR_APART else "apart"


def _doubts(trace: Trace, table: pd.DataFrame) -> list[str]:
    chains, draws = trace.lp.shape
    if chains < 2:
        return ["One chain cannot be checked against another: use n_chains=2 or more."]
    if chains * draws < FEWEST_EFFECTIVE_DRAWS:
        return [f"{chains * draws} draws are too few to judge: raise n_draws."]
    if not (table.r_hat < MOST_RHAT).all():
        worst = table.r_hat.fillna(np.inf).idxmax()
        return [
            f"The chains disagree about {IN_WORDS[table.quantity[worst]]} (R-hat "
            f"{table.r_hat[worst]:.2f}): raise n_draws; if that does not help, there is more "
            "than one answer, so compare a few seeds."
        ]
    if not (table.ess >= FEWEST_EFFECTIVE_DRAWS).all():
        worst = table.ess.fillna(0).idxmin()
        return [
            f"The chains agree but explore {IN_WORDS[table.quantity[worst]]} slowly "
            f"({table.ess[worst]:.0f} effective draws): raise n_draws."
        ]
    if trace.diverging.mean() > MOST_DIVERGING:
        return [f"{trace.diverging.mean():.0%} of the trajectories diverged: raise n_warmup."]
    return []


def _is_constant(trace: Trace, name: str) -> bool:
    values = getattr(trace, name)
    near = np.abs(values - np.median(values, axis=(0, 1))) <= TOLERANCES[name]
    return bool(near.mean(1).min() >= STEADY_SHARE)


def _mixing(trace: Trace) -> pd.DataFrame:
    """R-hat and bulk ESS of each scalar that varies."""
    rows = []
    for name in (name for name in TOLERANCES if not _is_constant(trace, name)):
        for values in np.atleast_3d(getattr(trace, name)).transpose(2, 0, 1):
            rows.append((name, convergence.r_hat(values), convergence.bulk_ess(values)))
    return pd.DataFrame(rows, columns=["quantity", "r_hat", "ess"])


def _arviz() -> ModuleType:
    with warnings.catch_warnings():
        # ArviZ 0.23 announces its successor on import.
        warnings.simplefilter("ignore", FutureWarning)
        import arviz
    return arviz


def as_dataset(variables: dict[str, np.ndarray]) -> xr.Dataset:
    """Arrays of (chains, draws) or (chains, draws, probes), with ArviZ's names for those axes."""
    axes = ("chain", "draw", "probe")
    dataset = xr.Dataset({name: (axes[: array.ndim], array) for name, array in variables.items()})
    return dataset.assign_coords({axis: np.arange(size) for axis, size in dataset.sizes.items()})


def to_arviz(trace: Trace) -> Any:
    """An ``InferenceData`` under ArviZ 0, and a ``DataTree`` under ArviZ 1."""
    statistics = trace._asdict() | {"diverging": trace.diverging > 0}
    posterior = {name: statistics.pop(name) for name in TOLERANCES}
    groups = {"posterior": as_dataset(posterior), "sample_stats": as_dataset(statistics)}
    if _arviz().__version__.startswith("0."):
        return _arviz().InferenceData(**groups)
    return xr.DataTree.from_dict(groups)


def summary(trace: Trace) -> pd.DataFrame:
    """ArviZ's table, with a column that marks the constant quantities, which have no R-hat."""
    with np.errstate(divide="ignore", invalid="ignore"):
        table = pd.DataFrame(_arviz().summary(to_arviz(trace), round_to="none"))
    table["constant"] = [_is_constant(trace, str(name).split("[")[0]) for name in table.index]
    table.loc[table.constant, ["r_hat", "ess_bulk", "ess_tail"]] = np.nan
    return table
