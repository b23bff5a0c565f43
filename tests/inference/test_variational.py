from types import SimpleNamespace

import numpy as np
import pytest

from tests import support
from wmm.inference.modes import inducing
from wmm.inference.optimise import variational
from wmm.inference.predictive.predictors import freeze, predictor
from wmm.inference.runtime.workers import working
from wmm.models.joint import Position, State
from wmm.models.kernels.rbf import RBF


@pytest.mark.slow
def test_the_noise_is_not_that_of_residuals_which_the_warp_has_absorbed(monkeypatch):
    """With the points known and few rows, the mean warp's residuals are a quarter too small."""
    monkeypatch.setattr(variational, "MIN_STEPS", 60)
    rng, noise, rows, columns = np.random.default_rng(0), 0.1, 32, 200
    points = np.linspace(-3, 3, rows)[:, None]
    kernel = np.exp(-0.5 * (points - points.T) ** 2) + 0.2 * points * points.T + 0.5
    table = rng.multivariate_normal(np.zeros(rows), kernel + noise * np.eye(rows), columns).T
    target = support.make_target(table, 1, basis=inducing.place(points, 16, RBF(), rng)[0])
    state = State(Position(np.zeros_like(target.prior.log_sd), points), np.zeros(rows, int))
    draw = predictor(target, state, freeze(1, rng))
    known = SimpleNamespace(locate=lambda some: points[(some[:, :1] == table[:, 0]).argmax(1)])
    fixed = variational.Fixed(target.basis, target.prior.noise_floor, known)
    with working() as workers:
        fitted, _ = variational.take_steps(draw, fixed, lambda _: draw.mixture, table, workers, rng)
    assert fitted.warped.warp.noise == pytest.approx(noise, rel=0.07)
