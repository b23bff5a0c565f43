"""What fitted maps say of rows that are independent."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wmm.inference.gtm import em
from wmm.inference.gtm.start import features_at
from wmm.inference.protocols import Answer
from wmm.models.gtm.latent import Independent, Rows
from wmm.models.gtm.maps import Map
from wmm.models.gtm.sheet import Sheet

Posteriors = Iterator[tuple[slice, np.ndarray]]
"""Stretches of rows, in any order, each with its (rows, maps × nodes) responsibilities."""


class Atlas(NamedTuple):
    """A density, whose maps are its clusters, and the map on which rows are placed."""

    model: em.Model
    top: Map | None = None  # the model's first map, if not given

    def answer(self, rows: np.ndarray) -> Answer:
        sheet, parts = self.model.sheet, []
        is_own = self.top is None and len(self.model.maps) == 1
        for chunk in em.chunks(unordered(rows)):
            beliefs = self.model.believe(chunk)
            by_map = beliefs.shares.reshape(len(chunk.table), len(self.model.maps), -1).sum(2)
            latent = beliefs.shares @ sheet.nodes if is_own else self.locate(chunk.table)
            parts.append((beliefs.log_densities[:, None], by_map / by_map.sum(1)[:, None], latent))
        return Answer(*map(np.concatenate, zip(*parts, strict=True)))

    def locate(self, rows: np.ndarray) -> np.ndarray:
        sheet = self.model.sheet
        own = Atlas(alone(sheet, self.top or self.model.maps[0]))
        return np.vstack([shares @ sheet.nodes for _, shares in own.posteriors(rows)])

    def unlocate(self, latent: np.ndarray) -> np.ndarray:
        features = features_at(self.model.sheet.basis, latent)
        return (self.top or self.model.maps[0]).expected(features)

    def posteriors(self, rows: np.ndarray) -> Posteriors:
        """The responsibilities of all nodes, in order."""
        for at in range(0, len(rows), em.CHUNK):
            stretch = slice(at, at + em.CHUNK)
            yield stretch, self.model.believe(unordered(rows[stretch])).shares

    def sample(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        size = len(self.model.sheet.nodes)
        labels = rng.choice(len(self.model.maps), count, p=self.model.prior.proportions)
        return rows_at(self.model, labels * size + rng.integers(size, size=count), rng), labels

    def complete(self, rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        return completions(self.model, rows, self.posteriors(rows), count, rng)


def unordered(table: np.ndarray) -> Rows:
    """Rows that all count alike."""
    return Rows(table, np.ones(len(table)))


def alone(sheet: Sheet, one: Map) -> em.Model:
    """The plain GTM of one map."""
    return em.Model(sheet, (one,), Independent(np.ones(1)))


def log_densities(model: em.Model, rows: Rows) -> np.ndarray:
    """The log density of each of some independent rows."""
    return np.concatenate([model.believe(chunk).log_densities for chunk in em.chunks(rows)])


def rows_at(model: em.Model, nodes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A new row from each of the nodes, which are numbered through all maps."""
    columns = sum(len(part.columns) for part in model.maps[0].parts)
    uniforms = rng.random((len(nodes), columns))
    return _draw(model, np.full((1, columns), np.nan), nodes[None], uniforms)[0]


def completions(
    model: em.Model, rows: np.ndarray, posteriors: Posteriors, count: int, rng: np.random.Generator
) -> np.ndarray:
    """(rows, count, columns) draws of the rows' gaps, all from one set of random numbers."""
    drawn = np.empty((len(rows), count, rows.shape[1]))
    # Even picks spare a mean most of its Monte Carlo error.
    picks, uniforms = (rng.permutation(count) + rng.random()) / count, rng.random(drawn.shape[1:])
    for at, shares in posteriors:
        nodes = np.stack([np.searchsorted(edges[:-1], picks) for edges in shares.cumsum(1)])
        drawn[at] = _draw(model, rows[at], nodes, uniforms)
    return drawn


def _draw(model: em.Model, rows: np.ndarray, nodes: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    owners, nodes = np.divmod(nodes, len(model.sheet.nodes))
    drawn, uniforms = np.empty((*nodes.shape, rows.shape[1])), uniforms.clip(1e-12, 1 - 1e-12)
    for owner in np.unique(owners):
        wanted = (owners == owner).any(0)
        own = model.maps[owner].draw(rows, nodes[:, wanted], uniforms[wanted])
        drawn[owners == owner] = own[owners[:, wanted] == owner]
    return drawn
