"""A fit's short answer, as the contents of ``summary.json`` and as lines to print."""

import math
from dataclasses import asdict
from typing import Any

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
    model: WarpedMixture, measurements: Measurements, truth: pd.Series | None
) -> dict[str, Any]:
    """Plain values that strict JSON can hold. Rows are named by their line in the file."""
    clusters, lines = model.profiles().clusters.reset_index(), measurements.values.index
    for name in "typical_rows", "doubtful_rows":
        clusters[name] = [lines[rows].tolist() for rows in clusters[name]]
    if hasattr(model, "classes_"):
        clusters["class"] = model.cluster_classes_
    diagnostics = {
        name: None if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in asdict(model.diagnostics_).items()
    }
    facts = {
        "rows": len(model.labels_),
        "columns": list(model.feature_names_in_),
        "set_aside": measurements.set_aside,
        "missing_cells": int(model.training_.gaps.sum()),
        "seed": model.random_state,
        "n_clusters": model.n_clusters_,
        "n_clusters_distribution": model.n_clusters_distribution_,
        "clusters": clusters.to_dict("records"),
        "strays": int(model.strays_.sum()),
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
    if gaps := int(values.isna().to_numpy().sum()):
        lines.append(f"Integrating out {counted(gaps, 'empty cell')}.")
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
        "  cluster       rows  dimension  certainty  set apart by",
    ]
    row = "  {cluster:>7}  {rows:>9,}  {dimension:>9}  {certainty:>9.1%}  "
    for cluster in clusters[:MOST_CLUSTERS]:
        named = f"  (class {cluster['class']})" if "class" in cluster else ""
        lines.append((row.format(**cluster) + ", ".join(cluster["set_apart_by"]) + named).rstrip())
    if len(clusters) > MOST_CLUSTERS:
        lines.append(f"  and {len(clusters) - MOST_CLUSTERS} more in summary.json")
    if facts["strays"]:
        lines.append(f"  {counted(facts['strays'], 'row')} in no cluster: see the column stray.")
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
