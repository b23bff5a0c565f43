"""An ensemble with the same answers, in a form that compresses to a fraction of the size."""

import numpy as np

from wmm.inference.predictive.ensemble import Ensemble

VARIANCE_STEP = 1e-5  # as a share of the noise variance
ANCHOR_STEP = 1e-3  # as a share of the noise's deviation, in the table or in the latent space


def compact(ensemble: Ensemble) -> Ensemble:
    """Drop the redundant half of each warp's variance factor, and digits that say nothing.

    The factor E is most of a saved model. Only E Eᵀ matters, so a triangular one serves. Rounding
    it moves a log density by far less than its Monte Carlo error. It is done when the fit ends, so
    that a saved model answers exactly as the fitted one does.
    """
    if (warped := ensemble.predictors.warped) is None:
        return ensemble
    warp, anchors = warped.warp, warped.anchors
    noise, size = np.asarray(warp.noise)[:, None, None], warp.inducing.shape[1]
    signal = np.asarray(warp.kernel.rbf + warp.kernel.linear + warp.kernel.bias)[:, None, None]
    factor = np.asarray(np.linalg.qr(np.asarray(warp.explained).mT, mode="r")).mT
    # The linear features have no bound, and the reference draw's metric is a small difference of
    # large terms, so both keep all their digits.
    others = np.arange(len(factor)) != ensemble.reference
    step = VARIANCE_STEP * noise / np.sqrt(signal)
    factor[others, :size] = _rounded(factor[others, :size], step[others])
    anchors = anchors._replace(
        points=_rounded(np.asarray(anchors.points), ANCHOR_STEP * np.sqrt(noise / signal)),
        outputs=_rounded(np.asarray(anchors.outputs), ANCHOR_STEP * np.sqrt(noise)),
    )
    warped = warped._replace(warp=warp._replace(explained=factor), anchors=anchors)
    return ensemble._replace(predictors=ensemble.predictors._replace(warped=warped))


def _rounded(values: np.ndarray, step: np.ndarray) -> np.ndarray:
    """Multiples of a power of two no larger than `step`, whose last bits are therefore zero."""
    step = 2.0 ** np.floor(np.log2(step))
    return np.ascontiguousarray(np.round(values / step) * step)
