import csv
import io
import os
import stat
import sys

import pandas as pd
import pytest

from wmm.io import atomic
from wmm.io.atomic import atomic_directory, atomic_file
from wmm.io.cells import TEXT
from wmm.io.columns import choose_measurements
from wmm.io.outputs import append_results, write_csv
from wmm.io.tables import read_table

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX files")


def written(frame, **options):
    handle = io.StringIO()
    write_csv(frame, handle, **options)
    return handle.getvalue()


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_text() for file in files}


def test_formulas_stay_text_and_numbers_stay_numbers():
    formulas = ["=1+1", "+a", "-2+3", "@SUM(A1)", "\t=1"]
    harmless = ["-1.5", "+2e-3", "007", "a=b", "-", "</script>"]
    frame = pd.DataFrame({"=name": formulas + harmless, "x": -1.5})
    header, *rows = csv.reader(io.StringIO(written(frame)))
    assert header == ["'=name", "x"]
    assert [row[0] for row in rows] == ["'" + cell for cell in formulas] + harmless
    assert {row[1] for row in rows} == {"-1.5"}
    assert written(pd.DataFrame({"a": ["b\r=1"]}), header=False) == '"b\n=1"\n'


@pytest.mark.parametrize("decimal", ".,")
def test_a_table_is_written_alike_in_blocks_and_from_either_kind_of_text(decimal, monkeypatch):
    cells = ["-1.5", "-1,5", "-1.5.2", "-2+3", "-7\r=1", "-7\n", "=1", "", "12", "-", "a\rb"]
    frame = pd.DataFrame({"a": cells, "b": cells[::-1]}, dtype=object).assign(x=0.5)
    expected = written(frame, decimal=decimal)
    monkeypatch.setattr("wmm.io.outputs._BLOCK_CELLS", 8)
    assert written(frame.astype({"a": TEXT, "b": TEXT}), decimal=decimal) == expected
    assert written(frame[:0]) == "a,b,x\n"


def test_decimal_comma_input_and_results_read_back_together(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("id;x\n007;-0,50\n008;1.234,5\n")
    table = read_table(path)
    frame = append_results(table, pd.DataFrame({"probability": [0.25, 1.0]}))
    text = written(frame, decimal=table.decimal)
    assert text == "id;x;probability\n007;-0,50;0,25\n008;1.234,5;1,0\n"
    path.write_text(text)
    values = choose_measurements(read_table(path)).values
    assert values.to_numpy().tolist() == [[-0.5, 0.25], [1234.5, 1.0]]


def test_no_input_column_is_lost(tmp_path):
    (tmp_path / "table.csv").write_text("cluster,cluster_input,x\na,b,1\n")
    frame = append_results(read_table(tmp_path / "table.csv"), pd.DataFrame({"cluster": [0]}))
    assert written(frame) == "cluster_input_input,cluster_input,x,cluster\na,b,1,0\n"


@pytest.fixture
def out(tmp_path):
    folder = tmp_path / "out"
    (folder / "mine").mkdir(parents=True)
    for name in ("a.csv", "b.csv", "old.png", "notes.txt", "mine/plan.txt"):
        (folder / name).write_text("old")
    return folder


def test_existing_results_are_refused_before_any_work(out):
    for manager in (atomic_file(out / "a.csv"), atomic_directory(out)):
        with pytest.raises(FileExistsError, match="--overwrite"), manager:
            pytest.fail("work started")


def test_an_interruption_changes_nothing(out):
    before = contents(out.parent)
    with pytest.raises(KeyboardInterrupt), atomic_file(out / "a.csv", True) as draft:
        draft.write_text("new")
        raise KeyboardInterrupt
    with pytest.raises(KeyboardInterrupt), atomic_directory(out, True) as draft:
        (draft / "a.csv").write_text("new")
        raise KeyboardInterrupt
    assert contents(out.parent) == before


@pytest.mark.parametrize("situation", ["ordinary", "working directory", "no swap"])
def test_overwriting_keeps_the_users_files(out, monkeypatch, situation):
    if situation == "working directory":
        monkeypatch.chdir(out)
    if situation == "no swap":
        monkeypatch.setattr(atomic, "_exchange", lambda *folders: False)
    expected = contents(out) | {"a.csv": "new", "c.csv": "new"}
    del expected["old.png"]
    with atomic_directory(out, True, stale=lambda: ["old.png", "a.csv"]) as draft:
        (draft / "a.csv").write_text("new")
        (draft / "c.csv").write_text("new")
    assert contents(out) == expected
    assert os.listdir(out.parent) == ["out"]
    assert os.path.exists(os.getcwd())


@pytest.mark.skipif(sys.platform != "linux", reason="needs a swap of folders")
def test_at_every_moment_the_folder_is_all_old_or_all_new(out):
    old = contents(out)
    new = old | {"a.csv": "new", "b.csv": "new"}
    seen = []

    def look(frame, event, argument):
        # What is on disk between two lines is what a kill there would leave.
        if frame.f_code.co_filename == atomic.__file__:
            seen.append(contents(out))
            return look

    previous = sys.gettrace()
    sys.settrace(look)
    try:
        with atomic_directory(out, True) as draft:
            (draft / "a.csv").write_text("new")
            (draft / "b.csv").write_text("new")
    finally:
        sys.settrace(previous)
    assert seen[0] == old and seen[-1] == new
    assert all(state in (old, new) for state in seen)


@posix_only
def test_permissions_follow_the_umask(tmp_path):
    previous = os.umask(0o027)
    try:
        with atomic_directory(tmp_path / "new" / "out") as draft:
            (draft / "a.csv").write_text("new")
        with atomic_file(tmp_path / "b.csv") as draft:
            draft.write_text("new")
    finally:
        os.umask(previous)
    names = ["new/out", "new/out/a.csv", "b.csv"]
    modes = [stat.S_IMODE((tmp_path / name).stat().st_mode) & 0o777 for name in names]
    assert modes == [0o750, 0o640, 0o640]


@posix_only
def test_links_and_pipes_are_written_through(out):
    (out / "link.csv").symlink_to("a.csv")
    with atomic_file(out / "link.csv", True) as draft:
        draft.write_text("new")
    assert (out / "link.csv").is_symlink() and (out / "a.csv").read_text() == "new"
    os.mkfifo(out / "pipe")
    with atomic_file(out / "pipe") as draft:
        assert draft == out / "pipe"
