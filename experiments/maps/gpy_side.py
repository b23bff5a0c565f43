"""What GPy computes, as a script for an interpreter that has GPy and need not have wmm.

It reads a JSON request on standard input, and prints a JSON answer as its last line.
"""

import json
import sys
import time
from typing import Any

import GPy
import numpy as np


def fit(request: dict[str, Any]) -> dict[str, Any]:
    """GPy's own model in two dimensions, from its own start."""
    table = np.array(request["table"])
    np.random.seed(0)  # noqa: NPY002
    began, used = time.perf_counter(), time.process_time()
    if request["model"] == "gplvm":
        model = GPy.models.GPLVM(table, 2)
        points, lengths = model.X, model.kern.rbf.lengthscale
    else:
        model = GPy.models.BayesianGPLVM(table, 2, num_inducing=50)
        points, lengths = model.X.mean, model.kern.lengthscale
    model.optimize(max_iters=request["evaluations"])
    return {
        "fit_seconds": time.perf_counter() - began,
        "cpu_seconds": time.process_time() - used,
        "objective": np.asarray(model.log_likelihood()).item(),
        "embedding": (np.array(points) / np.array(lengths)).tolist(),
    }


def evaluate(request: dict[str, Any]) -> dict[str, Any]:
    """The objective and the magnification at the given parameters."""
    table, points, stretch = (np.array(request[name]) for name in ("table", "points", "stretch"))
    latent, signal = len(stretch), request["signal"]
    if request["kernel"] == "linear":
        kernel = GPy.kern.Linear(latent, signal * stretch**2, ARD=True)
    else:
        kinds = {"rbf": GPy.kern.RBF, "matern32": GPy.kern.Matern32, "matern52": GPy.kern.Matern52}
        kernel = kinds[request["kernel"]](latent, signal, 1 / stretch, ARD=True)
    if request["centres"] is None:
        model = GPy.models.GPLVM(table, latent, X=points, kernel=kernel)
    elif request["variances"] is None:
        model = GPy.models.SparseGPRegression(points, table, kernel, np.array(request["centres"]))
    else:
        given = {"X": points, "X_variance": np.array(request["variances"]), "kernel": kernel}
        given |= {"Z": np.array(request["centres"]), "num_inducing": len(request["centres"])}
        if np.isnan(table).any():
            model = GPy.models.bayesian_gplvm_minibatch.BayesianGPLVMMiniBatch(
                table, latent, missing_data=True, **given
            )
        else:
            model = GPy.models.BayesianGPLVM(table, latent, **given)
    model.inference_method.const_jitter = request["jitter"]
    model.likelihood.variance = request["noise"]
    found = {"objective": np.asarray(model.log_likelihood()).item()}
    for part in request["parts"]:
        wanted = {"mean": part != "covariance", "covariance": part != "mean"}
        found[part] = model.predict_magnification(np.array(request["probes"]), **wanted).tolist()
    return found


if __name__ == "__main__":
    print(json.dumps({"fit": fit, "evaluate": evaluate}[sys.argv[1]](json.load(sys.stdin))))
