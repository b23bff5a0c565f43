"""What a fitted chain says of sequences of any length, exactly and in bounded memory."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wmm.inference.gtm import atlas, em
from wmm.inference.protocols import Answer
from wmm.models.gtm.latent import Rows, exponentiate
from wmm.models.gtm.maps import Map
from wmm.models.gtm.markov import Chain
from wmm.models.gtm.sheet import Sheet

STRETCH = 1024  # rows whose beliefs are held at once


class Filtered(NamedTuple):
    """`Chain.forward` over a stretch of rows, as a single piece."""

    at: slice
    predicted: np.ndarray  # (rows, 1, nodes)
    filtered: np.ndarray  # (rows, 1, nodes)
    log_densities: np.ndarray  # (rows,)


class Timeline(NamedTuple):
    """A map and a chain. Without `starts`, which flags first rows, a table is one sequence."""

    sheet: Sheet
    map: Map
    chain: Chain

    @property
    def model(self) -> em.Model:
        """The same, as EM holds it."""
        return em.Model(self.sheet, (self.map,), self.chain)

    def filtering(self, rows: np.ndarray, starts: np.ndarray | None = None) -> Iterator[Filtered]:
        """The beliefs given the past, in order."""
        before, starts = None, _flags(rows, starts)
        for at in range(0, len(rows), STRETCH):
            yield (step := self._forward(rows, starts, slice(at, at + STRETCH), before))
            before = step.filtered[-1]

    def posteriors(self, rows: np.ndarray, starts: np.ndarray | None = None) -> atlas.Posteriors:
        """The beliefs given all rows, last first. Each stretch is filtered again from its start."""
        gain, starts = None, _flags(rows, starts)
        ends = [(step.at, step.filtered[-1].copy()) for step in self.filtering(rows, starts)]
        for index in reversed(range(len(ends))):
            step = self._forward(
                rows, starts, ends[index][0], ends[index - 1][1] if index else None
            )
            flags = starts[step.at, None]
            smoothed = self.chain.backward(step.predicted, step.filtered, flags, gain)
            gain = None if flags[0, 0] else smoothed[0] / step.predicted[0]
            yield step.at, smoothed[:, 0]

    def log_densities(self, rows: np.ndarray, starts: np.ndarray | None = None) -> np.ndarray:
        """log p(row | the rows before it)."""
        return np.concatenate([step.log_densities for step in self.filtering(rows, starts)])

    def likeliest_path(self, rows: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """The nodes of greatest joint probability, by Viterbi's recursion: (rows,)."""
        into = np.ascontiguousarray(np.log(self.chain.transitions).T)
        pointers, best = np.empty((len(rows), len(into)), np.uint16), np.zeros(len(into))
        for first in range(0, len(rows), STRETCH):
            for at, logs in enumerate(
                self.map.log_likelihood(rows[first : first + STRETCH]), first
            ):
                if starts[at]:
                    pointers[at], best = best.argmax(), logs
                else:
                    pointers[at] = (into + best).argmax(1)
                    best = best[pointers[at]] + into[np.arange(len(into)), pointers[at]] + logs
                best = best - best.max()
        path = np.full(len(rows), best.argmax())
        for at in range(len(rows) - 1, 0, -1):
            path[at - 1] = pointers[at, path[at]]
        return path

    def answer(self, rows: np.ndarray, starts: np.ndarray | None = None) -> Answer:
        log_densities = self.log_densities(rows, starts)[:, None]
        return Answer(log_densities, np.ones_like(log_densities), self.locate(rows, starts))

    def locate(self, rows: np.ndarray, starts: np.ndarray | None = None) -> np.ndarray:
        means = [shares @ self.sheet.nodes for _, shares in self.posteriors(rows, starts)]
        return np.vstack(means[::-1])

    def unlocate(self, latent: np.ndarray) -> np.ndarray:
        return atlas.Atlas(self.model).unlocate(latent)

    def sample(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        edges = self.chain.transitions.cumsum(1)[:, :-1]
        path = np.full(count, rng.integers(len(edges)))
        for at, pick in enumerate(rng.random(count - 1)):
            path[at + 1] = np.searchsorted(edges[path[at]], pick)
        return atlas.rows_at(self.model, path, rng), np.zeros(count, int)

    def complete(self, rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        return atlas.completions(self.model, rows, self.posteriors(rows), count, rng)

    def _forward(
        self, rows: np.ndarray, starts: np.ndarray, at: slice, before: np.ndarray | None
    ) -> Filtered:
        likelihoods, peaks = exponentiate(self.map.log_likelihood(rows[at]))
        *beliefs, evidence = self.chain.forward(likelihoods[:, None], starts[at, None], before)
        return Filtered(at, beliefs[0], beliefs[1], peaks + np.log(evidence[:, 0]))


def timeline_of(model: em.Model) -> Timeline:
    """`Timeline.model`, undone."""
    assert isinstance(model.prior, Chain)
    return Timeline(model.sheet, model.maps[0], model.prior)


def log_densities(model: em.Model, rows: Rows) -> np.ndarray:
    """Each row's log density given those before it."""
    return timeline_of(model).log_densities(rows.table, rows.starts)


def _flags(rows: np.ndarray, starts: np.ndarray | None) -> np.ndarray:
    return np.arange(len(rows)) == 0 if starts is None else starts
