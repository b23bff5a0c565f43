"""Format 3: the name and dimensions under which each field of a fit is saved.

The quoted names are the format, and `docs/saved-models.md` explains them. The keywords only bind
them to the code, so a renamed field changes its keyword and no file. A new field needs an entry
here, and a default in its class for the files that lack it.
"""

from collections.abc import Mapping
from typing import Any

from wmm.estimators import mixture_fit
from wmm.estimators.columns.angles import Angles
from wmm.estimators.columns.bounded import Bounds
from wmm.estimators.columns.censored import Limits
from wmm.estimators.columns.compositions import Compositions
from wmm.estimators.columns.counts import Counts
from wmm.estimators.columns.ordinal import Levels
from wmm.estimators.columns.supports import Coordinates, Supports
from wmm.estimators.columns.totals import Totals
from wmm.estimators.gtm import hierarchical, plain, temporal
from wmm.estimators.gtm.base import Core
from wmm.estimators.gtm.coding import Coding
from wmm.estimators.known_labels import Known
from wmm.estimators.profiles import Moments
from wmm.estimators.scaling import Scaling
from wmm.estimators.skews import Skews
from wmm.estimators.spikes import Spikes
from wmm.estimators.training import Training
from wmm.inference.gtm.em import History
from wmm.inference.gtm.tree import Shape
from wmm.inference.mcmc.recording import Trace
from wmm.inference.optimise import back_constraints, gplvm_fit
from wmm.inference.optimise.neuroscale import StressFit
from wmm.inference.optimise.ppca import LinearFit
from wmm.inference.predictive.ensemble import Ensemble
from wmm.inference.predictive.gplvm_predictor import LatentFit
from wmm.inference.predictive.predictors import Anchors, Frozen, Predictor, StudentMixture, Warped
from wmm.inference.summaries.posterior import Account, Posterior
from wmm.inference.tree.answers import Level
from wmm.inference.tree.bagging import Bag
from wmm.inference.tree.encoding import Columns, Encoding
from wmm.inference.tree.factors import FactorMixture
from wmm.inference.tree.gaussians import Gaussians
from wmm.inference.tree.levels import Tree
from wmm.inference.tree.memberships import Memberships
from wmm.inference.tree.quick import QuickModel
from wmm.io.records import Part, Record, Value
from wmm.io.variants import OneOf
from wmm.models.gtm.blocks import Blocks
from wmm.models.gtm.discrete import Categorical, Poisson
from wmm.models.gtm.gaussian import Gaussian
from wmm.models.gtm.maps import Map
from wmm.models.gtm.markov import Chain
from wmm.models.gtm.saliency import Salient
from wmm.models.gtm.sheet import Basis, Sheet
from wmm.models.kernels import Correlation, Kernel
from wmm.models.kernels.matern import Matern
from wmm.models.kernels.rbf import RBF
from wmm.models.latent.normal_wishart import Ellipsoids
from wmm.models.linear import Factors
from wmm.models.mappings import Hidden, Network
from wmm.models.warps.posterior import WarpPosterior

# The training rows, which every model keeps.

SPIKES = Record(
    Spikes,
    columns=Value("columns"),
    place=Value("location"),
    step=Value("resolution"),
    gain=Value("gain"),
    centre=Value("mean"),
    spread=Value("sd"),
)
SKEWS = Record(
    Skews,
    columns=Value("columns"),
    origin=Value("origin"),
    width=Value("width"),
    centre=Value("mean"),
    spread=Value("sd"),
)
TOTALS = Record(
    Totals,
    columns=Value("columns"),
    weights=Value("weights", "column"),
    constant=Value("constant"),
    slack=Value("tolerance"),
)
COMPOSITIONS = Record(
    Compositions,
    columns=Value("columns"),
    remainder=Value("remainder"),
    whole=Value("whole"),
    slack=Value("tolerance"),
    knee=Value("knee"),
)
ANGLES = Record(
    Angles, columns=Value("columns"), turn=Value("period"), start=Value("start"), cut=Value("cut")
)
COORDINATES = Record(
    Coordinates,
    totals=Part("totals", TOTALS, along="total"),
    compositions=Part("compositions", COMPOSITIONS, along="part"),
    angles=Part("angles", ANGLES, along="angle"),
)
BOUNDS = Record(Bounds, columns=Value("columns"), end=Value("end"), knee=Value("knee"))
LEVELS = Record(Levels, columns=Value("columns"), values=Value("values", "ordinal_level"))
LIMITS = Record(
    Limits,
    columns=Value("columns"),
    limit=Value("limit"),
    step=Value("resolution"),
    point=Value("hidden_mean"),
)
SUPPORTS = Record(
    Supports,
    bounds=Part("bounds", BOUNDS, along="bound"),
    counts=Part("counts", Record(Counts, columns=Value("columns")), along="count_column"),
    levels=Part("ordinals", LEVELS, along="ordinal_column"),
    coarse=Value("coarse_columns", "coarse_column"),
    limits=Part("limits", LIMITS, along="limit"),
)
SCALING = Record(
    Scaling,
    kept=Value("fitted_columns", "fitted_column"),
    shift=Value("shift", "column"),
    scale=Value("scale", "column"),
    source=Value("source_column", "column"),
    bound=Value("clip"),
    spikes=Part("spikes", SPIKES, along="spike"),
    missing_codes=Value("missing_codes", "code column"),
    skews=Part("log_scales", SKEWS, along="skewed_column"),
    coordinates=Part("coordinates", COORDINATES),
    supports=Part("supports", SUPPORTS),
)
TRAINING = Record(
    Training,
    scaling=Part("scaling", SCALING),
    shown_rows=Value("sample_rows", "sample_row"),
    shown_table=Value("sample", "sample_row column"),
    embedding=Value("embedding", "row latent"),
    plane=Value("map_axes", "latent map_axis"),
    notes=Value("notes"),
    hashes=Value("row_hashes", "row"),
    gaps=Value("n_missing", "row"),
    log_density=Value("log_density", "row"),
    held_out=Value("held_out_log_density", "row"),
)

# The predictive distribution of the warped mixture and of the GP-LVMs.

ELLIPSOIDS = Record(
    Ellipsoids, mean=Value("location", "latent"), root=Value("precision_root", "latent latent_2")
)
MIXTURE = Record(
    StudentMixture, log_weights=Value("log_weights"), shapes=Part("", ELLIPSOIDS), dof=Value("dof")
)
KERNEL = Record(
    Kernel,
    rbf=Value("rbf_variance"),
    linear=Value("linear_variance"),
    bias=Value("bias_variance"),
    correlation=Part(
        "", OneOf(Correlation, Record(RBF), Record(Matern, smoothness=Value("smoothness")))
    ),
)
GAUSSIAN_PROCESS = Record(
    WarpPosterior,
    kernel=Part("kernel", KERNEL),
    noise=Value("noise_variance"),
    inducing=Value("basis_points", "basis_point latent"),
    weights=Value("weights", "feature numeric_column"),
    explained=Value("variance_reduction", "feature rank"),
)
ANCHORS = Record(
    Anchors,
    points=Value("points", "latent"),
    outputs=Value("rows", "numeric_column"),
    labels=Value("components"),
)
QUADRATURE = Record(
    Frozen,
    local=Value("local", "preimage local_point latent"),
    wide=Value("global", "global_point latent"),
    uniform=Value("uniform", "global_point"),
)
WARP = Record(
    Warped,
    warp=Part("", GAUSSIAN_PROCESS),
    column_scale=Value("column_scale", "numeric_column"),
    anchors=Part("anchors", ANCHORS, along="anchor"),
    frozen=Part("quadrature", QUADRATURE),
)
PREDICTIVE_DRAW = Record(
    Predictor, mixture=Part("mixture", MIXTURE, along="component"), warped=Part("warp", WARP)
)
PREDICTIVE = Record(
    Ensemble,
    predictors=Part("", PREDICTIVE_DRAW, along="predictive_draw"),
    translations=Value("cluster_given_component", "predictive_draw component sampled_cluster"),
    reference=Value("reference_draw"),
    strays=Value("is_outlier", "predictive_draw component"),
)

COLUMNS = Record(
    Coding, kinds=Value("likelihoods"), labels=Value("categories"), levels=Value("levels")
)

# The cluster tree, and the unwarped mixtures under it.

CATEGORIES = Record(Columns, n_levels=Value("n_levels", "fitted_column"))


def _bag(component: str) -> Record:
    """Mixtures of Gaussians in a subspace, with one member for each fold of the rows."""
    gaussians = Record(
        Gaussians,
        weights=Value("weights"),
        means=Value("means", "factor"),
        covariances=Value("covariances", "factor factor_2"),
    )
    member = Record(
        FactorMixture,
        centre=Value("mean", "numeric_column"),
        loadings=Value("loadings", "numeric_column factor"),
        noise=Value("noise_variance", "numeric_column"),
        gaussians=Part("", gaussians, along=component),
        log_shares=Value("level_log_probabilities", f"{component} level"),
    )
    return Record(Bag, stacked=Part("", member, along="member"), columns=Part("", CATEGORIES))


ENCODING = Record(
    Encoding,
    columns=Part("", CATEGORIES),
    centre=Value("mean", "encoded_column"),
    axes=Value("axes", "encoded_column encoded_axis"),
)
QUICK_MODEL = Record(
    QuickModel,
    encoding=Part("encoding", ENCODING),
    density=Part("density", _bag("density_component")),
    classifier=Part("classifier", _bag("classifier_component")),
    owners=Value("component_leaves", "leaf_component"),
)
CLUSTER_TREE = Record(
    Tree,
    merges=Value("merges", "merge side"),
    log_odds=Value("log_odds", "merge"),
    sizes=Value("leaf_sizes", "leaf"),
    log_growth=Value("inverse_dimension", "leaf"),
)
LEVEL = Record(
    Level,
    tree=Part("", CLUSTER_TREE),
    quick=Part("", QUICK_MODEL),
    clusters=Value("leaf_clusters", "leaf"),
    posterior_shares=Value("leaf_shares", "leaf sampled_cluster"),
)
MEMBERSHIPS = Record(
    Memberships,
    leaves=Value("leaves", "kept_leaf"),
    weights=Value("weights", "kept_leaf"),
    outlier=Value("outlier_probability"),
    rest=Value("rest", "likeliest_cluster"),
)

# The warped mixture.

TRACE = Record(
    Trace,
    n_clusters=Value("n_clusters"),
    coclustering=Value("coclustering"),
    log_noise=Value("log_noise"),
    probe_log_density=Value("probe_log_density", "probe"),
    lp=Value("lp"),
    acceptance_rate=Value("acceptance_rate"),
    diverging=Value("diverging"),
    jump_acceptance_rate=Value("independence_acceptance_rate"),
    split_merge_acceptance_rate=Value("split_merge_acceptance_rate"),
)
RUN = Record(
    Account,
    method=Value("method"),
    latent_dim=Value("latent_dim"),
    basis_size=Value("n_inducing"),
    failures=Value("failed_starts"),
    lost_chains=Value("lost_chains"),
    restarts=Value("restarts"),
    cut_short=Value("cut_short"),
    rival_clusters=Value("rival_clusters"),
    disputed_rows=Value("disputed_rows"),
)
POSTERIOR = Record(
    Posterior,
    clusters=Value("partitions", "chain draw partition_row"),
    trace=Part("trace", TRACE, along="chain draw"),
    kept=Value("predictive_draws", "kept_draw"),
    ensemble=Part("predictive", PREDICTIVE),
    account=Part("run", RUN),
)
PROFILES = Record(Moments, cells=Value("count"), mean=Value("mean"), variance=Value("variance"))
KNOWN_LABELS = Record(
    Known,
    names=Value("classes"),
    codes=Value("row_classes", "row"),
    of_clusters=Value("cluster_classes", "cluster"),
    is_fitted=Value("row_is_fitted", "row"),
)
WARPED_MIXTURE = Record(
    mixture_fit.Fitted,
    posterior=Part("posterior", POSTERIOR),
    drawn_rows=Value("partition_rows", "partition_row"),
    probabilities=Value("probabilities", "row cluster"),
    stray=Value("outlier_probability", "row"),
    moments=Part("profiles", PROFILES, along="cluster profiled_column"),
    known=Part("known_labels", KNOWN_LABELS),
    level=Part("tree", LEVEL),
    memberships=Part("memberships", MEMBERSHIPS, along="row"),
    coding=Part("columns", COLUMNS),
    types=Value("column_types"),
    weights=Value("sample_weight", "row"),
)

# The GP-LVM family.

FACTORS = Record(
    Factors,
    mean=Value("mean", "fitted_column"),
    loadings=Value("loadings", "factor fitted_column"),
    noise=Value("noise_variance"),
)
PPCA = Record(
    LinearFit,
    factors=Part("", FACTORS),
    objective=Value("objective"),
    iterations=Value("iterations"),
    converged=Value("converged"),
)
HIDDEN = Record(
    Hidden,
    weights=Value("weights", "unit fitted_column"),
    offsets=Value("biases", "unit"),
    width=Value("width"),
)
NETWORK = Record(
    Network, hidden=Part("hidden", HIDDEN), outer=Value("output_weights", "network_feature latent")
)
MAPPING = Record(
    back_constraints.Mapping,
    filler=Part("imputer", FACTORS),
    network=Part("", NETWORK),
    spread=Value("input_scale"),
)
OPTIMISATION = Record(
    gplvm_fit.Account,
    objective=Value("objective"),
    start=Value("init"),
    failures=Value("failed_starts"),
    iterations=Value("iterations"),
    converged=Value("converged"),
)
GPLVM = Record(
    LatentFit,
    ensemble=Part("predictive", PREDICTIVE),
    mapping=Part("mapping", MAPPING),
    relevances=Value("relevances", "latent"),
    inducing=Value("inducing_points", "inducing_point latent"),
    account=Part("optimisation", OPTIMISATION),
)
NEUROSCALE = Record(
    StressFit,
    mapping=Part("mapping", MAPPING),
    stress=Value("stress"),
    iterations=Value("iterations"),
    converged=Value("converged"),
)

# The GTM family.


def _likelihood(kind: type, column: str, output: str, /, **others: Value) -> Record:
    """A GTM's likelihood for some columns, with its weights and their values at the nodes."""
    return Record(
        kind,
        columns=Value("columns", column),
        weights=Value("weights", f"basis {output}"),
        outputs=Value("node_values", f"node {output}"),
        **others,
    )


GAUSSIAN = _likelihood(
    Gaussian,
    "gaussian_column",
    "gaussian_column",
    variance=Value("variance", "gaussian_column"),
    floor=Value("min_variance", "gaussian_column"),
    is_tied=Value("is_tied"),
)
BLOCKS = _likelihood(
    Blocks,
    "gaussian_column",
    "gaussian_column",
    covariance=Value("covariance", "gaussian_column gaussian_column_2"),
    floor=Value("min_variance", "gaussian_column"),
    groups=Value("block", "gaussian_column"),
)
SALIENT = _likelihood(
    Salient,
    "gaussian_column",
    "gaussian_column",
    variance=Value("variance", "gaussian_column"),
    floor=Value("min_variance", "gaussian_column"),
    saliency=Value("saliency", "gaussian_column"),
    centre=Value("background_mean", "gaussian_column"),
    spread=Value("background_variance", "gaussian_column"),
)
CATEGORICAL = _likelihood(
    Categorical,
    "categorical_column",
    "level",
    owners=Value("level_column", "level"),
    levels=Value("levels", "level"),
)
MAP = Record(
    Map,
    gaussian=Part("gaussian", GAUSSIAN),
    blocks=Part("blocks", BLOCKS),
    salient=Part("salient", SALIENT),
    poisson=Part("poisson", _likelihood(Poisson, "poisson_column", "poisson_column")),
    categorical=Part("categorical", CATEGORICAL),
)
BASIS = Record(
    Basis,
    centres=Value("centres", "rbf latent"),
    width=Value("width"),
    amplitudes=Value("prior_sd", "basis"),
)
GRID = Record(
    Sheet,
    nodes=Value("nodes", "node latent"),
    basis=Part("basis", BASIS),
    features=Value("design_matrix", "node basis"),
)
EM = Record(
    History,
    objective=Value("objective", "em_step"),
    pruned=Value("pruned", "em_step"),
    iterations=Value("iterations"),
    converged=Value("converged"),
)
GRID_MODEL = Record(
    Core,
    sheet=Part("grid", GRID),
    maps=Part("maps", MAP, along="map"),
    blank=Part("initial_map", MAP),
    coding=Part("columns", COLUMNS),
    history=Part("em", EM),
)
TREE = Record(
    Shape,
    parents=Value("parents"),
    proportions=Value("proportions"),
    anchors=Value("position", "latent"),
)
TABLE = Record(
    hierarchical.Source,
    original=Value("cells", "row column"),
    order=Value("fitted_rows", "fitted_row"),
    places=Value("fitted_position", "row"),
)
HIERARCHICAL_GTM = Record(
    hierarchical.Fitted,
    core=Part("", GRID_MODEL),
    shape=Part("tree", TREE, along="map"),
    leaves=Value("leaves", "cluster"),
    probabilities=Value("probabilities", "row cluster"),
    source=Part("table", TABLE),
)
MARKOV_CHAIN = Record(Chain, transitions=Value("transitions"), imagined=Value("prior_counts"))
TEMPORAL_GTM = Record(
    temporal.Fitted,
    core=Part("", GRID_MODEL),
    chain=Part("markov_chain", MARKOV_CHAIN, along="node next_node"),
    lengths=Value("sequence_lengths", "sequence"),
)

# Every kind of `fitted_`, by its name in the header. One estimator may have several.
MODELS = {
    "warped_mixture": WARPED_MIXTURE,
    "ppca": PPCA,
    "gplvm": GPLVM,
    "neuroscale": NEUROSCALE,
    "gtm": Record(plain.Fitted, core=Part("", GRID_MODEL)),
    "hierarchical_gtm": HIERARCHICAL_GTM,
    "temporal_gtm": TEMPORAL_GTM,
}


def flatten(fitted: Any, training: Training) -> tuple[str, dict[str, Any]]:
    """Which of `MODELS` a fit is, and all its values by their names in a file."""
    model = {record.kind: name for name, record in MODELS.items()}[type(fitted)]
    values = *MODELS[model].flatten(fitted, "model"), *TRAINING.flatten(training, "training")
    return model, dict(values)


def rebuild(model: str, values: Mapping[str, Any]) -> tuple[Any, Training]:
    """The inverse of `flatten`."""
    return MODELS[model].rebuild(values, "model"), TRAINING.rebuild(values, "training")
