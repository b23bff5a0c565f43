"""Fitted models that several test files share, because each new shape costs a compilation."""

import functools
import warnings

from sklearn.exceptions import ConvergenceWarning

import wmm
from wmm import datasets

LEAST_EFFORT = {"search": False, "n_warmup": 10, "n_draws": 6, "random_state": 0}


def quietly(table, known_labels=None, **settings):
    """Fit with no warning about the verdict."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return wmm.WarpedMixture(**{"random_state": 0} | settings).fit(
            table, known_labels=known_labels
        )


@functools.cache
def curves():
    """Three noisy curves in units far from one, their labels, and a fit with the defaults."""
    table, truth = datasets.semicircles(190, noise=0.015)
    table = table * [30.0, 0.2] + [1000.0, -5.0]
    return table, truth, quietly(table)
