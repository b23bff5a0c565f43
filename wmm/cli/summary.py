"""A fit's short answer, as the contents of ``summary.json`` and as lines to print."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score, rand_score

from wmm.cli.options import as_options
from wmm.estimators.warped_mixture import WarpedMixture
from wmm.io.columns import Measurements

MOST_NAMES = 12
MOST_CLUSTERS = 20
MOST_COUNTS = 5
METHODS = {"exact": "exact MCMC", "basis": "MCMC on a finite basis", "variational": "variational"}


def summarise(
    model: WarpedMixture, set_aside: dict[str, str], truth: pd.Series | None
) -> dict[str, Any]:
    """Plain values that strict JSON can hold."""
    sizes = np.bincount(model.labels_)
    certainties = np.bincount(model.labels_, model.probabilities_.max(1)) / sizes
    clusters = {
        "cluster": range(len(sizes)),
        "rows": sizes,
        "dimension": model.cluster_dims_,
        "certainty": certainties,
    }
    diagnostics = {
        name: None if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in asdict(model.diagnostics_).items()
    }
    facts = {
        "rows": len(model.labels_),
        "columns": list(model.feature_names_in_),
        "set_aside": set_aside,
        "seed": model.random_state,
        "n_clusters": model.n_clusters_,
        "n_clusters_distribution": model.n_clusters_distribution_,
        "clusters": pd.DataFrame(clusters).to_dict("records"),
        "method": model.method_,
        "warp": model.warp_,
        "latent_dim": model.latent_dim_,
        "notes": model.notes_,
        "diagnostics": diagnostics | {"verdict": as_options(model.diagnostics_.verdict)},
    }
    if truth is not None:
        classes = pd.factorize(truth)[0]
        pair = classes[classes >= 0], model.labels_[classes >= 0]
        facts["truth"] = {
            "column": truth.name,
            "rows": len(pair[0]),
            "rand_index": float(rand_score(*pair)),
            "adjusted_rand_index": float(adjusted_rand_score(*pair)),
        }
    return facts


def describe_columns(measurements: Measurements) -> list[str]:
    """Which columns are fitted, and why the others are not."""
    values, set_aside = measurements
    size = f"{counted(len(values), 'row')} of {counted(values.shape[1], 'column')}"
    lines = [f"Fitting {size}: {_listed(list(values.columns))}."]
    if set_aside:
        reasons = [f"{name} ({reason})" for name, reason in set_aside.items()]
        lines.append(f"Set aside: {_listed(reasons)}.")
    return lines


def describe_fit(facts: dict[str, Any]) -> list[str]:
    """What `summarise` found, in a few lines."""
    distribution, clusters = facts["n_clusters_distribution"], facts["clusters"]
    likeliest = sorted(sorted(distribution, key=distribution.get)[-MOST_COUNTS:])
    shares = ", ".join(f"{count} ({_percent(distribution[count])})" for count in likeliest)
    lines = [
        f"{counted(facts['n_clusters'], 'cluster')}. Posterior of their number: {shares}.",
        "",
        "  cluster       rows  dimension  certainty",
    ]
    row = "  {cluster:>7}  {rows:>9,}  {dimension:>9}  {certainty:>9.1%}"
    lines += [row.format(**cluster) for cluster in clusters[:MOST_CLUSTERS]]
    if len(clusters) > MOST_CLUSTERS:
        lines.append(f"  and {len(clusters) - MOST_CLUSTERS} more in summary.json")
    warp = "warped" if facts["warp"] == "gp" else "no warp"
    method = METHODS[facts["method"]]
    lines += ["", f"Method: {method}, {warp}, latent dimension {facts['latent_dim']}."]
    lines += [f"Note: {note}" for note in facts["notes"]]
    lines.append(f"Verdict: {facts['diagnostics']['verdict']}")
    if scores := facts.get("truth"):
        lines.append(
            f"Against {scores['column']}: Rand index {scores['rand_index']:.3f}, "
            f"adjusted Rand index {scores['adjusted_rand_index']:.3f}."
        )
    return lines


def counted(count: int, noun: str) -> str:
    """``1 row``, or ``1,200 rows``."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _listed(names: list[str]) -> str:
    rest = f" and {len(names) - MOST_NAMES:,} more" if len(names) > MOST_NAMES else ""
    return ", ".join(names[:MOST_NAMES]) + rest


def _percent(share: float) -> str:
    if 0.99 < share < 1:
        return ">99%"
    return "<1%" if share < 0.01 else f"{share:.0%}"
