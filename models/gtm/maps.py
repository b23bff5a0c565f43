"""One map: the noises of a table's columns side by side, independent given the node."""

from typing import Any, NamedTuple, Protocol

import jax.numpy as jnp
import numpy as np

from wmm.models.arrays import Array
from wmm.models.gtm.blocks import Blocks
from wmm.models.gtm.discrete import Categorical, Poisson
from wmm.models.gtm.gaussian import Gaussian
from wmm.models.gtm.saliency import Salient


class Noise(Protocol):
    """How some columns depend on the node. Their `cells` are (rows, columns), NaN if missing."""

    @property
    def columns(self) -> np.ndarray:
        """Their positions in the table."""

    @property
    def weights(self) -> np.ndarray:
        """W: (basis, outputs)."""

    @property
    def outputs(self) -> np.ndarray:
        """Φ W: (nodes, outputs)."""

    def log_likelihood(self, cells: np.ndarray) -> np.ndarray:
        """log p(a row's seen cells | node), as a new array: (rows, nodes)."""

    def tally(self, cells: np.ndarray, shares: np.ndarray) -> Any:
        """Sufficient statistics under (rows, nodes) responsibilities, which add over rows."""

    def log_prior(self) -> float:
        """That of the parameters other than the weights, up to a constant."""

    def parameter_count(self) -> int:
        """How many numbers are free."""

    def means(self, outputs: np.ndarray) -> np.ndarray:
        """The expected cells, or chances of the levels, at (n, outputs) values of the warp."""

    def flattened(self, outputs: Array) -> Array:
        """Coordinates in which length is Fisher's at unit dispersion: the mean, 2√λ or 2√p."""

    def draw(self, cells: np.ndarray, nodes: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
        """(rows, draws, columns) values for the gaps, at (rows, draws) nodes.

        All rows share the (draws, columns) uniform numbers.
        """


class Map(NamedTuple):
    """At most one of the three Gaussian noises, and the discrete ones."""

    gaussian: Gaussian | None = None
    blocks: Blocks | None = None
    salient: Salient | None = None
    poisson: Poisson | None = None
    categorical: Categorical | None = None

    @property
    def parts(self) -> list[Noise]:
        """The noises that the table has."""
        return [part for part in self if part is not None]

    def log_likelihood(self, rows: np.ndarray) -> np.ndarray:
        """log p(a row's seen cells | node): (rows, nodes)."""
        total, *others = (part.log_likelihood(rows[:, part.columns]) for part in self.parts)
        for other in others:
            total += other
        return total

    def tally(self, rows: np.ndarray, shares: np.ndarray) -> list[Any]:
        """The statistics of each of the `parts`."""
        return [part.tally(rows[:, part.columns], shares) for part in self.parts]

    def log_prior(self) -> float:
        """That of all parameters, up to a constant."""
        return sum(part.log_prior() - 0.5 * (part.weights**2).sum() for part in self.parts)

    def parameter_count(self) -> int:
        """How many numbers are free."""
        return sum(part.parameter_count() for part in self.parts)

    def variances(self) -> np.ndarray:
        """Those of the Gaussian noise along its own axes; NaN for a column that left the map."""
        if self.blocks:
            return np.linalg.eigvalsh(self.blocks.covariance)
        if self.salient:
            return np.where(self.salient.saliency > 0, self.salient.variance, np.nan)
        return self.gaussian.variance if self.gaussian else np.zeros(0)

    def widened(self, factor: float) -> "Map":
        """The same sheet, with the variance of its Gaussian noise multiplied by `factor`."""
        gaussian, blocks, salient = self.gaussian, self.blocks, self.salient
        return self._replace(
            gaussian=gaussian and gaussian._replace(variance=factor * gaussian.variance),
            blocks=blocks and blocks._replace(covariance=factor * blocks.covariance),
            salient=salient and salient._replace(variance=factor * salient.variance),
        )

    def expected(self, features: np.ndarray, shares: np.ndarray | None = None) -> np.ndarray:
        """The expected rows at points with (n, basis) features, or for (m, n) mixtures of them."""
        cells = []
        for part in self.parts:
            means = part.means(features @ part.weights)
            means = means if shares is None else shares @ means
            cells.append(part.typical(means) if isinstance(part, Categorical) else means)
        return self._in_order(cells)

    def flattened(self, features: Array) -> Array:
        """The surface whose geometry is the map's, at points with these (n, basis) features."""
        return jnp.hstack([part.flattened(features @ part.weights) for part in self.parts])

    def draw(self, rows: np.ndarray, nodes: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
        """The rows with their gaps drawn at (rows, draws) nodes: (rows, draws, columns)."""
        drawn = [
            part.draw(rows[:, part.columns], nodes, uniforms[:, part.columns])
            for part in self.parts
        ]
        return np.where(np.isnan(rows)[:, None], self._in_order(drawn), rows[:, None])

    def _in_order(self, by_part: list[np.ndarray]) -> np.ndarray:
        columns = np.concatenate([part.columns for part in self.parts])
        return np.concatenate(by_part, axis=-1)[..., np.argsort(columns)]
