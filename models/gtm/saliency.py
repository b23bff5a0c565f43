"""Gaussian noise in which a column may ignore the map: feature saliency, or GTM-FS."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from wmm.models.arrays import Array
from wmm.models.gtm.gaussian import Gaussian, Moments, best_variance, variance_log_prior
from wmm.models.gtm.latent import NEGLIGIBLE
from wmm.models.gtm.sheet import Sheet

BACKGROUND_COST = 1.0  # half the number of the background's parameters


class Split(NamedTuple):
    """The cells' moments, as far as they follow the map and as far as they do not."""

    mapped: Moments
    background: Moments  # as of a single node


class Salient(NamedTuple):
    """y_d | node k ~ ρ_d N(f_d(x_k), σ_d²) + (1 − ρ_d) N(a_d, b_d).

    The minimum-message-length prior is p(ρ) ∝ ρ^(−m/2) (1 − ρ)^(−2/2), where the two sides have m
    and 2 parameters. A side that explains too few cells to pay for them is pruned for good.
    """

    columns: np.ndarray
    weights: np.ndarray
    outputs: np.ndarray
    variance: np.ndarray  # (columns,)
    floor: np.ndarray  # (columns,)
    saliency: np.ndarray  # ρ: (columns,)
    centre: np.ndarray  # a: (columns,)
    spread: np.ndarray  # b: (columns,)

    def log_likelihood(self, cells: np.ndarray) -> np.ndarray:
        total, by_row = np.zeros((len(cells), len(self.outputs))), np.zeros(len(cells))
        for at, column in enumerate(cells.T):
            seen = _where_seen(column)
            mapped, background, log_unit = self._sides(at, column[seen])
            by_row[seen] += log_unit
            if self.saliency[at]:
                mapped += background
                total[seen] += np.log(mapped, out=mapped)
        return total + by_row[:, None]

    def tally(self, cells: np.ndarray, shares: np.ndarray) -> Split:
        mapped, whole = np.zeros((3, *self.outputs.shape)), np.zeros((3, 1, len(self.columns)))
        totals = shares.sum(1)
        for at, column in enumerate(cells.T):
            seen = _where_seen(column)
            powers = np.vander(column[seen], 3, increasing=True).T
            whole[:, 0, at] = powers @ totals[seen]
            if self.saliency[at]:
                follows, background, _ = self._sides(at, column[seen])
                follows /= follows + background
                follows *= shares[seen]
                mapped[:, :, at] = powers @ follows
        rest = whole - mapped.sum(1, keepdims=True)
        return Split(*(Moments(part[0], part[1], part[2].sum(0)) for part in (mapped, rest)))

    def improved(self, tally: Split, sheet: Sheet) -> "Salient":
        own = self.columns, self.weights, self.outputs, self.variance, self.floor
        mapped = Gaussian(*own, is_tied=False).improved(tally.mapped, sheet)
        counts = np.maximum(tally.background.counts[0], 0)
        centre = np.where(self.saliency < 1, tally.background.sums[0], 0) / (counts + 1e-12)
        spread = np.maximum(
            best_variance(tally.background.errors(centre[None]), counts), self.floor
        )
        used = np.maximum(tally.mapped.counts.sum(0) - self._cost(), 0)
        unused = np.maximum(counts - BACKGROUND_COST, 0)
        saliency = np.divide(used, used + unused, out=np.zeros_like(used), where=used > 0)
        return Salient(*mapped[:5], saliency, centre, spread)

    def log_prior(self) -> float:
        on, off = self.saliency > 0, self.saliency < 1
        lengths = self._cost() * np.log(self.saliency[on]).sum()
        lengths += BACKGROUND_COST * np.log1p(-self.saliency[off]).sum()
        return variance_log_prior(np.concatenate([self.variance[on], self.spread[off]])) - lengths

    def parameter_count(self) -> int:
        on, off = self.saliency > 0, self.saliency < 1
        return int((2 * self._cost() * on + 2 * BACKGROUND_COST * off + (on & off)).sum())

    def means(self, outputs: np.ndarray) -> np.ndarray:
        return self.centre + self.saliency * (outputs - self.centre)

    def flattened(self, outputs: Array) -> Array:
        return self.saliency * outputs

    def draw(self, cells: np.ndarray, nodes: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
        # One uniform number picks the side, and its place within that side's share is uniform too.
        follows = uniforms < self.saliency
        share = np.where(follows, self.saliency, 1 - self.saliency)
        normal = ndtri(np.where(follows, uniforms, 1 - uniforms) / share)
        mapped = self.outputs[nodes] + np.sqrt(self.variance) * normal
        return np.where(follows, mapped, self.centre + np.sqrt(self.spread) * normal)

    def _cost(self) -> float:
        return (len(self.weights) + 1) / 2

    def _sides(self, at: int, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """One column's two terms, (rows, nodes) and (rows, 1), and the log of each row's unit.

        The unit bounds both terms. A column that ignores the map has only a unit.
        """
        means, variance, spread = self.outputs[:, at], self.variance[at], self.spread[at]
        with np.errstate(divide="ignore"):
            peak = np.log(self.saliency[at]) - 0.5 * np.log(2 * np.pi * variance)
            background = np.log1p(-self.saliency[at]) - 0.5 * np.log(2 * np.pi * spread)
        background = background - 0.5 * (values - self.centre[at]) ** 2 / spread
        if not self.saliency[at]:
            return np.zeros(0), np.ones(0), background
        outside = values - values.clip(means.min(), means.max())
        unit = np.maximum(peak - 0.5 * outside**2 / variance, background)
        own = peak - unit - 0.5 * values**2 / variance
        by_node = np.stack([means / variance, -0.5 * means**2 / variance, np.ones_like(means)])
        mapped = np.column_stack([values, np.ones_like(values), own]) @ by_node
        np.exp(mapped.clip(NEGLIGIBLE, 0, out=mapped), out=mapped)
        return mapped, np.exp(background - unit)[:, None], unit


def _where_seen(column: np.ndarray) -> np.ndarray | slice:
    """An index of the seen cells, which copies nothing when that is all of them."""
    gaps = np.isnan(column)
    return ~gaps if gaps.any() else slice(None)
