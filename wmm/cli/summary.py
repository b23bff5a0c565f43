"""A fit's short answer, as the contents of ``summary.json`` and as lines to print."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from sklearn.metrics import adjusted_rand_score, rand_score

from wmm.cli.catalogue import as_options
from wmm.estimators.base import Estimator
from wmm.estimators.warped_mixture import WarpedMixture
from wmm.io.columns import Measurements

MOST_NAMES = 12
MOST_CLUSTERS = 20
MOST_COUNTS = 5
METHODS = {"exact": "exact MCMC", "basis": "MCMC on a finite basis", "variational": "variational"}


def summarise(
    model: Estimator, measurements: Measurements, truth: pd.Series | None
) -> dict[str, Any]:
    """Plain values that strict JSON can hold."""
    facts = {
        "model": type(model).__name__,
        "rows": len(model.map_),
        "columns": model.column_names(),
        "set_aside": measurements.set_aside,
        "missing_cells": int(model.training_.gaps.sum()),
        "seed": model.random_state,
        "notes": model.notes_,
    }
    if isinstance(model, WarpedMixture):
        facts |= _of_clusters(model, measurements.values.index)
    else:
        facts["fit"] = model.describe()
    if truth is not None:
        facts["truth"] = _against(model, truth)
    return facts


def _of_clusters(model: WarpedMixture, lines: pd.Index) -> dict[str, Any]:
    """Rows are named by their line in the file."""
    clusters = model.profiles().clusters.reset_index()
    for name in "typical_rows", "doubtful_rows":
        clusters[name] = [lines[rows].tolist() for rows in clusters[name]]
    if hasattr(model, "classes_"):
        clusters["class"] = model.cluster_classes_
    diagnostics = {
        name: None if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in asdict(model.diagnostics_).items()
    }
    return model.describe() | {
        "n_clusters_distribution": model.n_clusters_distribution_,
        "clusters": clusters.to_dict("records"),
        "strays": int(model.strays_.sum()),
        "diagnostics": diagnostics | {"verdict": as_options(model.diagnostics_.verdict)},
    }


def _against(model: Estimator, truth: pd.Series) -> dict[str, Any]:
    classes = pd.factorize(truth)[0]
    scored = classes >= 0
    scores = {"column": truth.name, "rows": int(scored.sum())}
    if not hasattr(model, "labels_"):
        nearest = KDTree(model.map_[scored]).query(model.map_[scored], 2)[1]
        # Of two rows at one point, either may come first.
        errors = np.diff(classes[scored][nearest]) != 0
        return scores | {"nearest_neighbour_errors": int(errors.sum())}
    pair = classes[scored], model.labels_[scored]
    indices = rand_score(*pair), adjusted_rand_score(*pair)
    return scores | {"rand_index": float(indices[0]), "adjusted_rand_index": float(indices[1])}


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
    lines = _describe_map(facts) if "fit" in facts else _describe_clusters(facts)
    lines += [f"Note: {note}" for note in facts["notes"]]
    lines.append(f"Verdict: {verdict(facts)}")
    scores = facts.get("truth", {})
    if "rand_index" in scores:
        lines.append(
            f"Against {scores['column']}: Rand index {scores['rand_index']:.3f}, "
            f"adjusted Rand index {scores['adjusted_rand_index']:.3f}."
        )
    elif scores:
        lines.append(
            f"Against {scores['column']}: for {scores['nearest_neighbour_errors']:,} of "
            f"{counted(scores['rows'], 'row')}, the nearest on the map has another class."
        )
    return lines


def verdict(facts: dict[str, Any]) -> str:
    """How far the fit is to be trusted."""
    if "diagnostics" in facts:
        return facts["diagnostics"]["verdict"]
    if facts["fit"]["converged"]:
        return "The fit converged."
    return "The fit was still improving when it stopped: raise --max-time, or --set max_iter=N."


def _describe_map(facts: dict[str, Any]) -> list[str]:
    shown = {name: value for name, value in facts["fit"].items() if name != "converged"}
    lines = [f"  {name.replace('_', ' ')}: {_brief(value)}" for name, value in shown.items()]
    return [f"{facts['model']}:", *lines]


def _brief(value: object) -> str:
    if isinstance(value, dict):
        return _listed([f"{name} {_brief(part)}" for name, part in value.items()])
    if isinstance(value, list):
        return _listed([f"({_brief(p)})" if isinstance(p, list) else _brief(p) for p in value])
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _describe_clusters(facts: dict[str, Any]) -> list[str]:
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
    return [*lines, "", f"Method: {method}, {warp}, latent dimension {facts['latent_dim']}."]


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
