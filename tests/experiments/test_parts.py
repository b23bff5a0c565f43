"""The loader, the runner, the peers and the measures, without any fit of ours."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from experiments import data, density, faces, known_density, methods, ranks, reliability, runner
from experiments.bent import BentMixture, Case
from wmm import datasets


def options(folder, *words):
    return runner.parser("").parse_args(["--out", str(folder), *words])


def integral(log_density, reach, cells=300):
    side = np.linspace(-reach, reach, cells)
    grid = np.stack(np.meshgrid(side, side), axis=-1).reshape(-1, 2)
    return np.exp(log_density(grid)).sum() * (side[1] - side[0]) ** 2


def test_a_folder_gives_its_own_folds_and_marks_noise_in_shapes_only(tmp_path):
    for name in "shapes", "folds":
        (tmp_path / name).mkdir()
    for name in "shapes/ring.csv", "oil.csv":
        (tmp_path / name).write_text("x,y,label\n1,2,0\n3,4,1\n5,6,2\n")
    (tmp_path / "folds/oil.txt").write_text("7\n7\n3\n")
    ring, oil = data.load("shapes/ring", tmp_path), data.load("oil", tmp_path)
    assert ring.labels.tolist() == [-1, 1, 2] and oil.labels.tolist() == [0, 1, 2]
    assert oil.folds.tolist() == [7, 7, 3] and oil.table.shape == (3, 2) and oil.title == "oil"
    assert methods.agreement(ring.labels, np.array([0, 0, 1]))["rand"] == 1


def test_a_download_is_cut_and_scaled_like_the_authors_file(monkeypatch):
    cells = pd.DataFrame({"speaker": "a", "x": np.arange(990.0)}), pd.Series(["hid", "had"] * 495)
    monkeypatch.setattr(data, "fetch_openml", lambda **_: cells)
    vowel = data.load("vowel", None)
    assert vowel.table[:, 0] == pytest.approx(np.linspace(-1, 1, 528))
    assert vowel.title == "vowel†" and np.ptp(np.bincount(vowel.folds)) == 1


def test_a_failed_download_skips_only_its_table(monkeypatch, tmp_path):
    def offline(**_):
        raise OSError("no network")

    monkeypatch.setattr(data, "fetch_openml", offline)
    loaded = runner.datasets(["glass", "wine"], options(tmp_path))
    assert [dataset.name for dataset in loaded] == ["wine"]


def test_a_run_resumes_and_retries_only_what_failed(tmp_path):
    calls = []

    def measure(number):
        calls.append(number)
        if calls == [0, 1]:
            raise ValueError("the first time only")
        return {"square": number**2}

    tasks = [runner.Task({"number": number}, partial(measure, number)) for number in range(3)]
    assert runner.run("trial", tasks, options(tmp_path)).error.count() == 1
    results = runner.run("trial", tasks, options(tmp_path))
    assert calls == [0, 1, 2, 1] and sorted(results.square) == [0, 1, 4]
    assert results.error.isna().all() and results.commit.notna().all()
    assert len(runner.run("trial", tasks[:1], options(tmp_path, "--again"))) == 3 and calls[-1] == 0


def test_a_scheduler_gives_the_same_results(tmp_path):
    distributed = pytest.importorskip("distributed")
    words = ["--only", "iris", "--methods", "kde", "--folds", "3", "--out"]
    here = density.main([*words, str(tmp_path / "here")])
    with distributed.LocalCluster(n_workers=1, processes=False, dashboard_address=None) as cluster:
        there = density.main([*words, str(tmp_path), "--scheduler", cluster.scheduler_address])
    assert list(there.sort_values("fold").log_density) == pytest.approx(list(here.log_density))


def test_a_fit_never_sees_its_test_fold(monkeypatch):
    dataset, seen = data.load("pinwheel", None), []
    spy = SimpleNamespace(
        fit=lambda rows: seen.append(rows) or spy, score_samples=lambda rows: rows[:, 0]
    )
    monkeypatch.setattr(methods, "build", lambda *_: spy)
    row = density.measure(dataset, "default", 3, False)
    assert np.array_equal(seen, [dataset.table[dataset.folds != 3]])
    assert row["log_density"] == dataset.table[dataset.folds == 3, 0].mean()


@pytest.mark.parametrize("method", density.PEERS)
def test_a_peers_density_integrates_to_one(method):
    model = methods.build(method, 2, 0, False).fit(datasets.pinwheel(60, noise=0.1)[0])
    assert integral(model.score_samples, 4, 200) == pytest.approx(1, abs=0.02)


def test_the_known_density_is_that_of_its_rows():
    rng = np.random.default_rng(0)
    mixture = BentMixture.random(Case(2, 2, 1), rng)
    assert integral(mixture.log_density, 7) == pytest.approx(1, abs=1e-3)
    # The clusters are far apart, so their entropy is one Gaussian's plus that of the choice.
    log_densities = mixture.log_density(mixture.sample(4000, rng)[0])
    entropy = np.log(2 * np.pi * np.e * 0.08) + np.log(2)
    assert -log_densities.mean() == pytest.approx(entropy, abs=4 / np.sqrt(4000))


def test_a_generator_beside_the_folder_is_used(tmp_path):
    script = "def draw(*sizes, seed): return sizes, seed, 'truth'"
    (tmp_path / "known_density.py").write_text(script)
    drawn, truth = known_density.dataset("6x3x2", 50, 7, tmp_path / "data")
    assert (drawn.title, drawn.table, drawn.labels, truth) == ("6x3x2", (50, 6, 3, 2), 7, "truth")


def test_ranks_are_uniform_under_ties_but_not_for_narrow_draws():
    rng = np.random.default_rng(0)
    coins, normals = rng.integers(2, size=(40, 500)), rng.standard_normal((40, 500))
    assert ranks.uniformity(ranks.rank(coins[0], coins[1:], rng)) > 1e-3
    assert ranks.uniformity(ranks.rank(normals[0], normals[1:] / 2, rng)) < 1e-8


def test_reliability_compares_confidence_with_the_share_that_is_right():
    probabilities = np.array([[0.85, 0.15], [0.15, 0.85], [1.0, 0.0]])
    row = reliability.tally(probabilities, np.array([1, 0]), np.array([1, 1, 1]))
    table = reliability.summarise(pd.DataFrame([row]))
    assert table.T.to_dict("list") == {"from 0.8": ["2", "0.85", "0.5"], "from 0.99": ["1"] * 3}


def test_generated_faces_run_upright_from_end_to_end_of_each_cluster():
    table = np.outer([0, 1, 4, 5], [1.0, 2, 3, 4])
    model = SimpleNamespace(
        map_=table[:, :2],
        embedding_=table,
        labels_=np.array([0, 0, 1, 1]),
        n_clusters_=2,
        inverse_transform=lambda points: points,
    )
    faces.draw(figure := Figure(), model, table)
    sheet = np.asarray(figure.axes[1].images[0].get_array())
    assert len(figure.axes[0].artists) == 4 and sheet.shape == (4, 2 * faces.STEPS)
    ends = sorted([sheet[2:, :2], sheet[2:, -2:]], key=np.sum)
    assert np.allclose(ends, np.multiply.outer([4, 5], [[1, 3], [2, 4]]))
