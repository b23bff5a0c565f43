"""The geometry of the latent space, for every estimator whose warp is a Gaussian process."""

from collections.abc import Callable
from functools import partial
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from wmm.estimators import checks
from wmm.inference.predictive.generation import in_batches, warp_at
from wmm.inference.predictive.predictors import Predictor
from wmm.inference.runtime.compilation import compiled
from wmm.models.geometry import Metric, expected_metric, volume

Part = Literal["whole", "mean", "covariance"]

_expected_metric = compiled(expected_metric)


class GeometryMixin:
    """What the warp does at latent points, for a `Density` whose model is an `Ensemble`."""

    _latent_points: Callable[[ArrayLike], np.ndarray]

    def _reference_draw(self) -> Predictor:
        """The draw whose latent space is that of ``embedding_``."""
        ensemble = self._model  # type: ignore[attr-defined]
        return ensemble.draw(ensemble.reference)

    def uncertainty(self, Z: ArrayLike) -> np.ndarray:
        """A new cell's standard deviation at (n, latent) points, noise included: (n,).

        It is the root mean square over the fitted columns.
        """
        points = self._latent_points(Z)
        return np.sqrt(warp_at(self._reference_draw(), points)[1].mean(1))

    def metric(self, Z: ArrayLike, part: Part = "whole") -> np.ndarray:
        """G = E[J]ᵀ E[J] + D Cov(J) at (n, latent) points: (n, latent, latent).

        J is the warp's Jacobian into the fitted columns, which are standardised unless
        ``scale=False``. `part` may ask for the first term alone, or for the second.
        """
        checks.check_choice("part", part, get_args(Part))
        points, warped = self._latent_points(Z), self._reference_draw().warped
        if warped is None:
            identity = np.tile(np.eye(points.shape[1]), (len(points), 1, 1))
            found = Metric(identity, 0 * identity)
        else:
            found = in_batches(partial(_expected_metric, warped.warp, warped.column_scale), points)
        return np.asarray(
            found.mean + found.covariance if part == "whole" else getattr(found, part)
        )

    def magnification(self, Z: ArrayLike, part: Part = "whole") -> np.ndarray:
        """√det of `metric`: how much the warp enlarges a small volume at each point, (n,)."""
        return volume(self.metric(Z, part))
