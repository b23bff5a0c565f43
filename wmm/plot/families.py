"""Refusing a model that a plot cannot draw."""

from sklearn.utils.validation import check_is_fitted

from wmm.estimators.base import Estimator
from wmm.estimators.gtm.base import GridDensity
from wmm.estimators.warped_mixture import WarpedMixture

_NAMES: dict[type, str] = {
    Estimator: "one of wmm's models",
    GridDensity: "a model of the GTM family",
}
_FIRST_PLOTS = {WarpedMixture: "clusters", GridDensity: "topography", Estimator: "embedding"}


def require(model: object, family: type | tuple[type, ...], plot: str) -> None:
    """Refuse a model that is not fitted or not of `family`, and name a plot that suits it."""
    if not isinstance(model, family):
        kinds = family if isinstance(family, tuple) else (family,)
        wanted = " or ".join(_NAMES.get(kind, f"a {kind.__name__}") for kind in kinds)
        others = [name for kind, name in _FIRST_PLOTS.items() if isinstance(model, kind)]
        advice = f": try plot.{others[0]}" if others else ""
        raise ValueError(f"plot.{plot} draws {wanted}, not {type(model).__name__}{advice}.")
    check_is_fitted(model)
