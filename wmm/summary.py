"""A fit's short answer, as plain values and in plain words, for commands, pages and notebooks.

The estimators show themselves through this module, so it knows them only by their attributes.
"""

import math
from collections import Counter
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.spatial import KDTree
from sklearn.metrics import adjusted_rand_score, rand_score
from sklearn.utils.validation import check_is_fitted

from wmm.headline import alternatives, headline
from wmm.inference.summaries.partitions import evenly, least_size, overlap
from wmm.pipelines import named_model
from wmm.wording import counted, listed, size_of

MOST_CLUSTERS = 20
MOST_NOTES = 12
MOST_DOUBTS, LEAST_DOUBT = 3, 0.1  # the splits and joins that are named, and their least share
MOST_DRAWS = 2000
CLUSTER_LINE = "  {:>7}  {:>9}  {:>9}  {:>9}  {}"
METHODS = {
    "quick": "quick",
    "exact": "exact MCMC",
    "basis": "MCMC on a finite basis",
    "variational": "variational",
}
MORE_EFFORT = "max_time or max_iter"


class Words(NamedTuple):
    """The answer, ready to be laid out."""

    headline: str
    alternatives: list[str]  # to the clusters that are shown
    clusters: list[dict[str, str]]  # the largest ones, each as its cells by heading
    details: dict[str, str]  # of a model other than the mixture
    asides: list[str]  # on what `clusters` leaves out
    remarks: list[str]
    verdict: str
    ok: bool
    scores: list[str]  # against the true classes


def explain(model: Any, truth: ArrayLike | None = None) -> str:
    """The answer that ``wmm fit`` prints, for a fitted model or a pipeline that ends in one.

    Parameters
    ----------
    truth
        Each training row's class, or None or NaN where it is unknown, to score the fit against.
    """
    check_is_fitted(model := named_model(model))
    if not hasattr(model, "training_"):
        raise TypeError(f"model must be, or end in, one of wmm's, not {type(model).__name__}.")
    classes = None if truth is None else pd.Series(np.asarray(truth, object))
    if classes is not None:
        if len(classes) != len(model.map_):
            raise ValueError(
                f"truth has {counted(len(classes), 'row')}, but the fit has {len(model.map_):,}."
            )
        if classes.count() < 2:
            raise ValueError("truth must give the classes of at least two rows.")
        classes.name = getattr(truth, "name", None) or "the truth"
    return "\n".join(in_lines(type(model).__name__, in_words(gather(model, classes))))


def gather(
    model: Any, truth: pd.Series | None = None, lines: pd.Index | None = None
) -> dict[str, Any]:
    """Plain values that strict JSON can hold. Rows are named by `lines`, or else by position."""
    facts = {
        "model": type(model).__name__,
        "rows": len(model.map_),
        "columns": model.column_names(),
        "missing_cells": int(model.training_.gaps.sum()),
        "notes": model.notes_,
    }
    if hasattr(model, "n_clusters_distribution_"):
        facts |= _of_clusters(model, pd.RangeIndex(len(model.map_)) if lines is None else lines)
    else:
        facts["fit"] = model.describe()
    if truth is not None:
        facts["truth"] = _against(model, truth)
    return facts


def _of_clusters(model: Any, lines: pd.Index) -> dict[str, Any]:
    clusters = model.profiles().clusters.reset_index()
    for name in "typical_rows", "doubtful_rows":
        clusters[name] = [lines[rows].tolist() for rows in clusters[name]]
    if hasattr(model, "classes_"):
        clusters["class"] = model.cluster_classes_
    diagnostics = {
        name: None if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in asdict(model.diagnostics_).items()
    }
    has_tree = hasattr(model, "linkage_")
    return model.describe() | {
        "max_clusters": model.max_clusters,
        "n_clusters_distribution": model.n_clusters_distribution_,
        "levels": model.levels().to_dict("records") if has_tree else [],
        "doubts": [] if has_tree else _doubts(model),
        "clusters": clusters.to_dict("records"),
        "strays": int(model.strays_.sum()),
        "diagnostics": diagnostics,
    }


def _doubts(model: Any) -> list[dict[str, Any]]:
    """Which clusters the draws often split or join, if their number is in doubt."""
    if model.n_clusters_distribution_.get(model.n_clusters_, 0) > 1 - LEAST_DOUBT:
        return []
    labels = model.labels_[model.fitted_.drawn_rows]
    draws = model.fitted_.posterior.clusters.reshape(-1, len(labels))
    draws = draws[evenly(len(draws), MOST_DRAWS)]
    seen = Counter(change for draw in draws for change in _changes(labels, draw))
    return [
        {"clusters": list(clusters), "become": pieces, "share": count / len(draws)}
        for (clusters, pieces), count in seen.most_common(MOST_DOUBTS)
        if count >= LEAST_DOUBT * len(draws)
    ]


def _changes(labels: np.ndarray, draw: np.ndarray) -> list[tuple[tuple[int, ...], int]]:
    """The clusters of `labels` that a draw splits or joins, each with how many they become.

    Every cluster of either partition goes with the one of the other that has most of its rows.
    """
    shared = overlap(labels, draw)
    pieces = np.bincount(shared.argmax(0)[shared.sum(0) >= least_size(len(draw))])
    splits = [((at,), count) for at, count in enumerate(pieces.tolist()) if count > 1]
    hosts = np.where(shared.any(1), shared.argmax(1), -1)
    guests = (np.flatnonzero(hosts == host).tolist() for host in range(shared.shape[1]))
    return [*splits, *((tuple(clusters), 1) for clusters in guests if len(clusters) > 1)]


def _against(model: Any, truth: pd.Series) -> dict[str, Any]:
    classes = pd.factorize(truth)[0]
    scored = classes >= 0
    scores = {"column": truth.name, "rows": int(scored.sum())}
    if not hasattr(model, "labels_"):
        nearest = KDTree(model.map_[scored]).query(model.map_[scored], 2)[1]
        # Of two rows at one point, either may come first.
        errors = np.diff(classes[scored][nearest]) != 0
        sizes = np.bincount(classes[scored])
        by_chance = sizes @ (sizes.sum() - sizes) / max(sizes.sum() - 1, 1)
        return scores | {
            "nearest_neighbour_errors": int(errors.sum()),
            "errors_by_chance": round(by_chance),
        }
    pair = classes[scored], model.labels_[scored]
    indices = rand_score(*pair), adjusted_rand_score(*pair)
    return scores | {"rand_index": float(indices[0]), "adjusted_rand_index": float(indices[1])}


def in_words(facts: dict[str, Any]) -> Words:
    """What `gather` found."""
    words = _map_in_words(facts) if "fit" in facts else _clusters_in_words(facts)
    notes = [f"Note: {note}" for note in facts["notes"][:MOST_NOTES]]
    if rest := len(facts["notes"][MOST_NOTES:]):
        notes.append(f"And {counted(rest, 'more note')}.")
    scores = [_scores_in_words(facts["truth"])] if "truth" in facts else []
    return words._replace(remarks=words.remarks + notes, scores=scores)


def in_lines(name: str, words: Words) -> list[str]:
    """The answer of the model called `name`, laid out for a terminal."""
    if words.clusters:
        table = [list(words.clusters[0]), *(list(cluster.values()) for cluster in words.clusters)]
        lines = [words.headline, *(f"  {line}" for line in words.alternatives), ""]
        lines += [CLUSTER_LINE.format(*cells).rstrip() for cells in table]
        lines += [*(f"  {aside}" for aside in words.asides), ""]
    else:
        lines = [f"{name}:", *(f"  {detail}: {value}" for detail, value in words.details.items())]
    return [*lines, *words.remarks, f"Verdict: {words.verdict}", *words.scores]


def _map_in_words(facts: dict[str, Any]) -> Words:
    fit, size = dict(facts["fit"]), size_of(facts["rows"], len(facts["columns"]))
    ok, lead = fit.pop("converged"), f"A map of {size}."
    if "leaves" in fit:
        maps, leaves = counted(len(fit["parents"]), "map"), counted(len(fit["leaves"]), "cluster")
        lead = f"{leaves}, from a tree of {maps} of {size}."
    elif "sequences" in fit:
        lead = f"The path of {counted(fit['sequences'], 'sequence')} over a map of {size}."
    details = {name.replace("_", " "): _brief(value) for name, value in fit.items()}
    unfinished = f"The fit was still improving when it stopped: raise {MORE_EFFORT}."
    return Words(lead, [], [], details, [], [], "The fit converged." if ok else unfinished, ok, [])


def _clusters_in_words(facts: dict[str, Any]) -> Words:
    clusters = facts["clusters"]
    cells = [
        {
            "cluster": str(cluster["cluster"]),
            "rows": f"{cluster['rows']:,}",
            "dimension": str(cluster["dimension"]),
            "certainty": f"{cluster['certainty']:.1%}",
            "set apart by": ", ".join(cluster["set_apart_by"])
            + (f"  (class {cluster['class']})" if "class" in cluster else ""),
        }
        for cluster in clusters[:MOST_CLUSTERS]
    ]
    asides = []
    if len(clusters) > MOST_CLUSTERS:
        asides.append(f"and {len(clusters) - MOST_CLUSTERS} more in the profiles")
    if facts["strays"]:
        asides.append(f"{counted(facts['strays'], 'row')} in no cluster: see the column stray.")
    warp = "warped" if facts["warp"] == "gp" else "no warp"
    method = f"Method: {METHODS[facts['method']]}, {warp}, latent dimension {facts['latent_dim']}."
    checked = facts["diagnostics"]
    answer = headline(facts), alternatives(facts), cells
    return Words(*answer, {}, asides, [method], checked["verdict"], checked["ok"], [])


def _scores_in_words(scores: dict[str, Any]) -> str:
    if "rand_index" in scores:
        return (
            f"Against {scores['column']}: Rand index {scores['rand_index']:.3f}, "
            f"adjusted Rand index {scores['adjusted_rand_index']:.3f}."
        )
    return (
        f"Against {scores['column']}: for {scores['nearest_neighbour_errors']:,} of "
        f"{counted(scores['rows'], 'row')}, the nearest on the map has another class "
        f"({scores['errors_by_chance']:,} by chance)."
    )


def _brief(value: object) -> str:
    if isinstance(value, dict):
        return listed([f"{name} {_brief(part)}" for name, part in value.items()])
    if isinstance(value, list):
        return listed([f"({_brief(p)})" if isinstance(p, list) else _brief(p) for p in value])
    return f"{value:.4g}" if isinstance(value, float) else str(value)
