"""Pictures of a fit and of the prior. Each function takes Matplotlib axes and returns them."""

from wmm.plot.chains import traces
from wmm.plot.densities import density
from wmm.plot.maps import embedding, relevances
from wmm.plot.memberships import clusters, coclustering, pairs
from wmm.plot.paths import along, curves
from wmm.plot.spaces import latent, prior
from wmm.plot.topographies import saliency, topography, trajectory
from wmm.plot.trees import tree

__all__ = [
    "along",
    "clusters",
    "coclustering",
    "curves",
    "density",
    "embedding",
    "latent",
    "pairs",
    "prior",
    "relevances",
    "saliency",
    "topography",
    "traces",
    "trajectory",
    "tree",
]
