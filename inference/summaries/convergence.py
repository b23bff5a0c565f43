"""R-hat and effective sample size, as in Vehtari et al. (2021), "Rank-normalization, folding, and
localization".

ArviZ gives the same numbers, but takes seconds to import and fails without a writable cache folder.
"""

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

MIN_DRAWS = 4  # a chain, so that each half has a variance


def r_hat(values: np.ndarray) -> float:
    """The larger of the bulk and tail split R-hat of (chains, draws) values; NaN for too few."""
    if len(values) < 2 or values.shape[1] < MIN_DRAWS:
        return np.nan
    halves = split(values)
    variances = (_variances(_normalised(x)) for x in (halves, np.abs(halves - np.median(halves))))
    # Chains that each hold a different constant divide by a variance of zero.
    with np.errstate(divide="ignore", invalid="ignore"):
        bulk, tail = (pooled / within for within, pooled in variances)
    return float(np.sqrt(np.fmax(bulk, tail)))


def bulk_ess(values: np.ndarray) -> float:
    """How many independent draws would locate (chains, draws) values as well; NaN for too few."""
    if values.shape[1] < MIN_DRAWS:
        return np.nan
    scores = _normalised(split(values))
    if np.ptp(scores) == 0:
        return float(scores.size)
    draws, (within, pooled) = scores.shape[1], _variances(scores)
    power = np.abs(np.fft.rfft(scores - scores.mean(1, keepdims=True), 2 * draws)) ** 2
    correlations = 1 - (within - np.fft.irfft(power.mean(0))[:draws] / draws) / pooled
    correlations[0] = 1
    # Geyer's initial monotone sequence: sums of neighbouring lags, while they are positive.
    pairs = correlations[: 2 * max((draws - 1) // 2, 1)].reshape(-1, 2).sum(1)
    kept = int(np.argmax(np.append(pairs[:-1], 0) <= 0))
    time = 2 * np.minimum.accumulate(pairs[:kept]).sum() - 1 + np.maximum(correlations[2 * kept], 0)
    return float(scores.size / np.maximum(time, 1 / np.log10(scores.size)))


def split(values: np.ndarray) -> np.ndarray:
    """Each half of each chain, as a chain of its own."""
    half = values.shape[1] // 2
    return np.vstack([values[:, :half], values[:, -half:]]).astype(float)


def _normalised(values: np.ndarray) -> np.ndarray:
    """The normal scores of the ranks among all chains."""
    return ndtri((rankdata(values).reshape(values.shape) - 3 / 8) / (values.size + 1 / 4))


def _variances(values: np.ndarray) -> tuple[np.floating, np.floating]:
    """The variance within chains, and its estimate from all of them together."""
    return values.var(1, ddof=1).mean(), values.var(1).mean() + values.mean(1).var(ddof=1)
