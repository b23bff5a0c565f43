from types import SimpleNamespace

import pytest

from wmm import memory
from wmm.estimators import checks

GIB = 2**30
VERSION_1 = "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"
VERSION_2 = "memory.max", "memory.current", "inactive_file"


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    """Sets up control groups that each use 3 GiB, a third of it for cached files."""
    monkeypatch.setattr(memory, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "CGROUP_ROOT", tmp_path)
    free = SimpleNamespace(available=64 * GIB)
    monkeypatch.setattr(memory.psutil, "virtual_memory", lambda: free)

    def set_up(own, names, limits):
        (tmp_path / "own").write_text(own)
        for group, limit in limits.items():
            (folder := tmp_path / group).mkdir(parents=True, exist_ok=True)
            (folder / names[0]).write_text(f"{limit}\n")
            (folder / names[1]).write_text(f"{3 * GIB}\n")
            (folder / "memory.stat").write_text(f"other 5\n{names[2]} {GIB}\n")

    return set_up


@pytest.mark.parametrize(
    ("own", "names", "limits", "left"),
    [
        ("0::/\n", VERSION_2, {".": 4 * GIB}, 2),
        ("0::/\n", VERSION_2, {".": "max"}, 64),
        ("0::/job/step\n", VERSION_2, {"job": 5 * GIB, "job/step": "max", "other": 0}, 3),
        ("4:memory:/docker/f00\n1:cpu:/\n0::/\n", VERSION_1, {"memory": 8 * GIB}, 6),
        ("4:memory:/\n", VERSION_1, {"memory": 2**63 - 4096}, 64),
    ],
)
def test_the_tightest_limit_decides(cgroups, own, names, limits, left):
    cgroups(own, names, limits)
    assert memory.available_bytes() == left * GIB


def test_a_table_is_refused_in_a_container_though_the_machine_has_room(cgroups):
    checks.check_size(10**6, 100)
    cgroups("0::/\n", VERSION_2, {".": 4 * GIB})
    with pytest.raises(ValueError, match=r"2\.0 GiB is free"):
        checks.check_size(10**6, 100)
