"""A fit's short answer, as the contents of ``summary.json`` and as lines to print."""

from typing import Any

import pandas as pd

from wmm.cli.catalogue import as_options
from wmm.estimators.base import Estimator
from wmm.io.columns import Measurements
from wmm.report.paper_methods import describe_methods
from wmm.summary import MORE_EFFORT, Words, gather, in_lines, in_words
from wmm.wording import counted, listed, size_of


def summarise(
    model: Estimator, measurements: Measurements, truth: pd.Series | None
) -> dict[str, Any]:
    """Plain values that strict JSON can hold. Rows are named by their line in the file."""
    facts = gather(model, truth, measurements.values.index)
    if "diagnostics" in facts:
        facts["diagnostics"]["verdict"] = as_options(facts["diagnostics"]["verdict"])
    facts["methods"] = describe_methods(model, words_for(facts).verdict)
    if hasattr(model, "column_types_"):
        facts["column_types"] = model.column_types_
        facts["relevance"] = model.relevance_.round(3).to_dict()  # type: ignore[attr-defined]
    return facts | {"set_aside": measurements.set_aside, "seed": model.random_state}


def words_for(facts: dict[str, Any]) -> Words:
    """What `summarise` found, with its advice in terms of the command's options."""
    words = in_words(facts)
    verdict = words.verdict.replace(MORE_EFFORT, "--max-time, or --set max_iter=N")
    return words._replace(verdict=verdict)


def describe_columns(measurements: Measurements) -> list[str]:
    """Which columns are fitted, and why the others are not."""
    values, set_aside = measurements
    lines = [f"Fitting {size_of(*values.shape)}: {listed(list(values.columns))}."]
    if gaps := int(values.isna().to_numpy().sum()):
        lines.append(f"Integrating out {counted(gaps, 'empty cell')}.")
    if set_aside:
        reasons = [f"{name} ({reason})" for name, reason in set_aside.items()]
        lines.append(f"Set aside: {listed(reasons)}.")
    return lines


def describe_types(types: dict[str, str]) -> list[str]:
    """The columns of each type, unless all are continuous."""
    groups: dict[str, list[str]] = {}
    for name, kind in types.items():
        groups.setdefault(kind, []).append(name)
    parts = [f"{kind} ({listed(names)})" for kind, names in groups.items()]
    return [f"Types: {'; '.join(parts)}."] if groups.keys() - {"continuous"} else []


def describe_fit(facts: dict[str, Any]) -> list[str]:
    """What `summarise` found, in a few lines."""
    return in_lines(facts["model"], words_for(facts))
