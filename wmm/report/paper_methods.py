"""A paragraph for the methods section of a paper, which says only what the fit did."""

from importlib import metadata
from numbers import Integral
from typing import Any

from wmm.estimators.base import Estimator
from wmm.estimators.warped_mixture import WarpedMixture
from wmm.headline import joined, percent
from wmm.models import LogNormal, Priors
from wmm.wording import counted, size_of

# For each estimator: what it is, its priors, and the work that proposed it.
MODELS = {
    "WarpedMixture": (
        "the infinite warped mixture model",
        "",
        "Iwata, Duvenaud and Ghahramani (2013). Warped mixtures for nonparametric cluster shapes. "
        "Uncertainty in Artificial Intelligence. arXiv:1206.1846.",
    ),
    "PPCA": (
        "probabilistic principal component analysis",
        "The latent points have a standard normal prior, and the weights none.",
        "Tipping and Bishop (1999). Probabilistic principal component analysis. Journal of the "
        "Royal Statistical Society B.",
    ),
    "GPLVM": (
        "the Gaussian process latent variable model",
        "The warp has a Gaussian-process prior, and the latent points are optimised.",
        "Lawrence (2005). Probabilistic non-linear principal component analysis with Gaussian "
        "process latent variable models. Journal of Machine Learning Research.",
    ),
    "BayesianGPLVM": (
        "the Bayesian Gaussian process latent variable model",
        "The warp has a Gaussian-process prior, and the latent points a normal one.",
        "Titsias and Lawrence (2010). Bayesian Gaussian process latent variable model. Artificial "
        "Intelligence and Statistics.",
    ),
    "NeuroScale": (
        "NeuroScale",
        "It is no probabilistic model, and has no priors.",
        "Lowe and Tipping (1997). NeuroScale: novel topographic feature extraction using RBF "
        "networks. Advances in Neural Information Processing Systems.",
    ),
    "GTM": (
        "the generative topographic mapping",
        "The basis functions' weights have a Gaussian prior of precision {alpha:g}.",
        "Bishop, Svensén and Williams (1998). GTM: the generative topographic mapping. Neural "
        "Computation.",
    ),
    "HierarchicalGTM": (
        "a hierarchy of generative topographic mappings",
        "The basis functions' weights have a Gaussian prior of precision {alpha:g}.",
        "Tiňo and Nabney (2002). Hierarchical GTM: constructing localized nonlinear projection "
        "manifolds in a principled way. IEEE Transactions on Pattern Analysis and Machine "
        "Intelligence.",
    ),
    "TemporalGTM": (
        "the generative topographic mapping through time",
        "The basis functions' weights have a Gaussian prior of precision {alpha:g}.",
        "Bishop, Hinton and Strachan (1997). GTM through time. IEE International Conference on "
        "Artificial Neural Networks.",
    ),
}
SAMPLERS = {
    "exact": "Markov chain Monte Carlo",
    "basis": "Markov chain Monte Carlo, with inducing points for the warp",
    "variational": "Markov chain Monte Carlo on a subsample, refined by variational inference",
}
OF_THE_WARP = "rbf", "linear", "noise", "column_log_sd", "bias", "noise_floor"
UNSTATED = "random_state", "verbose", "priors"  # said in other ways, or of no consequence


def describe_methods(model: Estimator, verdict: str) -> dict[str, Any]:
    """The paragraph as ``text``, and what it states as plain values that strict JSON can hold."""
    kind = next(each for each in type(model).__mro__ if each.__name__ in MODELS)
    name, priors, citation = MODELS[kind.__name__]
    seed = int(model.random_state) if isinstance(model.random_state, Integral) else None
    given, defaults = model.get_params(), kind().get_params()
    settings = [
        f"{key}={value!r}"
        for key, value in given.items()
        if key not in UNSTATED and repr(value) != repr(defaults.get(key))
    ]
    gaps, version = int(model.training_.gaps.sum()), _version()
    size = size_of(len(model.map_), len(model.training_.scaling.kept))
    size += f" ({counted(gaps, 'cell')} missing)" * bool(gaps)
    seeded = "no fixed random seed" if seed is None else f"random seed {seed}"
    used = joined([*(settings or ["its default settings"]), seeded], "and")
    sentences = [f"We analysed {size} with wmm {version}, using {used}."]
    if hasattr(model, "classes_"):
        sentences.append("Rows of known class guided the fit.")
    source = citation[: citation.index(")")].replace(" (", ", ")
    if isinstance(model, WarpedMixture):
        priors = _priors(model)
        sentences += [_mixture(model, f"{name} ({source})"), priors, _clusters(model)]
    else:
        sentences += [f"The model is {name} ({source}).", priors := priors.format(**given)]
    sentences.append(f"The software's verdict was: “{verdict}”")
    facts = {"model": kind.__name__, "settings": settings, "priors": priors, "version": version}
    return {
        "text": " ".join(sentences),
        "citation": citation,
        **facts,
        "seed": seed,
        "verdict": verdict,
    }


def _version() -> str:
    try:
        return metadata.version("wmm")
    except metadata.PackageNotFoundError:
        return "(version unknown, since it is not installed)"


def _mixture(model: WarpedMixture, name: str) -> str:
    if model.method_ == "quick":
        return (
            f"The software implements {name}, but its quick method fits no warp and runs no chains."
        )
    chains, draws = model.traces()["n_clusters"].shape
    warp = "here without a warp"
    if model.warp_ == "gp":
        warp = f"warped by a Gaussian process from {counted(model.latent_dim_, 'latent dimension')}"
    prior = "Dirichlet-process" if model.max_clusters is None else "finite Dirichlet"
    return (
        f"The model is {name}: a {prior} mixture of Gaussians, {warp}. It was fitted by "
        f"{SAMPLERS[model.method_]} ({counted(chains, 'chain')} of {counted(draws, 'draw')})."
    )


def _priors(model: WarpedMixture) -> str:
    if model.method_ == "quick":
        return "No hyperparameters were sampled, so their priors play no part."
    stated = [
        f"{name} {_in_words(value)}"
        for name, value in vars(model.priors or Priors()).items()
        if model.warp_ == "gp" or name not in OF_THE_WARP
    ]
    key = "with LN(median, s.d. of the log) for a log-normal"
    return f"The hyperpriors, {key}, were {joined(stated, 'and')}."


def _in_words(prior: LogNormal | float) -> str:
    median, log_sd = prior if isinstance(prior, LogNormal) else (prior, 0)
    return f"~ LN({median:g}, {log_sd:g})" if log_sd else f"= {median:g}"


def _clusters(model: WarpedMixture) -> str:
    count, found = counted(model.n_clusters_, "cluster"), model.diagnostics_
    share = percent(model.n_clusters_distribution_.get(model.n_clusters_, 0))
    plausible = joined(list(map(str, found.plausible)), "or")
    clarity = "clear" if found.clear else f"not clear: the plausible number was {plausible}"
    if not hasattr(model, "linkage_"):
        return (
            f"The partition that best sums up the draws has {count}, a number with posterior "
            f"probability {share}. The answer was {clarity}."
        )
    level = "the likeliest level" if model.n_clusters is None else "a level that we chose"
    return (
        f"We report {count}, {level} of a tree that was built from clusterings of resampled rows. "
        f"That number has a probability of {share}, which measures stability and is not a "
        f"posterior. The answer was {clarity}."
    )
