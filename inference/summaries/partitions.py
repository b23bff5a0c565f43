"""Summaries of a set of partitions, of which only `coclustering` builds a rows × rows matrix."""

import numpy as np
from scipy.special import xlogy

CANDIDATES = 16
JUDGES = 100


def overlap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """How many rows each cluster of `first` shares with each of `second`."""
    shape = (int(first.max()) + 1, int(second.max()) + 1)
    cells = first.astype(np.int64) * shape[1] + second
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def disagreement(first: np.ndarray, second: np.ndarray) -> float:
    """The share of rows that must move before each partition nests in the other."""
    shared = overlap(first, second)
    return 1 - min(shared.max(0).sum(), shared.max(1).sum()) / len(first)


def variation_of_information(first: np.ndarray, second: np.ndarray) -> float:
    """H(first | second) + H(second | first), in nats."""
    joint = overlap(first, second) / len(first)
    rows, columns = joint.sum(1), joint.sum(0)
    return xlogy(rows, rows).sum() + xlogy(columns, columns).sum() - 2 * xlogy(joint, joint).sum()


def by_size(labels: np.ndarray) -> np.ndarray:
    """The same partition, numbered from zero by falling size and then by first row."""
    _, first, inverse, counts = np.unique(labels, True, True, True)
    return np.argsort(np.lexsort((first, -counts)))[inverse]


def least_size(rows: int) -> int:
    """The fewest rows that count as a cluster, and not as outliers.

    A longer table has larger clumps of outliers by chance.
    """
    return min(max(3, int(np.log2(rows)) - 4), 10, max(2, rows // 2))


def count_clusters(labels: np.ndarray) -> int:
    """The number of clusters, strays aside."""
    return max(1, int((np.bincount(labels) >= least_size(len(labels))).sum()))


def evenly(count: int, most: int) -> np.ndarray:
    """At most `most` indices spread evenly over range(count)."""
    return np.linspace(0, count - 1, min(most, count)).round().astype(int)


def summarise(draws: np.ndarray) -> np.ndarray:
    """The partition of least expected variation of information to (draws, rows) labels.

    It is sought among some of the draws, each also improved by a vote of all the rows' labels.
    """
    judges = draws[evenly(len(draws), JUDGES)]
    candidates = list(np.unique(judges[evenly(len(judges), CANDIDATES)], axis=0))
    candidates += [_votes(judges, labels).argmax(1) for labels in candidates]
    options = np.unique([by_size(labels) for labels in candidates], axis=0)
    losses = [sum(variation_of_information(one, draw) for draw in judges) for one in options]
    return options[np.argmin(losses)]


def _votes(draws: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The share of the draws that put each row with each cluster of `labels`."""
    votes, rows = np.zeros((len(labels), labels.max() + 1)), np.arange(len(labels))
    for draw in draws:
        votes[rows, overlap(draw, labels).argmax(1)[draw]] += 1
    return votes / len(draws)


def disputed_rows(chains: np.ndarray, summary: np.ndarray) -> int:
    """How many rows' memberships differ by over a half between (chains, draws, rows) labels."""
    shares = [_votes(draws[evenly(len(draws), JUDGES)], summary) for draws in chains]
    return int((np.ptp(shares, axis=0).max(1) > 0.5).sum())


def translation(components: np.ndarray, summary: np.ndarray, slots: int) -> np.ndarray:
    """P(summary cluster | a draw's component), from the rows they share: (slots, clusters).

    A few doubtful rows do not tie a component to a neighbouring cluster, or no row could ever be
    certain. Empty slots get zeros.
    """
    shared = overlap(components, summary)
    smaller = np.minimum(shared.sum(1, keepdims=True), shared.sum(0))
    shared = shared * ((shared >= 0.3 * smaller) | (shared == shared.max(1, keepdims=True)))
    shares = shared / np.maximum(shared.sum(1, keepdims=True), 1)
    return np.pad(shares, [(0, slots - len(shares)), (0, 0)])


def rand_index(first: np.ndarray, second: np.ndarray) -> float:
    """The share of pairs of rows that both partitions put together, or both apart."""
    shared, rows = overlap(first, second), len(first)
    differing = (shared.sum(0) ** 2).sum() + (shared.sum(1) ** 2).sum() - 2 * (shared**2).sum()
    return 1 - differing / (rows * (rows - 1))


def coclustering(draws: np.ndarray) -> np.ndarray:
    """The share of (draws, rows) labels in which each two rows agree: (rows, rows)."""
    together = np.zeros((draws.shape[1],) * 2)
    for block in np.array_split(draws, 1 + len(draws) // 64):
        members = np.vstack([labels == np.unique(labels)[:, None] for labels in block]).astype(
            np.float32
        )
        together += members.T @ members
    return together / len(draws)


def centres_of(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The mean of each label's points: (labels, columns)."""
    centres = np.zeros((labels.max() + 1, points.shape[1]))
    np.add.at(centres, labels, points / np.bincount(labels)[labels, None])
    return centres
