"""The M step of discrete noise, which has no closed form."""

import numpy as np

from wmm.models.gtm.discrete import Categorical, Counts, Poisson
from wmm.models.gtm.sheet import Sheet

HALVINGS = 30
ROUNDING = 1e-12  # a relative fall that is only the arithmetic's

Discrete = Poisson | Categorical


def ascend(part: Discrete, tally: Counts, sheet: Sheet) -> Discrete:
    """One Newton step on the weights, halved for each column until it does no harm."""

    def objective(weights: np.ndarray) -> np.ndarray:
        terms = part.fit_terms(tally, sheet.features @ weights) - 0.5 * (weights**2).sum(0)
        return np.bincount(part.owners, terms)[part.owners]

    gradient, curvature = part.slopes(tally)
    sums, before = gradient + curvature * part.outputs, objective(part.weights)
    step = sheet.regress(curvature, sums, np.ones(len(before))) - part.weights
    for _ in range(HALVINGS):
        is_good = objective(part.weights + step) >= before - ROUNDING * np.abs(before)
        if is_good.all():
            break
        step[:, ~is_good] /= 2
    weights = part.weights + np.where(is_good, step, 0)
    return part._replace(weights=weights, outputs=sheet.features @ weights)
