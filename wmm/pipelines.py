"""Taking a scikit-learn `Pipeline` apart, into its model and the steps that lead to it."""

import copy
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline


def last_step(model: Any) -> Any:
    """The estimator that a pipeline ends in. Anything else is returned as it is."""
    return last_step(model[-1]) if isinstance(model, Pipeline) else model


def named_model(model: Any) -> Any:
    """`last_step`, as a copy that knows its columns' names if only the earlier steps did."""
    if not isinstance(model, Pipeline):
        return model
    last = named_model(model[-1])
    if (
        len(model) > 1
        and hasattr(last, "n_features_in_")
        and not hasattr(last, "feature_names_in_")
    ):
        # Not every step can name what it makes.
        with suppress(AttributeError, ValueError):
            names = model[:-1].get_feature_names_out()
            if len(set(names)) == last.n_features_in_ and not isinstance(model[-1], Pipeline):
                last = copy.copy(last)
                last.feature_names_in_ = np.array(names, object)
    return last


def model_input(model: Any, named: Any, X: Any) -> Any:
    """What reaches the last step of `model` from `X`, as its `named_model` expects it."""
    if not isinstance(model, Pipeline):
        return X
    while isinstance(model, Pipeline):
        X, model = model[:-1].transform(X) if len(model) > 1 else X, model[-1]
    if hasattr(named, "feature_names_in_") and not hasattr(X, "columns"):
        return pd.DataFrame(X, columns=named.feature_names_in_).infer_objects()
    return X
