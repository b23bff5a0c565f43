"""From formats 1 and 2, whose names were the code's at the time, to format 3.

Both sides are names in files, so no change to the code's own names reaches this module.
"""

from typing import Any

VERSIONS = (1, 2)

_MODELS = {
    "WarpedMixture": "warped_mixture",
    "PPCA": "ppca",
    "GPLVM": "gplvm",
    "BayesianGPLVM": "gplvm",
    "NeuroScale": "neuroscale",
    "GTM": "gtm",
    "HierarchicalGTM": "hierarchical_gtm",
    "TemporalGTM": "temporal_gtm",
}

# By an old step of a dotted name, led by its parent where that matters: the new step, if any.
_STEPS = {
    "fitted": "model",
    # The training rows.
    "shown_rows": "sample_rows",
    "shown_table": "sample",
    "plane": "map_axes",
    "hashes": "row_hashes",
    "gaps": "n_missing",
    "held_out": "held_out_log_density",
    "scaling.kept": "fitted_columns",
    "scaling.source": "source_column",
    "scaling.bound": "clip",
    "spikes.place": "location",
    "spikes.step": "resolution",
    "spikes.centre": "mean",
    "spikes.spread": "sd",
    # The predictive distribution.
    "ensemble": "predictive",
    "predictors": "",
    "translations": "cluster_given_component",
    "reference": "reference_draw",
    "strays": "is_outlier",
    "shapes": "",
    "shapes.mean": "location",
    "shapes.root": "precision_root",
    "warped": "warp",
    "warp": "",
    "warp.noise": "noise_variance",
    "warp.centres": "basis_points",
    "explained": "variance_reduction",
    "kernel.rbf": "rbf_variance",
    "kernel.linear": "linear_variance",
    "kernel.bias": "bias_variance",
    "anchors.outputs": "rows",
    "anchors.labels": "components",
    "frozen": "quadrature",
    "frozen.wide": "global",
    # The warped mixture.
    "posterior.clusters": "partitions",
    "posterior.kept": "predictive_draws",
    "posterior.account": "run",
    "jump_acceptance_rate": "independence_acceptance_rate",
    "basis_size": "n_inducing",
    "failures": "failed_starts",
    "drawn_rows": "partition_rows",
    "stray": "outlier_probability",
    "moments": "profiles",
    "moments.cells": "count",
    "known": "known_labels",
    "known.names": "classes",
    "known.codes": "row_classes",
    "of_clusters": "cluster_classes",
    # The GP-LVM family.
    "fitted.account": "optimisation",
    "start": "init",
    "inducing": "inducing_points",
    "factors": "",
    "factors.noise": "noise_variance",
    "filler": "imputer",
    "filler.noise": "noise_variance",
    "mapping.spread": "input_scale",
    "network": "",
    "hidden.offsets": "biases",
    "outer": "output_weights",
    # The GTM family.
    "core": "",
    "sheet": "grid",
    "features": "design_matrix",
    "amplitudes": "prior_sd",
    "blank": "initial_map",
    "outputs": "node_values",
    "floor": "min_variance",
    "groups": "block",
    "salient.centre": "background_mean",
    "salient.spread": "background_variance",
    "owners": "level_column",
    "coding": "columns",
    "kinds": "likelihoods",
    "coding.labels": "categories",
    "history": "em",
    "shape": "tree",
    "shape.anchors": "position",
    "fitted.source": "table",
    "original": "cells",
    "order": "fitted_rows",
    "places": "fitted_position",
    "chain": "markov_chain",
    "imagined": "prior_counts",
    "lengths": "sequence_lengths",
}


def upgrade(
    header: dict[str, Any], values: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """An old file's header and values as format 3 has them."""
    arguments = header["arguments"] | {"missing_values": []}
    header = header | {"model": _MODELS[header["estimator"]], "arguments": arguments}
    return header, {_renamed(name): value for name, value in values.items()}


def _renamed(name: str) -> str:
    steps = name.split(".")
    pairs = zip(["", *steps], steps, strict=False)
    new = (_STEPS.get(f"{parent}.{step}", _STEPS.get(step, step)) for parent, step in pairs)
    return ".".join(filter(None, new))
