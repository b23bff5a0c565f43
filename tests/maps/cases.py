"""One generated table, and fits of it that the tests share, because each shape is compiled."""

import functools
import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

import wmm

NOISE = 0.05
UNITS = np.array([1.0, 30.0, 1.0, 0.01, 1.0])


def curve(rows, seed):
    """Rows near a curve in five columns of unlike units, and where along it each one is."""
    rng = np.random.default_rng(seed)
    along = np.sort(rng.uniform(-2, 2, rows))
    table = np.column_stack(
        [along, np.sin(1.5 * along), np.cos(1.5 * along), np.tanh(2 * along), along**2 / 2]
    )
    return (table + rng.normal(0, NOISE, table.shape)) * UNITS + 7, along


def holed(table, share=0.2):
    return np.where(np.random.default_rng(0).random(table.shape) < share, np.nan, table)


TABLE, ALONG = curve(60, 0)
NEW = curve(200, 1)[0]
MODELS = {
    "ppca": (wmm.PPCA, {}),
    "gplvm": (wmm.GPLVM, {"max_iter": 200}),
    "constrained": (wmm.GPLVM, {"max_iter": 200, "back_constraint": "kernel"}),
    "bayesian": (wmm.BayesianGPLVM, {"max_iter": 400, "n_inducing": 16}),
    "neuroscale": (wmm.NeuroScale, {}),
}
DENSITIES = [name for name in MODELS if name != "neuroscale"]


def fit(name, table=TABLE, **settings):
    """Fit with no warning about the iterations."""
    kind, given = MODELS[name]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return kind(**{"random_state": 0} | given | settings).fit(table)


fitted = functools.cache(fit)
