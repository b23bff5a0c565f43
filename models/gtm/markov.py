"""A hidden Markov chain over the nodes: GTM through time.

The recursions take likelihoods of shape (time, pieces, nodes), in any unit for each row, and
(time, pieces) flags for the rows that begin a sequence. Pieces are independent, and run together.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from wmm.models.gtm.latent import Beliefs, Rows, exponentiate

PIECE = 128  # rows; training forgets the step from each piece to the next
PRIOR_STEPS = 4.0  # imagined steps from each node
REACHES = {0.5: 0.35, 1.0: 0.45, 3.0: 0.17, np.inf: 0.03}  # in grid spacings, and their shares


class Chain(NamedTuple):
    """A sequence starts at any node, and moves from i to j with probability A_ij.

    Each row of A has a Dirichlet prior, whose mode is a random walk that can also jump anywhere.
    """

    transitions: np.ndarray  # A: (nodes, nodes)
    imagined: np.ndarray  # (nodes, nodes): the prior's counts of steps

    @property
    def proportions(self) -> np.ndarray:
        return np.ones(1)

    def believe(self, log_likelihoods: np.ndarray, rows: Rows) -> Beliefs:
        """Forward–backward within each `PIECE`, so that a step is a product of matrices."""
        assert rows.starts is not None
        likelihoods, peaks = exponentiate(log_likelihoods)
        count, length = len(peaks), min(PIECE, len(peaks))

        def folded(array: np.ndarray) -> np.ndarray:
            padding = np.ones((-count % length, *array.shape[1:]), array.dtype)
            return (
                np.concatenate([array, padding])
                .reshape(-1, length, *array.shape[1:])
                .swapaxes(0, 1)
            )

        def unfolded(array: np.ndarray) -> np.ndarray:
            return array.swapaxes(0, 1).reshape(-1, *array.shape[2:])[:count]

        likelihoods, starts = folded(likelihoods), folded(rows.starts)
        predicted, filtered, evidence = self.forward(likelihoods, starts)
        smoothed = self.backward(predicted, filtered, starts)
        gains = smoothed[1:] / predicted[1:] * ~starts[1:, :, None]
        steps = self.transitions * np.tensordot(filtered[:-1], gains, ((0, 1), (0, 1)))
        return Beliefs(peaks + np.log(unfolded(evidence)), unfolded(smoothed), steps)

    def forward(
        self, likelihoods: np.ndarray, starts: np.ndarray, before: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """P(node_t | rows before t), P(node_t | rows up to t) and p(row_t | rows before t).

        `before` is the second of these for the row that precedes the first, if there is one.
        """
        predicted, filtered = np.empty((2, *likelihoods.shape))
        evidence, uniform = np.empty(starts.shape), 1 / likelihoods.shape[2]
        for at, start in enumerate(starts):
            predicted[at] = uniform if before is None else before @ self.transitions
            predicted[at, start] = uniform
            before = np.multiply(predicted[at], likelihoods[at], out=filtered[at])
            evidence[at] = before.sum(1)
            before /= evidence[at, :, None]
        return predicted, filtered, evidence

    def backward(
        self,
        predicted: np.ndarray,
        filtered: np.ndarray,
        starts: np.ndarray,
        gain: np.ndarray | None = None,
    ) -> np.ndarray:
        """P(node_t | all rows) = filtered_t ∘ A (smoothed_t+1 / predicted_t+1).

        `gain` is that ratio for the row that follows the last, if one does in its sequence.
        """
        smoothed = np.empty_like(filtered)
        gain = np.ones_like(filtered[0]) if gain is None else gain
        for at in reversed(range(len(starts))):
            smoothed[at] = filtered[at] * (gain @ self.transitions.T)
            gain = smoothed[at] / predicted[at]
            gain[starts[at]] = 1
        return smoothed

    def improved(self, tally: np.ndarray) -> "Chain":
        steps = tally + self.imagined
        return self._replace(transitions=steps / steps.sum(1, keepdims=True))

    def log_prior(self) -> float:
        return float((self.imagined * np.log(self.transitions)).sum())


def random_walk(nodes: np.ndarray) -> Chain:
    """The chain at its prior's mode, over the (nodes, 2) points of a grid."""
    squares = cdist(nodes, nodes, "sqeuclidean")
    kernels = [np.exp(-0.5 * squares / (squares[0, 1] * reach**2)) for reach in REACHES]
    walk = np.average([k / k.sum(1, keepdims=True) for k in kernels], 0, list(REACHES.values()))
    return Chain(walk, PRIOR_STEPS * walk)
