"""Whether the chains agree, in numbers and in words. Only this module imports ArviZ, on demand."""

import warnings
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from wmm.inference.mcmc.driver import MAX_DIVERGING
from wmm.inference.mcmc.recording import Trace
from wmm.inference.summaries import convergence
from wmm.inference.summaries.posterior import Account

MOST_RHAT = 1.05
PLAUSIBLE = 0.9  # of the belief
CLEAR = 0.85  # of the belief
FAR_APART = 1.12
OPTIMISM = 3.0  # how much faster than the draws a poor estimate of their effective number may grow
FEWEST_EFFECTIVE_DRAWS = 100
MAX_LP_SPREAD = 3.0  # standard deviations between the mean log joints of halves of chains
STEADY_SHARE = 0.95
# A quantity is constant if `STEADY_SHARE` of every chain's draws lie this near one value.
TOLERANCES = {"n_clusters": 0.0, "coclustering": 0.01, "log_noise": 1e-9, "probe_log_density": 0.0}
IN_WORDS = {
    "n_clusters": "the number of clusters",
    "coclustering": "which rows belong together",
    "log_noise": "the noise",
    "probe_log_density": "the density",
    "column_scales": "the columns' relative scales",
}
# What cannot be relied on unless these quantities have converged, the clusters first.
SPOILS = {
    "the labels and their probabilities": ("n_clusters", "coclustering"),
    "densities, p-values and intervals": ("log_noise", "probe_log_density"),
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
        The quantities that were free to move but stayed the same, and so have no R-hat.
    divergences
        The share of HMC trajectories that diverged.
    acceptance_rates
        Of the moves ``hmc``, ``jump`` (under a warp) and ``split_merge``.
    failures
        How many starts failed numerically or chains were left out.
    cut_short
        Whether a time limit or Ctrl-C ended the fit early.
    fixed
        The parameters that the chains held at one value, whose uncertainty is not covered.
    clear
        Whether the clusters hold under resampling: their number has 85% of the belief.
    plausible
        The fewest numbers of clusters that hold 90% of the belief.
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
    fixed: tuple[str, ...] = ()
    clear: bool = False
    plausible: tuple[int, ...] = ()

    def __str__(self) -> str:
        return self.verdict


WITHOUT_CHAINS = Diagnostics(
    ok=True,
    verdict="The quick method runs no chains, so there is no R-hat to judge.",
    r_hat=np.nan,
    ess=np.nan,
    constant=(),
    divergences=np.nan,
    acceptance_rates={},
    failures=0,
    cut_short=False,
)


def clarity(belief: pd.Series, n_clusters: int) -> dict[str, Any]:
    """``clear`` and ``plausible``, from the belief in each number of clusters."""
    ranked, own = belief.sort_values(ascending=False, kind="stable"), belief.get(n_clusters, 0.0)
    plausible = ranked.index[: np.searchsorted(ranked.cumsum(), PLAUSIBLE) + 1]
    return {
        "clear": bool(own >= CLEAR),
        "plausible": tuple(sorted(plausible.tolist())),
    }


def diagnose(trace: Trace, account: Account) -> Diagnostics:
    """Judge (chains, draws) traces."""
    table, divergences = _mixing(trace), float(trace.diverging.mean())
    r_hat, ess = float(table.r_hat.max(skipna=False)), float(table.ess.min(skipna=False))
    doubts = _doubts(trace, table, account)
    agreed = f"The chains agree (R-hat at most {r_hat:.3f}, at least {ess:.0f} effective draws)."
    verdict = " ".join([*(doubts or [agreed]), *_notes(trace, account)])
    # Only a warp has these parameters.
    held = ("column_scales", "log_noise") if _is_noise_held(trace) else ("column_scales",)
    rates = trace.acceptance_rate, trace.jump_acceptance_rate, trace.split_merge_acceptance_rate
    means = zip(("hmc", "jump", "split_merge"), (float(rate.mean()) for rate in rates), strict=True)
    return Diagnostics(
        ok=not doubts,
        verdict=verdict,
        r_hat=r_hat,
        ess=ess,
        constant=tuple(name for name in TOLERANCES if _is_steady(trace, name)),
        divergences=divergences,
        acceptance_rates={move: rate for move, rate in means if np.isfinite(rate)},
        failures=account.failures + account.lost_chains,
        cut_short=account.cut_short,
        fixed=held if account.latent_dim else (),
    )


def judge(trace: Trace, room: float) -> Literal["enough", "more", "apart"]:
    """Whether sampling can stop, should go on, or has chains too far apart to be mended by that.

    It can stop if the chains agree, or would hardly come to with `room` times the draws.
    """
    table = _mixing(trace)
    if table.ess.min() * room * OPTIMISM < FEWEST_EFFECTIVE_DRAWS:
        return "enough"
    if len(trace.lp) == 1:
        return "enough" if table.ess.min(skipna=False) >= FEWEST_EFFECTIVE_DRAWS else "more"
    if not _mixing_doubts(trace, table):
        return "enough"
    return "more" if table.r_hat.max() < FAR_APART and not _lp_gap(trace) else "apart"


def _doubts(trace: Trace, table: pd.DataFrame, account: Account) -> list[str]:
    """Every reason to fail the verdict."""
    doubts, chains = [], len(trace.lp)
    if account.cut_short:
        doubts.append(
            "The fit was cut short, so this is only the best answer so far: give it more time."
        )
    if account.rival_clusters:
        doubts.append(
            f"Another answer, with {account.rival_clusters} cluster(s), has about as much "
            "evidence and the chains never visited it: compare a few seeds, and rely only on "
            "what they share."
        )
    if chains > 1:
        doubts += _mixing_doubts(trace, table)
    elif not account.lost_chains:
        doubts.append("One chain cannot be checked against another: use n_chains=2 or more.")
    if account.lost_chains >= chains:
        doubts.append(
            f"{_lost_in_words(trace, account)}, so too few confirm the answer: compare a few seeds."
        )
    if (diverging := trace.diverging.mean(1).max()) > MAX_DIVERGING:
        doubts.append(
            f"{diverging:.0%} of a chain's trajectories diverged, so its draws may be biased: "
            "raise n_warmup."
        )
    return doubts


def _mixing_doubts(trace: Trace, table: pd.DataFrame) -> list[str]:
    """Every quantity that has not converged, what that spoils, and then what to do."""
    if trace.lp.size < FEWEST_EFFECTIVE_DRAWS or trace.lp.shape[1] < convergence.MIN_DRAWS:
        return [f"{trace.lp.size} draws are too few to judge: raise n_draws."]
    doubts = []
    for spoilt, names in SPOILS.items():
        if faults := [fault for name in names if (fault := _fault(name, table))]:
            doubts.append(f"The chains {' and '.join(faults)}, so {spoilt} are unsettled.")
    if gap := _lp_gap(trace):
        doubts.append(
            f"The chains lie {gap:,.0f} nats apart in log joint density (lp), so some are in a "
            "worse mode or still climbing, and every answer is unsettled."
        )
    if gap or not (table.r_hat < MOST_RHAT).all():
        return [
            *doubts,
            "First raise n_draws; if that does not help, there is more than one answer, so compare "
            "a few seeds.",
        ]
    return [*doubts, "To settle them, raise n_draws."] if doubts else []


def _fault(name: str, table: pd.DataFrame) -> str | None:
    own = table[table.quantity == name]
    if not (own.r_hat < MOST_RHAT).all():
        # Chains that each hold another value have an R-hat that is infinite, but for rounding.
        worst = own.r_hat.max(skipna=False)
        size = "over 100" if worst > 100 else f"{worst:.2f}"
        return f"disagree about {IN_WORDS[name]} (R-hat {size})"
    if not (own.ess >= FEWEST_EFFECTIVE_DRAWS).all():
        return f"explore {IN_WORDS[name]} slowly ({own.ess.min():.0f} effective draws)"
    return None


def _lp_gap(trace: Trace) -> float:
    """The nats between the best and worst halves of chains; zero unless they hardly overlap.

    R-hat would ask too much of `lp`, which follows the size of the latent space: that drifts
    slowly, and no answer depends on it.
    """
    halves = convergence.split(trace.lp)
    gap = float(np.ptp(halves.mean(1)))
    return gap if gap > MAX_LP_SPREAD * np.median(halves.std(1)) else 0.0


def _notes(trace: Trace, account: Account) -> list[str]:
    """What happened in the fit that does not fail the verdict."""
    notes = []
    if 0 < account.lost_chains < len(trace.lp):
        notes.append(f"{_lost_in_words(trace, account)}.")
    if account.restarts:
        notes.append(
            f"Chains that had settled in different modes were started again {account.restarts} "
            "time(s), so the density is less certain than it looks."
        )
    if account.failures:
        notes.append(f"{account.failures} start(s) failed numerically and were left out.")
    if account.disputed_rows:
        notes.append(f"The chains differ on the cluster of {account.disputed_rows} row(s).")
    if account.method == "variational":
        notes.append(
            "The chains saw a subsample; variational steps carried their answer to all rows."
        )
    return notes


def _lost_in_words(trace: Trace, account: Account) -> str:
    lost, started = account.lost_chains, account.lost_chains + len(trace.lp)
    return f"{lost} of the {started} chains failed or ended in worse modes, and were left out"


def _is_noise_held(trace: Trace) -> bool:
    """A free parameter never gives every draw of every chain the very same value."""
    return bool(np.ptp(trace.log_noise) == 0)


def _is_steady(trace: Trace, name: str) -> bool:
    return _is_constant(trace, name) and not (name == "log_noise" and _is_noise_held(trace))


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
    """ArviZ's table, with columns that mark constant and fixed quantities, which have no R-hat."""
    with np.errstate(divide="ignore", invalid="ignore"):
        table = pd.DataFrame(_arviz().summary(to_arviz(trace), round_to="none"))
    table["constant"] = [_is_steady(trace, str(name).split("[")[0]) for name in table.index]
    table["fixed"] = (table.index == "log_noise") & _is_noise_held(trace)
    table.loc[table.constant | table.fixed, ["r_hat", "ess_bulk", "ess_tail"]] = np.nan
    return table
