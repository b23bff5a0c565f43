"""Over-clusterings by mixtures that have somewhat more components than the table needs."""

from typing import NamedTuple

import numpy as np

from wmm.inference.tree.gaussians import e_step, indicators, k_means, m_step, monomials

MAX_AXES = 15  # EM costs their square, and the graph's communities see the others
MAX_ROWS = 1200  # in one fit
SUBSAMPLE = 0.7
STEPS = 15
COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
MIN_GAIN = 0.03  # nats a row, for which more components are worth having


class Mixtures(NamedTuple):
    """A table that is ready for many quick fits."""

    points: np.ndarray  # (rows, axes)
    features: np.ndarray  # their monomials

    @classmethod
    def of(cls, points: np.ndarray) -> "Mixtures":
        """For (rows, axes) points, whose axes come in order of their variance."""
        return cls(points[:, :MAX_AXES], monomials(points[:, :MAX_AXES]))

    def fit(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, float]:
        """Fit a subsample. Returns every row's component, and the other rows' mean log density."""
        order = rng.permutation(len(self.points))
        used, held_out = np.split(order, [min(int(SUBSAMPLE * len(order)), MAX_ROWS)])
        points, features = self.points[used], self.features[:, used]
        # Long clusters that lie side by side are apart only once the axes have one spread, and
        # classes among noisy axes only before that, so half of the fits start each way.
        start = points / self.points.std(0) ** (rng.random() < 0.5)
        shares = indicators(k_means(start, count, rng))
        for step in range(STEPS):
            sizes = shares.sum(1)
            fitted = m_step(shares[sizes >= min(2, sizes.max())], features, points.shape[1])
            terms = fitted.log_terms(self.features if step == STEPS - 1 else features)
            shares, log_density = e_step(terms)
        # A few outliers must not choose the number of components.
        floor = np.quantile(log_density, 0.02)
        return shares.argmax(0), float(np.maximum(log_density[held_out], floor).mean())

    def enough(self, seed: int) -> int:
        """The fewest components that predict held-out rows about as well as any number."""
        rows, scores = len(self.points), list[float]()
        for count in COUNTS:
            if scores and (8 * count >= rows or len(scores) > np.argmax(scores) + 3):
                break
            # Every count gets the same subsamples, and a small table gets two.
            repeats = range(1 + (2 * rows < MAX_ROWS))
            fits = [self.fit(count, np.random.default_rng([seed, at])) for at in repeats]
            scores.append(float(np.mean([score for _, score in fits])))
        return COUNTS[int(np.argmax(np.array(scores) > max(scores) - MIN_GAIN))]

    def components(self, enough: int, rng: np.random.Generator) -> np.ndarray:
        """Every row's component, in a mixture of up to half as many again as are `enough`."""
        return self.fit(int(rng.integers(enough, int(1.5 * enough) + 2)), rng)[0]
