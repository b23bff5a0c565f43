"""Small tables with every type of column."""

import functools

import numpy as np
import pandas as pd

from tests.tree.cases import quick

STAGES = ["mild", "moderate", "severe"]


def patients(rows=240, seed=0):
    """Two groups, with columns that come close to the ends of their types."""
    rng, sick = np.random.default_rng(seed), np.arange(rows) % 2
    stage = np.clip((rng.normal(0.3 + 1.4 * sick, 0.6)).round(), 0, 2).astype(int)
    frame = pd.DataFrame(
        {
            "balance": rng.normal(7 * sick),
            "copper": rng.gamma(1.5 + 6 * sick),
            "saturation": rng.beta(2 + 8 * sick, 3 - 2 * sick),
            "visits": rng.poisson(1 + 8 * sick),
            "pain": np.clip(rng.normal(2 + 2 * sick).round(), 1, 5),
            "smokes": rng.random(rows) < 0.2 + 0.5 * sick,
            "stage": pd.Categorical.from_codes(stage, STAGES, ordered=True),
            "ward": np.array(["a", "b", "c"])[(sick + (rng.random(rows) < 0.2)) % 3],
        }
    )
    return frame, sick


@functools.cache
def fitted(*columns):
    """A quick fit to these columns of the patients, or to all."""
    frame = patients()[0]
    return quick(frame[list(columns)] if columns else frame)


def hidden(frame, share=0.2, seed=0):
    """The frame with this share of its cells missing."""
    return frame.mask(np.random.default_rng(seed).random(frame.shape) < share)


def soils(rows=210, seed=0):
    """Three groups of shares that add up to one, each with its own main part."""
    rng, groups = np.random.default_rng(seed), np.arange(rows) % 3
    parts = rng.gamma(1 + 11 * np.eye(3)[groups])
    return pd.DataFrame(
        parts / parts.sum(1, keepdims=True), columns=["sand", "silt", "clay"]
    ), groups
