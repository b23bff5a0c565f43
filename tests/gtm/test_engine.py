"""EM and its densities, against slow and obvious formulas."""

import itertools

import numpy as np
import pytest
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal, norm, poisson

from tests.gtm.cases import NOISES, small_sheet, table_and_blank
from wmm.inference.gtm import atlas, em, newton, start, surface, timeline
from wmm.inference.runtime.workers import working
from wmm.models.gtm import markov
from wmm.models.gtm.discrete import Counts, Poisson
from wmm.models.gtm.latent import Independent, Rows

pytestmark = pytest.mark.xdist_group("gtm")


@pytest.fixture
def workers():
    with working() as found:
        yield found


def first_model(noise, prior="one map", seed=0, gaps=0.15, side=4):
    rng, sheet = np.random.default_rng(seed), small_sheet(side)
    table, blank = table_and_blank(noise, sheet, rng, gaps=gaps)
    rows = atlas.unordered(table)
    if prior == "mixture":
        rows = rows._replace(weights=rng.uniform(0.2, 1, len(table)))
        # The third map is too small to pay its way.
        labels = np.digitize(np.arange(len(table)), [70, 140])
        return start.first_mixture(blank, sheet, rows, labels, cost=15), rows
    model = atlas.alone(sheet, start.first_map(blank, sheet, rows))
    if prior == "chain":
        rows = rows._replace(starts=np.isin(np.arange(len(table)), [0, 40]))
        model = model._replace(prior=markov.random_walk(sheet.nodes))
    return model, rows


def fitted(noise, workers, **settings):
    model, rows = first_model(noise, **settings)
    return em.run(model, rows, em.Effort(8, 0), workers)[0], rows


def slow_log_likelihood(one, row, node):
    total = 0.0
    for part in one.parts:
        cells, outputs = row[part.columns], part.outputs[node]
        seen = ~np.isnan(cells)
        if not seen.any():
            continue
        if part is one.blocks:
            within = part.covariance[np.ix_(seen, seen)]
            total += multivariate_normal.logpdf(cells[seen], outputs[seen], within)
        elif part is one.categorical:
            for at in np.flatnonzero(seen):
                own = part.owners == at
                total += np.log(softmax(outputs[own])[part.levels[own] == cells[at]].item())
        elif part is one.poisson:
            total += poisson.logpmf(cells, np.exp(outputs))[seen].sum()
        else:
            density = norm.pdf(cells, outputs, np.sqrt(part.variance))
            if part is one.salient:
                background = norm.pdf(cells, part.centre, np.sqrt(part.spread))
                density = part.saliency * density + (1 - part.saliency) * background
            total += np.log(density[seen]).sum()
    return total


@pytest.mark.parametrize("gaps", [0, 0.15])
@pytest.mark.parametrize("prior", ["one map", "mixture", "chain"])
@pytest.mark.parametrize("noise", NOISES)
def test_the_objective_never_falls_between_prunings(noise, prior, gaps, workers):
    model, rows = first_model(noise, prior, seed=NOISES.index(noise), gaps=gaps)
    history = em.run(model, rows, em.Effort(50, 0), workers)[1]
    gains = np.diff(history.objective)[~history.pruned[1:]]
    assert len(gains) > 35
    assert gains.min() > -1e-10
    assert gains.sum() > 0.1


@pytest.mark.parametrize("noise", NOISES)
def test_em_ends_where_the_objective_is_flat(noise, workers):
    """A step that only rises may still head for the wrong place, if a statistic is wrong."""
    model, rows = first_model(noise, side=3)
    model = em.run(model, rows, em.Effort(2000, 1e-9), workers)[0]
    rng, one = np.random.default_rng(0), model.maps[0]

    def objective(name, **changes):
        moved = one._replace(**{name: getattr(one, name)._replace(**changes)})
        return em.expect(model._replace(maps=(moved,)), rows, workers)[0] + moved.log_prior()

    for name, part in ((name, part) for name, part in one._asdict().items() if part):
        step = 1e-5 * rng.normal(size=part.weights.shape)
        ends = [part.weights + step, part.weights - step]
        up, down = (objective(name, weights=w, outputs=model.sheet.features @ w) for w in ends)
        assert abs(up - down) / 2e-5 < 0.1
        for field in {"variance", "covariance"} & set(part._fields):
            wider = objective(name, **{field: getattr(part, field) * (1 + 1e-5)})
            assert (wider - objective(name)) / 1e-5 < 0.1


@pytest.mark.parametrize("gaps", [0, 0.3])
@pytest.mark.parametrize("noise", NOISES)
def test_likelihoods_agree_with_scipy(noise, gaps, workers):
    model, rows = fitted(noise, workers, gaps=gaps)
    one, table, nodes = model.maps[0], rows.table[:10], [0, 7, 15]
    slow = [[slow_log_likelihood(one, row, node) for node in nodes] for row in table]
    np.testing.assert_allclose(one.log_likelihood(table)[:, nodes], slow, atol=1e-9)


@pytest.mark.parametrize("prior", ["mixture", "chain"])
@pytest.mark.parametrize("noise", NOISES)
def test_densities_sum_to_one(noise, prior, workers):
    """Summing out each column in turn gives the density without it, and in the end one."""
    model, rows = fitted(noise, workers, prior=prior)
    one, row = model.maps[0], rows.table[~np.isnan(rows.table).any(1)][0].copy()
    values = dict.fromkeys(range(4), np.linspace(-9, 9, 721))
    if one.poisson:
        values |= {0: [0, 1], 1: [0, 1]} if noise == "discrete" else {}
        values |= {2: np.arange(1500), 3: [-1, 2, 5]}

    def density(table):
        if prior == "mixture":
            return np.exp(atlas.Atlas(model).answer(table).log_density())
        line = timeline.timeline_of(model)
        before = next(line.filtering(rows.table[:3])).filtered[-1, 0] @ line.chain.transitions
        assert np.log(np.exp(one.log_likelihood(table[:1])) @ before) == pytest.approx(
            line.log_densities(np.vstack([rows.table[:3], table[:1]]))[-1], abs=1e-9
        )
        return np.exp(one.log_likelihood(table)) @ before

    for column, tried in values.items():
        table = np.tile(row, (len(tried), 1))
        table[:, column], row[column] = tried, np.nan
        step = 0.025 if len(tried) == 721 else 1
        middle = len(tried) // 2 if step < 1 else 0
        total = density(np.roll(table, -middle, axis=0)).sum() * step
        assert total == pytest.approx(density(row[None])[0], rel=1e-6)
    assert total == pytest.approx(1, rel=1e-6)


@pytest.mark.parametrize("noise", NOISES)
def test_completions_follow_the_density(noise, workers):
    model, rows = fitted(noise, workers, prior="mixture")
    mixture, count = atlas.Atlas(model), 20_000
    whole = rows.table[~np.isnan(rows.table).any(1)][0]
    for column in 1, 2, 3:
        row = np.where(np.arange(4) == column, np.nan, whole)
        drawn = mixture.complete(row[None], count, np.random.default_rng(0))[0]
        assert (np.delete(drawn, column, 1) == np.delete(whole, column)).all()
        is_whole = (drawn[:, column] % 1 == 0).all()
        tried = np.unique(drawn[:, column]) if is_whole else np.linspace(-6, 6, 1201)
        table = np.where(np.isnan(row), tried[:, None], row)
        below = softmax(mixture.answer(table).log_density()).cumsum()
        found = (drawn[:, column, None] <= tried + 0.005).mean(0)
        # Kolmogorov's bound at a level of one in a thousand.
        assert np.abs(found - below).max() < 1.95 / np.sqrt(count)


@pytest.mark.parametrize("noise", ["spherical", "mixed blocks", "salient"])
def test_chunks_and_tasks_change_nothing(noise, workers, monkeypatch):
    model, rows = first_model(noise, gaps=0.01)
    whole = em.run(model, rows, em.Effort(3, 0), workers)[1].objective
    for name, value in ("CHUNK", 7), ("TASK", 21), ("TASKS", 2):
        monkeypatch.setattr(em, name, value)
    np.testing.assert_allclose(em.run(model, rows, em.Effort(3, 0), workers)[1].objective, whole)


@pytest.mark.parametrize("prior", ["one map", "chain"])
def test_a_long_table_ends_on_all_its_rows(prior, workers, monkeypatch):
    model, rows = first_model("spherical", prior)
    monkeypatch.setattr(em, "SAMPLE", 60)
    monkeypatch.setattr(em, "CHUNK", 20)
    assert 40 < len(em.sample_of(rows).table) <= 60
    model, history = em.fit(model, rows, em.Effort(20, 0), workers)
    assert history.iterations == 20 + em.PASSES
    total = em.expect(model, rows, workers).log_likelihood + model.log_prior()
    assert history.objective[-1] == pytest.approx(total / len(rows.table))


def test_newton_backtracks_where_a_whole_step_would_overshoot():
    sheet = small_sheet()
    part = Poisson(np.arange(1), np.zeros((12, 1)), np.zeros((16, 1)))
    tally = Counts(np.full((16, 1), 10.0), np.full((16, 1), 1e7))
    for _ in range(25):
        before, part = part.fit_terms(tally, part.outputs), newton.ascend(part, tally, sheet)
        assert part.fit_terms(tally, part.outputs) > before - 1
    np.testing.assert_allclose(np.exp(part.outputs), 1e6, rtol=1e-3)


def test_only_the_weakest_map_is_pruned_at_a_time():
    prior = Independent(np.full(3, 1 / 3), cost=10)
    np.testing.assert_allclose(prior.improved(np.array([4.0, 6, 24])).proportions, [0, 0.2, 0.8])
    np.testing.assert_allclose(
        prior.improved(np.array([11.0, 12, 17])).proportions, [0.1, 0.2, 0.7]
    )


def test_the_chain_agrees_with_enumeration(workers, monkeypatch):
    model, rows = fitted("mixed", workers, prior="chain")
    # Four of the nodes keep the paths few.
    parts = [part and part._replace(outputs=part.outputs[::5]) for part in model.maps[0]]
    transitions = np.random.default_rng(0).dirichlet(np.ones(4), 4)
    one, chain = type(model.maps[0])(*parts), markov.Chain(transitions, transitions)
    table, starts = rows.table[:7], np.isin(np.arange(7), [0, 4])
    logs, paths = one.log_likelihood(table), np.array(list(itertools.product(range(4), repeat=7)))
    moves = np.where(starts, 1 / 4, transitions[np.roll(paths, 1, axis=1), paths])
    # Each path's weight given the first t rows: later moves sum to one.
    joint = np.log(moves).sum(1)[:, None] + logs[np.arange(7), paths].cumsum(1)
    weights, at_node = softmax(joint, axis=0), np.eye(4)[paths]
    filtered = np.einsum("pt,ptk->tk", weights, at_node)
    smoothed = np.einsum("p,ptk->tk", weights[:, -1], at_node)
    predictive = np.diff(logsumexp(joint, axis=0), prepend=0)
    pairs = at_node[:, :-1], at_node[:, 1:], ~starts[1:]
    steps = np.einsum("p,pti,ptj,t->ij", weights[:, -1], *pairs)

    for piece in 4, 128:
        monkeypatch.setattr(markov, "PIECE", piece)
        beliefs = chain.believe(logs.copy(), Rows(table, np.ones(7), starts))
        for found, expected in zip(beliefs, (predictive, smoothed, steps), strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-12)
    line = timeline.Timeline(model.sheet, one, chain)
    for stretch in 2, 3, 100:
        monkeypatch.setattr(timeline, "STRETCH", stretch)
        np.testing.assert_allclose(line.log_densities(table, starts), predictive)
        for step in line.filtering(table, starts):
            np.testing.assert_allclose(step.filtered[:, 0], filtered[step.at], atol=1e-12)
        for at, shares in line.posteriors(table, starts):
            np.testing.assert_allclose(shares, smoothed[at], atol=1e-12)
        assert (line.likeliest_path(table, starts) == paths[joint[:, -1].argmax()]).all()


@pytest.mark.parametrize("noise", ["salient", "mixed"])
def test_geometry_agrees_with_finite_differences(noise, workers):
    model, _ = fitted(noise, workers)
    one, basis, step = model.maps[0], model.sheet.basis, 1e-4
    points, along = np.random.default_rng(0).uniform(-1, 1, (5, 2)), np.array([0.6, -0.8])

    def image(offset):
        features = start.features_at(basis, points + step * np.asarray(offset))
        if noise == "salient":
            return one.expected(features)
        means, rates, logits = (features @ part.weights for part in one.parts)
        return np.hstack([means, 2 * np.sqrt(np.exp(rates)), 2 * np.sqrt(softmax(logits, axis=1))])

    slopes = np.stack([image(axis) - image(-axis) for axis in np.eye(2)], axis=-1) / (2 * step)
    areas = np.sqrt(np.linalg.det(slopes.mT @ slopes))
    np.testing.assert_allclose(surface.magnification(one, basis, points), areas, rtol=1e-5)
    bends = (image(along) - 2 * image([0, 0]) + image(-along)) / step**2
    normal = [np.sqrt(np.linalg.lstsq(*pair)[1][0]) for pair in zip(slopes, bends, strict=True)]
    np.testing.assert_allclose(surface.curvature(one, basis, points, 5 * along)[0], normal, 1e-4)
    most = surface.curvature(one, basis, points, None)
    assert (most.size > 0.99 * np.array(normal)).all()
    again = surface.curvature(one, basis, points, most.direction[0])
    assert again.size[0] == pytest.approx(most.size[0])
