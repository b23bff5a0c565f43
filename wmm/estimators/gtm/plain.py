"""The generative topographic mapping."""

from typing import NamedTuple

import numpy as np

from wmm.estimators.gtm.base import Core, GridDensity
from wmm.estimators.gtm.design import Sizes
from wmm.estimators.preparation import Prepared
from wmm.estimators.training import Training, answer_rows
from wmm.inference.gtm import atlas, held_out
from wmm.inference.runtime.workers import Workers


class Fitted(NamedTuple):
    """What a fit of one map learns."""

    core: Core


class GTM(GridDensity):
    """A map and a density: a square grid of latent points, bent through the table by EM.

    Where rows are few for the sheet's size, the noise of a converged fit is then widened until
    held-out rows are likeliest.

    Parameters
    ----------
    grid_size, basis_size
        How many latent points, and how many radial basis functions, lie along each side. "auto"
        goes by the number of rows, up to 30 and 10.
    basis_width
        The deviation of a basis function, in spacings between them.
    alpha
        The precision of their weights. More makes the sheet flatter.
    noise
        "gaussian", "bernoulli", "categorical" or "poisson" for all columns, or a dictionary of
        those by column name or position. Other columns go by a DataFrame's types: booleans are
        Bernoulli, categories and words categorical, unsigned integers Poisson, and all else
        Gaussian.
    covariance
        That of the Gaussian columns: "spherical", "diagonal", a list of groups of correlated
        columns, or "blocks" to find the groups. "auto" is spherical, or diagonal with `saliency`.
    saliency
        Whether to fit the probability that each column follows the map.
    max_iter, tol
        EM stops after this many iterations, or when the last ten average under `tol` nats a row.
    scale
        Whether to standardise the Gaussian columns. Densities are in the table's units either way.
    missing_values
        As for `WarpedMixture`. A column of words has no codes.
    max_time
        Seconds after which to settle for the map so far.
    random_state
        A seed for `sample`, the held-out folds and the sample of a long table.
    verbose
        Whether to show progress on standard error.

    Attributes
    ----------
    embedding_, map_ : (rows, 2)
        Each row's posterior mean, in [−1, 1]².
    log_density_, held_out_log_density_ : (rows,)
        `score_samples` of the training rows, and the same with each row's fifth left out. The
        second takes five more fits, when it is first asked for.
    grid_ : (grid points, 2)
        The latent points.
    grid_size_, basis_size_
        What was chosen.
    noise_, categories_
        By column name: its noise, and the words that 0, 1, … stand for in a column of words.
    blocks_
        Lists of the names of correlated columns, or None without blocks.
    saliency_ : (columns,)
        The probability that each column follows the map, or None without `saliency`.
    objective_, pruned_ : (steps,)
        The penalised log likelihood of a standardised row, and whether something had just been
        pruned, which alone can lower it. It is EM's, from before any widening.
    n_iter_, converged_, notes_
        How EM ended, and sentences on columns and rows that were not fitted.
    """

    _sizes = Sizes(rows_a_bump=10, basis=10, fineness=3, grid=100)

    def _learn(
        self, prepared: Prepared, workers: Workers, rng: np.random.Generator
    ) -> tuple[Fitted, Training]:
        rows = atlas.unordered(prepared.table)
        model, history, blank = self._first_fit(prepared, rows, workers)
        model, history = held_out.finished(model, history, blank, rows, self._effort(), workers)
        answer = answer_rows(atlas.Atlas(model), prepared.scaling, prepared.original, workers)
        fitted = Fitted(self._core(model.sheet, model.maps, blank, history))
        return fitted, self._training(prepared, answer, model, rows, workers)

    @property
    def _model(self) -> atlas.Atlas:
        return atlas.Atlas(atlas.alone(self._sheet, self._maps[0]))
