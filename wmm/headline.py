"""How many clusters there are and how sure that is, in words that agree with the probabilities."""

from typing import Any

from wmm.wording import counted

MAX_COUNTS = 6  # numbers of clusters that are spelt out
WORDS = {1: "one", 2: "two", 3: "three"}


def headline(facts: dict[str, Any]) -> str:
    """Whether the clusters are clear, which numbers are plausible, and why this one is shown."""
    belief, shown = facts["n_clusters_distribution"], facts["n_clusters"]
    # The tree's belief comes from resampling the table, and is no posterior.
    measure = "probability" if facts["levels"] else "posterior probability"
    likeliest, own = max(belief, key=belief.get), percent(belief.get(shown, 0))
    limit = [f"No more than {shown} could be chosen."] * (facts["max_clusters"] == shown)
    if facts["diagnostics"]["clear"]:
        answer = f"The answer is clear: {counted(shown, 'cluster')}, with {measure} {own}."
        return " ".join([answer, *limit])

    counts, rest = _spelt_out(facts), ""
    if len(plausible := facts["diagnostics"]["plausible"]) > len(counts):
        rest = f" The rest lie between {min(plausible)} and {max(plausible)}."
    subject = "likeliest numbers" if rest else "plausible number" + "s" * (len(counts) > 1)
    shares = joined([f"{count} ({percent(belief[count])})" for count in counts], "and")
    heading = "" if facts["levels"] else f", by {measure},"
    numbers = f"The {subject} of clusters{heading} {'are' if counts[1:] else 'is'} {shares}."
    if belief.get(shown, 0) == belief[likeliest]:
        lead, choice = "The answer is not clear.", f"The likeliest, {shown}, is shown."
    elif facts["levels"]:
        lead = f"The {counted(shown, 'cluster')} asked for {'are' if shown > 1 else 'is'} not clear"
        lead, choice = f"{lead}: that number has {measure} {own}.", ""
    else:
        lead = "The answer is not clear."
        choice = (
            f"The labels are those of the partition that best sums up the draws: it has "
            f"{counted(shown, 'cluster')}, a number with {measure} {own}."
        )
    return " ".join(filter(None, [lead, numbers + rest, choice, *limit]))


def alternatives(facts: dict[str, Any]) -> list[str]:
    """What splits at each plausible level; or without a tree, what the draws split and join."""
    if not facts["levels"]:
        return [_doubt_in_words(doubt) for doubt in facts["doubts"]]
    counts = {*_spelt_out(facts), facts["n_clusters"]}
    levels = [level for level in facts["levels"] if level["n_clusters"] in counts]
    return [level_in_words(level) for level in levels] if len(levels) > 1 else []


def level_in_words(level: dict[str, Any]) -> str:
    """A row of ``levels()``."""
    splits = level["splits"] or "all the rows are one cluster"
    return f"At {level['n_clusters']} ({percent(level['probability'])}), {splits}."


def percent(share: float) -> str:
    """Rounded, but never to certainty."""
    if 0.99 < share < 1 - 1e-12:
        return ">99%"
    return "<1%" if share < 0.01 else f"{share:.0%}"


def joined(words: list[str], conjunction: str) -> str:
    """``a, b and c``."""
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def _spelt_out(facts: dict[str, Any]) -> list[int]:
    ranked = sorted(facts["diagnostics"]["plausible"], key=facts["n_clusters_distribution"].get)
    return sorted(ranked[-MAX_COUNTS:])


def _doubt_in_words(doubt: dict[str, Any]) -> str:
    names = joined(list(map(str, doubt["clusters"])), "and")
    subject = f"Clusters {names} are" if doubt["clusters"][1:] else f"Cluster {names} is"
    pieces = WORDS.get(doubt["become"], doubt["become"])
    return f"{subject} {pieces} in {percent(doubt['share'])} of the draws."
