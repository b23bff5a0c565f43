"""Small tables with known clusters, and the quick fits that several test files share."""

import functools

import numpy as np
import pandas as pd

import wmm

WORDS = np.array(["ash", "birch", "cedar"])


def quick(table, known_labels=None, **settings):
    model = wmm.WarpedMixture(**{"method": "quick", "random_state": 0} | settings)
    return model.fit(table, known_labels=known_labels)


def blobs(sizes=(90, 60, 40), columns=3, apart=10.0, seed=0):
    """Unit Gaussians on the axes, and their labels."""
    truth = np.repeat(np.arange(len(sizes)), sizes)
    noise = np.random.default_rng(seed).normal(size=(len(truth), columns))
    return noise + apart * np.eye(len(sizes), columns)[truth], truth


def mixed(rows=300, seed=0):
    """Two clusters in a length, a skewed amount and a word, and their labels."""
    rng, truth = np.random.default_rng(seed), np.arange(rows) % 2
    words = WORDS[np.where(rng.random(rows) < 0.9, truth, rng.integers(3, size=rows))]
    cells = {"length": rng.normal(50 + 40 * truth, 4), "amount": rng.lognormal(1 + truth / 2, 1)}
    return pd.DataFrame(cells | {"tree": words}), truth


@functools.cache
def fitted_blobs():
    return *blobs(), quick(blobs()[0])


@functools.cache
def fitted_mixed():
    return *mixed(), quick(mixed()[0])
