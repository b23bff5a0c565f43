import numpy as np
import pytest

from wmm.io.columns import choose_measurements, match_measurements
from wmm.io.tables import read_table


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "table.csv").write_text(text, encoding="utf-8")
        return read_table(tmp_path / "table.csv")

    return read


def beside_x(name, cells):
    rows = [f"{row + 0.5},{cell}\n" for row, cell in enumerate(cells.split())]
    return f"x,{name}\n" + "".join(rows)


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("site", "north south 7 east", "text such as 'north'"),
        ("when", "31.01.2024 01.02.2024 02.02.2024", "dates"),
        ("Date", "45301 45302 45309", "dates"),
        ("SampleID", "17 4 A9", "identifiers"),
        ("code", "007 120 033", "identifiers"),
        ("n", "1 2 3 4", "row counter"),
        ("n", "3 9 1 0 7 2 8 4 6 5", "row counter"),
        ("Label", "0 1 1", "class labels"),
        ("true_class", "2.0 1.0 1.0", "class labels"),
        ("blank", "NA ? n/a", "empty"),
    ],
)
def test_set_aside_unless_asked_for(read, name, cells, reason):
    chosen = choose_measurements(read(beside_x(name, cells)))
    assert list(chosen.values) == ["x"]
    assert chosen.set_aside == {name: reason}


@pytest.mark.parametrize(
    ("name", "cells"),
    [("index", "1.5 1.3 1.4"), ("acid", "3 9 4"), ("rating", "2 1 3"), ("constant", "1 1 1")],
)
def test_measurements_that_resemble_codes_are_kept(read, name, cells):
    assert list(choose_measurements(read(beside_x(name, cells))).values) == ["x", name]


def test_empty_cells_are_nan_and_drop_no_row(read):
    values = choose_measurements(read(beside_x("y", '1 "" NA NaN n/a ? 2'))).values
    assert (values.dtypes == np.float64).all()
    np.testing.assert_array_equal(values["y"], [1, *[np.nan] * 5, 2])


@pytest.mark.parametrize(
    "cells",
    [
        "1.5 oops 2.5",
        "1.5 <0.5 <0.2 <0.1",
        "1.5 bdl bdl bdl bdl",
        "1.5 inf 2.5",
        "1.5 1e999 2.5",
        "1.5 (2.5) (3.5)",
        'NA "1,5" "2,5"',
    ],
)
def test_a_stray_cell_is_reported_with_its_place(read, cells):
    with pytest.raises(ValueError, match=r"line 5, column 'y'.*--ignore"):
        choose_measurements(read("Title\n\n" + beside_x("y", cells)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\ncm,kg\n1,2\n3,4\n5,7\n", "line 2, column 'x': 'cm'"),
        ("x,y\noops,2\n1,2\n3,4\n5,7\n", "line 2, column 'x': 'oops'"),
        ("x\n1.5\noops\n2.5\n3.5\n4.5\n", "line 3, column 'x': 'oops'"),
        ("site,x\na,1.5\nb,2\nTotal,3.5\n", "line 4 holds the totals"),
        ("site,colour\na,red\nb,blue\n", "no numeric column.*'colour': text"),
    ],
)
def test_rows_that_are_not_data_are_never_fitted_or_skipped(read, text, message):
    with pytest.raises(ValueError, match=message):
        choose_measurements(read(text))


def test_options(read):
    table = read("id,Length,w,W,kind\n1,1.5,2,3,5\n2,2.5,4,5,9\n")
    chosen = choose_measurements(table, columns=["length", "ID"])
    assert list(chosen.values) == ["Length", "id"]
    chosen = choose_measurements(table, ignore=["W"], reserved=["KIND"])
    assert list(chosen.values) == ["Length", "w"]
    assert list(chosen.set_aside) == ["id", "W", "kind"]
    with pytest.raises(ValueError, match=r"no column 'height'.*'Length'"):
        choose_measurements(table, ignore=["height"])
    with pytest.raises(ValueError, match="both chosen and reserved"):
        choose_measurements(table, columns=["kind"], reserved=["kind"])
    with pytest.raises(ValueError, match="could be 'Ab', 'AB'"):
        choose_measurements(read("Ab,AB\n1,2\n"), columns=["ab"])


@pytest.mark.parametrize("text", ["note,Y,x\na,2,1\nb,,3\n", "1,2\n3,\n"])
def test_match_by_name_or_by_position(read, text):
    values = match_measurements(read(text), ["x", "y"]).values
    assert list(values) == ["x", "y"]
    np.testing.assert_array_equal(values, [[1, 2], [3, np.nan]])


def test_match_a_model_fitted_without_a_header(read):
    table = read("a,1.5,2\nb,3.5,7\n")
    fitted = choose_measurements(table).values
    assert match_measurements(table, list(fitted)).values.equals(fitted)


@pytest.mark.parametrize(
    ("text", "message"), [("x,z\n1,2\n", "no column 'y'"), ("1,2,3\n", "no header and 3 columns")]
)
def test_match_refuses_other_columns(read, text, message):
    with pytest.raises(ValueError, match=message):
        match_measurements(read(text), ["x", "y"])
