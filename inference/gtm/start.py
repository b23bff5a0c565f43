"""Where EM starts: a sheet, and a map that lays the rows out by their principal components."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.utils.extmath import randomized_svd

from wmm.inference.gtm import em
from wmm.inference.predictive.generation import in_batches
from wmm.inference.runtime.compilation import compiled
from wmm.models.gtm.blocks import Blocks
from wmm.models.gtm.discrete import Categorical, Poisson, indicators
from wmm.models.gtm.gaussian import Gaussian, seen_and_values
from wmm.models.gtm.latent import Independent, Rows
from wmm.models.gtm.maps import Map
from wmm.models.gtm.saliency import Salient
from wmm.models.gtm.sheet import Basis, Sheet, lattice

LINEAR, BIAS = 1.0, 3.0  # prior deviations of the slope and the level
LEAST_VARIANCE = 1e-6
BLUR = 0.3  # of a row's place on the map at the start
SETTLING = 4  # M steps from there, for Newton's method
MOST_ROWS = 4096  # that the start looks at

_features = compiled(Basis.features)


class Design(NamedTuple):
    """Which noise each fitted column has."""

    gaussian: np.ndarray  # the positions of the Gaussian columns
    floor: np.ndarray  # (gaussian,): their least variance
    is_tied: bool
    groups: np.ndarray | None  # (gaussian,): the block of each, if there are blocks
    has_saliency: bool
    poisson: np.ndarray
    categorical: np.ndarray
    levels: list[np.ndarray]  # of each categorical column


def new_sheet(grid_size: int, basis_size: int, basis_width: float, alpha: float) -> Sheet:
    """A sheet whose bumps are `basis_width` spacings wide, with weights of precision `alpha`."""
    nodes, width = lattice(grid_size), basis_width * 2 / (basis_size - 1)
    amplitudes = np.r_[np.full(basis_size**2, alpha**-0.5), LINEAR * width, LINEAR * width, BIAS]
    basis = Basis(lattice(basis_size), width, amplitudes)
    return Sheet(nodes, basis, features_at(basis, nodes))


def features_at(basis: Basis, points: np.ndarray) -> np.ndarray:
    """`Basis.features`, for code outside a compiled function."""
    return np.asarray(in_batches(lambda some: _features(basis, some), points))


def blank_map(design: Design, sheet: Sheet) -> Map:
    """The map whose weights are all zero."""

    def zeros(outputs: int) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros((sheet.features.shape[1], outputs)), np.zeros((len(sheet.nodes), outputs))

    blank, ones = Map(), np.ones(len(design.gaussian))
    if len(ones):
        own, floor = (design.gaussian, *zeros(len(ones))), np.maximum(design.floor, LEAST_VARIANCE)
        if design.has_saliency:
            blank = Map(salient=Salient(*own, ones, floor, ones / 2, 0 * ones, ones))
        elif design.groups is not None:
            blank = Map(blocks=Blocks(*own, np.diag(ones), floor, design.groups))
        else:
            blank = Map(gaussian=Gaussian(*own, ones, floor, design.is_tied))
    if len(design.poisson):
        blank = blank._replace(poisson=Poisson(design.poisson, *zeros(len(design.poisson))))
    if len(design.categorical):
        owners = np.repeat(np.arange(len(design.levels)), list(map(len, design.levels)))
        levels = *zeros(len(owners)), owners, np.concatenate(design.levels)
        blank = blank._replace(categorical=Categorical(design.categorical, *levels))
    return blank


def first_map(blank: Map, sheet: Sheet, rows: Rows) -> Map:
    """The map that best fits the rows if each lies near its `principal_places`.

    This needs only an M step, so it serves every noise, and tables with gaps.
    """
    rows = rows.take(slice(None, None, -(-len(rows.table) // MOST_ROWS)))
    places = principal_places(as_numbers(blank, rows.table), rows.weights)
    squares = cdist(places, sheet.nodes, "sqeuclidean")
    blur = max(BLUR, 0.5 * float(np.linalg.norm(sheet.nodes[1] - sheet.nodes[0])))
    shares = softmax(-0.5 * squares / blur**2, axis=1) * rows.weights[:, None]
    one = _as_wide_as(blank, rows)
    parts = [slice(at, at + em.CHUNK) for at in range(0, len(shares), em.CHUNK)]
    for _ in range(SETTLING):
        tallies = em.total(one.tally(rows.table[at], shares[at]) for at in parts)
        one = em.improved(one, tallies, sheet)
    return one


def first_mixture(
    blank: Map, sheet: Sheet, rows: Rows, labels: np.ndarray, cost: float = 0.0
) -> em.Model:
    """A `first_map` for the rows of each label, under a prior with this `cost` for a map."""
    groups = [rows.take(labels == label) for label in np.unique(labels)]
    maps = tuple(first_map(blank, sheet, own) for own in groups)
    sizes = np.array([own.weights.sum() for own in groups])
    return em.Model(sheet, maps, Independent(sizes / sizes.sum(), cost))


def as_numbers(one: Map, table: np.ndarray) -> np.ndarray:
    """The rows as centred coordinates in which distance means something, with zero for a gap."""
    pieces = []
    for part in one.parts:
        cells = table[:, part.columns]
        if isinstance(part, Categorical):
            cells = cells[:, part.owners]
            cells = np.where(np.isnan(cells), np.nan, np.sqrt(2) * indicators(cells, part.levels))
        seen, values = seen_and_values(np.sqrt(cells) if isinstance(part, Poisson) else cells)
        values = seen * (values - values.sum(0) / np.maximum(seen.sum(0), 1))
        pieces.append(values / (values.std(0) + 1e-12) if isinstance(part, Poisson) else values)
    return np.hstack(pieces)


def principal_places(numbers: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The first two principal components, with the variance of the grid: (rows, 2)."""
    shares = weights / weights.sum()
    centred = numbers - shares @ numbers
    weighted = centred * np.sqrt(shares)[:, None]
    # The random numbers meet only the columns, so the order of the rows does not matter.
    _, deviations, axes = randomized_svd(weighted, 2, transpose=False, random_state=0)
    places = centred @ axes.T / (np.sqrt(3) * deviations + 1e-9)
    return np.pad(places, [(0, 0), (0, 2 - len(axes))])


def _as_wide_as(blank: Map, rows: Rows) -> Map:
    """Variances fall only slowly, so they start at the rows' own, however small a group it is."""
    for name in "gaussian", "salient":
        if (part := getattr(blank, name)) is not None:
            cells = np.ma.masked_invalid(rows.table[:, part.columns])
            offsets = cells - np.ma.average(cells, 0, rows.weights)
            variance = np.ma.filled(np.ma.average(offsets**2, 0, rows.weights), 1).clip(part.floor)
            if getattr(part, "is_tied", False):
                variance[:] = variance.mean()
            return blank._replace(**{name: part._replace(variance=variance)})
    return blank
