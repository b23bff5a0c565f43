"""The speed benchmark's quick form runs and forms its ratios. No time is asserted."""

import pandas as pd
import pytest

from experiments.speed import parts


@pytest.mark.slow
def test_the_quick_form_measures_in_fresh_processes(tmp_path):
    results = parts.main(["--quick", "--out", str(tmp_path), "--only", "mixing", "kernel", "peer"])
    assert results.error.isna().all()
    assert (results.peak_mib > 50).all()
    assert (results.set_index("part").loc["mixing", ["rate", "stock_rate"]] > 0).all()
    assert "times LAPACK" in (tmp_path / "speed-quick.md").read_text()


def test_ratios_are_geometric_means_against_the_baseline():
    rows = [("cold", "a", 2.0), ("cold", "b", 1.0), ("stock", "a", 4.0), ("stock", "b", 50.0)]
    results = pd.DataFrame(rows, columns=["part", "case", "time"]).assign(error=None)
    assert parts.with_ratios(results)["cold"]["times sooner"].tolist() == pytest.approx([2, 50, 10])
