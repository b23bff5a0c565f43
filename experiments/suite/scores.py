"""From the rows of results to the scoreboard's tables."""

from pathlib import Path

import numpy as np
import pandas as pd

from experiments import tables

from .cases import HALVES, ONE, Case

FAR_BEHIND = 0.3  # the table's best peer, in adjusted Rand index
FIELDS = (
    *("adjusted_rand", "told_k", "clusters", "classes", "clear", "plausible", "holds_truth"),
    *("n_plausible", "ok", "refused", "cpu_seconds", "seconds"),
)
Tables = dict[str, pd.DataFrame]


def recorded(folder: Path | None) -> pd.DataFrame:
    """The peers' adjusted Rand indices, with a row for each table and a column for each peer."""
    if folder is None:
        return pd.DataFrame({"best_peer": []})
    files = (
        pd.read_csv(folder / f"{suite}.csv", index_col="table") for suite in ("real", "shapes")
    )
    scores = pd.concat(files)
    return scores.loc[:, ~scores.columns.str.endswith("seconds")]


def board(results: pd.DataFrame, cases: list[Case], peers: pd.DataFrame) -> Tables:
    """Every table of the scoreboard, by its heading."""
    about = pd.DataFrame(
        [case[:4] for case in cases], columns=["dataset", "suite", "kind", "group"]
    )
    done = results[results.error.isna()].reindex(columns=["dataset", "method", "seed", *FIELDS])
    rows = about.merge(done)
    rows["best_peer"] = rows.dataset.map(peers.best_peer)
    is_wrong = (rows.clear == 1) & (rows.adjusted_rand < rows.best_peer - FAR_BEHIND)
    rows["wrong"] = is_wrong.astype(float).where(rows.clear.notna() & rows.best_peer.notna())
    sketch = rows[rows.method == "sketch"].groupby("dataset").seconds.mean()
    rows["log_time_ratio"] = np.log(rows.seconds / rows.dataset.map(sketch))
    shown: Tables = {}
    for suite, own in rows.explode("group", ignore_index=True).groupby("suite", sort=False):
        parts = {str(group): part for group, part in own.groupby("group")}
        if set(parts) == set(HALVES):
            parts["both halves"] = own
        shown[f"{suite}: summary"] = _summaries(parts)
        for group, part in parts.items():
            shown[f"{suite}, {group}: adjusted Rand index by kind"] = _by_kind(part, peers)
            if group in HALVES:
                shown[f"{suite}, {group}: each table"] = _each(part)
    return shown


def _summaries(parts: dict[str, pd.DataFrame]) -> pd.DataFrame:
    columns = {
        f"{method}, {group}": _summary(rows, group)
        for group, part in parts.items()
        for method, rows in part.groupby("method", sort=False)
    }
    return pd.DataFrame(columns).dropna(how="all")


def _summary(rows: pd.DataFrame, group: str) -> pd.Series:
    def share(flags: pd.Series) -> str | float:
        return tables.share(flags.dropna()) if flags.notna().any() else np.nan

    def mean(values: pd.Series) -> str | float:
        return f"{values.mean():.3f}" if values.notna().any() else np.nan

    measures = {
        "fits": len(rows),
        "refused, and scored zero": int(rows.refused.sum()) or np.nan,
        "adjusted Rand index": mean(rows.adjusted_rand),
        "told the number of classes": np.nan if group == ONE else mean(rows.told_k),
        "right number of clusters": share(rows.clusters == rows.classes),
        "`plausible` holds it": share(rows.holds_truth),
        "numbers in `plausible`": rows.n_plausible.mean(),
        "called clear": share(rows.clear),
        f"clear, yet over {FAR_BEHIND} behind the best peer": share(rows.wrong),
        "good verdicts": share(rows.ok),
        "CPU seconds, geometric mean": np.exp(np.log(rows.cpu_seconds).mean()),
        "wall seconds, the same": np.exp(np.log(rows.seconds).mean()),
        "wall time against the sketch, the same": np.exp(rows.log_time_ratio.mean()),
    }
    return pd.Series(measures, dtype=object)


def _by_kind(rows: pd.DataFrame, peers: pd.DataFrame) -> pd.DataFrame:
    """A row for each method, and in italics for each recorded peer, on the tables that all have."""
    scores = rows.pivot_table("adjusted_rand", "dataset", "method", sort=False).dropna()
    scores = scores.join(peers.add_prefix("*").add_suffix("*")).dropna(axis=1, how="all")
    kinds = rows.groupby("dataset").kind.first()[scores.index]
    by_kind = scores.groupby(
        kinds + " (" + kinds.map(kinds.value_counts()).astype(str) + ")"
    ).mean()
    return by_kind.T.assign(**{f"**all ({len(scores)})**": scores.mean()})


def _each(rows: pd.DataFrame) -> pd.DataFrame:
    words = {1: "yes", 0: "no"}
    table = rows.set_index("dataset").assign(
        clusters=lambda own: own.clusters.map("{:.0f}".format),
        clear=lambda own: own.clear.map(words).mask(own.wrong == 1, "**wrongly**"),
        ok=lambda own: own.ok.map(words),
    )
    fields = ["method", "adjusted_rand", "best_peer", "told_k", "clusters", "classes", "clear"]
    return table[[*fields, "plausible", "ok", "cpu_seconds", "seconds"]].dropna(axis=1, how="all")
