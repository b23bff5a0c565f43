"""A few draws that together answer for new rows: densities, memberships, positions and samples."""

from typing import NamedTuple

import jax
import numpy as np
from scipy.special import logsumexp

from wmm.inference.predictive.generation import PICKS, complete, slopes_at, warp_at
from wmm.inference.predictive.integrals import predict
from wmm.inference.predictive.predictors import Predictor
from wmm.inference.protocols import Answer
from wmm.inference.runtime.compilation import pad
from wmm.inference.summaries.partitions import translation, variation_of_information

CLEAR_OF_NOISE = 4.0  # a cluster's own dimensions have this many times the noise variance
CLEAR_OF_LONGEST = 0.02  # and this share of the variance along its longest


class Ensemble(NamedTuple):
    """Predictors stacked along a first axis of draws.

    Layouts differ between draws, so every latent position is that of the `reference` draw.
    """

    predictors: Predictor
    # P(cluster | component), or zero for a background.
    translations: np.ndarray  # (draws, slots, clusters)
    reference: int
    strays: np.ndarray | None = None  # (draws, slots): components whose rows are in no cluster

    def draw(self, index: int) -> Predictor:
        """One of the predictors."""
        return jax.tree.map(lambda stacked: stacked[index], self.predictors)

    def answer(self, rows: np.ndarray) -> Answer:
        """Average over the draws for standardised (rows, columns)."""
        log_densities, probabilities = [], np.zeros((len(rows), self.translations.shape[2]))
        stray = np.zeros(len(rows))
        for index, shares in enumerate(self.translations):
            result = predict(self.draw(index), rows)
            terms = np.asarray(result.log_terms)
            log_densities.append(logsumexp(terms, axis=1))
            known = np.maximum(terms[:, shares.any(1)], -1e300)
            weights = np.exp(known - known.max(1, keepdims=True))
            probabilities += weights @ shares[shares.any(1)] / weights.sum(1, keepdims=True)
            loose = ~shares.any(1) | (self.strays is not None and self.strays[index])
            stray += np.exp(terms - log_densities[-1][:, None]) @ loose / len(self.translations)
            if index == self.reference:
                latent = np.asarray(result.latent)
        if not np.isfinite(probabilities).all():
            raise FloatingPointError("A prediction failed numerically. Try a higher noise floor.")
        probabilities /= probabilities.sum(1, keepdims=True)
        return Answer(np.column_stack(log_densities), probabilities, latent, stray)

    def locate(self, rows: np.ndarray) -> np.ndarray:
        """The likeliest latent point of each standardised row."""
        return np.asarray(predict(self.draw(self.reference), rows).latent)

    def unlocate(self, latent: np.ndarray) -> np.ndarray:
        """The expected standardised rows at (n, latent) points."""
        return warp_at(self.draw(self.reference), latent)[0]

    def complete(self, rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draws of each row given its observed cells: (rows, count, columns)."""
        rounds = -(-count // PICKS)
        turns = np.resize(rng.permutation(len(self.translations)), rounds)
        drawn = np.hstack([complete(self.draw(index), rows, rng) for index in turns.tolist()])
        return drawn[:, rng.permutation(rounds * PICKS)[:count]]

    def sample(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """New standardised rows and their clusters; −1 where a row opens a cluster of its own."""
        rows, labels = [], []
        chances = np.full(len(self.translations), 1 / len(self.translations))
        for index, size in enumerate(rng.multinomial(count, chances)):
            draw = self.draw(index)
            log_weights, (means, roots), dof = jax.tree.map(np.asarray, draw.mixture)
            owners = rng.choice(len(dof), size, p=np.exp(log_weights))
            # With very few degrees of freedom a chi-square draw can round to zero.
            radii = np.sqrt(dof[owners] / np.maximum(rng.chisquare(dof[owners]), 1e-12))
            white = rng.standard_normal((size, means.shape[1])) * radii[:, None]
            points = means[owners]
            for owner in np.unique(owners):
                points[owners == owner] += white[owners == owner] @ np.linalg.inv(roots[owner])
            mean, variance = warp_at(draw, points)
            rows.append(mean + np.sqrt(variance) * rng.standard_normal(mean.shape))
            shares = self.translations[index, owners]
            drawn = (shares.cumsum(1)[:, :-1] <= rng.random((size, 1))).sum(1)
            labels.append(np.where(shares.any(1), drawn, -1))
        order = rng.permutation(count)
        return np.vstack(rows)[order], np.concatenate(labels)[order]

    def gaussians(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The reference draw's latent components: weights, means, covariances and clusters."""
        log_weights, (means, roots), _ = jax.tree.map(np.asarray, self.draw(self.reference).mixture)
        shares = self.translations[self.reference]
        parts = np.exp(log_weights), means, np.linalg.inv(roots @ roots.mT), shares.argmax(1)
        weights, means, covariances, clusters = (part[shares.any(1)] for part in parts)
        return weights, means, covariances, clusters

    def dimensions(self) -> np.ndarray:
        """Each cluster's dimension: how many eigenvalues of J Σ Jᵀ stand clear."""
        warped = self.draw(self.reference).warped
        weights, means, covariances, _ = self.gaussians()
        spreads, noise = np.linalg.cholesky(covariances), 0.0
        if warped is not None:
            slopes = slopes_at(warped.warp, means)
            spreads, noise = slopes.mT @ spreads, float(warped.warp.noise)
        shares = self.translations[self.reference]
        shares = weights[:, None] * shares[shares.any(1)] + 1e-300
        return np.maximum(
            np.round(clear_dimensions(spreads, noise) @ shares / shares.sum(0)), 1
        ).astype(int)

    def renumbered(self, order: np.ndarray) -> "Ensemble":
        """The ensemble with only the clusters in `order`, numbered as they come."""
        shares = self.translations[:, :, order]
        totals = shares.sum(2, keepdims=True)
        return self._replace(translations=shares / np.where(totals > 0, totals, 1))


def from_predictors(
    predictors: list[Predictor],
    components: list[np.ndarray],
    summary: np.ndarray,
    strays: list[np.ndarray] | None = None,
) -> Ensemble:
    """Stack predictors, given each one's labels for the rows of the summary partition.

    `strays` says, for each predictor, which of its components are in no cluster.
    """
    slots = len(predictors[0].mixture.dof)
    translations = np.stack([translation(labels, summary, slots) for labels in components])
    loose = np.zeros(translations.shape[:2], bool)
    if strays is not None:
        loose = np.stack([pad(each, slots) for each in strays])
    # Their rows then go to whichever cluster is nearest.
    translations[loose] = 0
    return Ensemble(
        jax.tree.map(lambda *parts: np.stack(parts), *predictors),
        translations,
        int(np.argmin([variation_of_information(labels, summary) for labels in components])),
        loose,
    )


def clear_dimensions(spreads: np.ndarray, noise: float) -> np.ndarray:
    """How many eigenvalues of each of (n, columns, latent) J Σ^(1/2), squared, stand clear."""
    variances = np.linalg.svd(spreads, compute_uv=False) ** 2
    least = np.maximum(CLEAR_OF_NOISE * noise, CLEAR_OF_LONGEST * variances[:, :1])
    return (variances > least).sum(1)
