import io

import numpy as np
import pandas as pd
import pytest

from wmm.io.columns import choose_measurements, match_measurements
from wmm.io.outputs import write_csv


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
        ("site,x\na,1.5\nb,2\nTotal,2023.5\n", "line 4 holds the totals"),
        ("site,colour\na,red\nb,blue\n", "no numeric column.*'colour': text"),
    ],
)
def test_rows_that_are_not_data_are_never_fitted_or_skipped(read, text, message):
    with pytest.raises(ValueError, match=message):
        choose_measurements(read(text))


@pytest.mark.parametrize("cells", ["0,98 1.011 1,2", "0.98 -1,011 1.2", "7,5% 1.011% 2.250%"])
def test_a_slip_of_the_decimal_mark_is_not_read_as_thousands(read, cells):
    first = cells[1]
    rows = [f"{row}{first}5\t{cell}\n" for row, cell in enumerate(cells.split())]
    with pytest.raises(ValueError, match=r"line 3, column 'y': .* could be -?1011 or -?1\.011"):
        choose_measurements(read("x\ty\n" + "".join(rows)))


@pytest.mark.parametrize(
    ("mark", "cells"),
    [
        (",", "870,5 1.011 999"),
        (",", "5 1.011 12"),
        (",", "0,5 1.011 2.000,5"),
        (".", "$2.5 $1,011 $7"),
    ],
)
def test_thousands_that_suit_their_column_are_read(read, mark, cells):
    rows = [f"{row}{mark}5\t{cell}\n" for row, cell in enumerate(cells.split())]
    assert choose_measurements(read("x\ty\n" + "".join(rows))).values.y.iloc[1] == 1011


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


RNG = np.random.default_rng(0)
CODES = RNG.choice(np.arange(10_000, 100_000), 40, replace=False)
COUNTS = RNG.integers(5, 90, 40)
DAYS = 45_000 + RNG.integers(0, 900, 40)


def reason_for(read, name, numbers):
    table = read(beside_x(name, " ".join(map(str, numbers))))
    return choose_measurements(table).set_aside.get(name)


@pytest.mark.parametrize(
    ("names", "numbers", "reason"),
    [
        ("ClientNumber,account,userid,PID,postal_code,ZIP5,SKU,phone,ref", CODES, "identifiers"),
        ("customer_no,participant,site_id", COUNTS, "identifiers"),
        ("No,index", np.cumsum(COUNTS), "identifiers"),
        ("Konto", CODES * 1009 % 89_999_999 + 10**8, "identifiers"),
        ("n,index", [*range(25), *range(15)], "row counter"),
        ("year,model_year,Baujahr", 1930 + COUNTS, "years"),
        ("Datum,visit", DAYS, "dates"),
        ("time,logged_at", DAYS + 0.25, "dates"),
        ("date,order_date", 240_101 + COUNTS % 28, "dates"),
        ("mass (g)", 1930 + COUNTS, None),
        ("dob", DAYS - 20_000, "dates"),
        ("dob,visit", 19_000_315 + 10_000 * COUNTS, "dates"),
        ("created_at,t", 1_700_000_000 + 3600 * np.cumsum(COUNTS), "dates"),
        ("target,label", COUNTS % 3, "class labels"),
        ("NO,target,students_per_class,minutes_on_phone,ID (mm),due_date", COUNTS, None),
        ("income,amount_paid,lipid,account_balance,sales_year_to_date", CODES // 2, None),
        ("students_per_class,years,time", 20 + COUNTS % 5, None),
        ("shifted", 10**9 + CODES, None),
        ("scaled", 10**6 * CODES, None),
        ("month", [*range(1, 13)] * 3, None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_codes_and_dates_are_judged_by_name_and_values(read, names, numbers, reason):
    reasons = {name: reason_for(read, name, numbers) for name in names.split(",")}
    assert reasons == dict.fromkeys(reasons, reason)


def test_an_unnamed_index_is_set_aside_though_it_repeats(read):
    table = read(",x\n4,0.5\n7,1.5\n4,2.5\n")
    assert choose_measurements(table).set_aside == {"column_1": "row counter"}


@pytest.mark.parametrize(
    ("names", "fitted"),
    [
        ("x,cluster,probability,log_density,map_1,map_2,p_value", ["x"]),
        ("x,map_1_input,map_2_input,p_value_input,map_1,map_2", ["x"]),
        ("x,probability_input,probability,map_1,map_2", ["x", "probability_input"]),
        ("x,probability,p_value,x_lower,x_upper", None),
    ],
)
def test_our_own_results_are_not_measurements(read, names, fitted):
    rows = RNG.random((5, names.count(",") + 1))
    table = read(pd.DataFrame(rows, columns=names.split(",")).to_csv(index=False))
    assert list(choose_measurements(table).values) == (fitted or names.split(","))


def test_intervals_of_filled_cells_are_not_measurements(read):
    table = read("x,x_lower,x_upper\n1.5,,\n2.5,2.1,2.9\n0.5,,\n")
    assert list(choose_measurements(table).values) == ["x"]


@pytest.mark.parametrize(
    "cells",
    [
        "1200.5%|-2%|NA|0",
        "$1,200.50|-$2.00||$0.00",
        "US$1200.5|US$-2||US$0",
        "1.200,5 €|-2 €||0 €",
        "1200,5 %|-2,0 %||0,0 %",
        "EUR 1200.5|EUR -2||EUR 0",
        "1200.5 kg|-2 kg||0 kg",
        "1200.5°C|-2°C||0°C",
    ],
)
def test_a_column_with_one_unit_is_numbers(read, cells):
    rows = [f"{name}\t{cell}\n" for name, cell in zip("abcd", cells.split("|"), strict=True)]
    table = read("site\ty\n" + "".join(rows))
    np.testing.assert_array_equal(choose_measurements(table).values.y, [1200.5, -2, np.nan, 0])
    assert table.cells.y.tolist() == cells.split("|")


@pytest.mark.parametrize("cells", ["5% 0.06 7%", "$5 €6 $7", "5 6% 7", "5 6k 7", "NA $5 €6 £7"])
def test_mixed_units_are_reported(read, cells):
    with pytest.raises(ValueError, match="line 3, column 'y'"):
        choose_measurements(read(beside_x("y", cells)))


def test_endings_are_not_units(read):
    assert reason_for(read, "deck", ["3rd", "1st", "3rd", "2nd", "3rd"]).startswith("text")


def test_a_filled_cell_needs_no_unit_in_new_rows(read):
    assert match_measurements(read(beside_x("y", "5% 6.5 7%")), ["y"]).values.y.sum() == 18.5


def test_named_codes_are_empty_and_stay_in_the_cells(read):
    table = read("x;y\n1,5;-99,0\nBDL;2\n2,5;-9,9\n", missing=["-99", "bdl", "-9.9"])
    expected = [[1.5, np.nan], [np.nan, 2], [2.5, np.nan]]
    np.testing.assert_array_equal(choose_measurements(table).values, expected)
    np.testing.assert_array_equal(match_measurements(table, ["x", "y"]).values, expected)
    assert table.cells.x.tolist() == ["1,5", "BDL", "2,5"]


def test_our_own_escapes_are_undone(read):
    frame = pd.DataFrame({"=x": [1.5, 2.5], "-log p": [3.5, 1.0], "@kind": ["+ve", "'tis"]})
    write_csv(frame.assign(change=["-5%", "+2%"]), text := io.StringIO())
    frame["change"] = [-5, 2]
    found = match_measurements(read(text.getvalue()), list(frame), ["@kind"]).values
    assert found.to_dict("list") == frame.to_dict("list")


SITES = pd.DataFrame(RNG.normal([12, 1500], [3, 300], (30, 2)).round(2), columns=["x", "y"])


def with_statistics(statistics, labelled):
    closing = SITES.agg(statistics).round(2)
    closing.index = closing.index.str.title() if labelled else [""] * len(closing)
    return pd.concat([SITES.rename("s{}".format), closing]).to_csv(index_label="site")


@pytest.mark.parametrize(
    ("statistics", "labelled", "message"),
    [
        (["sum"], False, "line 32 holds"),
        (["mean"], False, "line 32 holds"),
        (["mean", "std"], False, "lines 32, 33 hold"),
        (["mean", "std"], True, "lines 32, 33 hold"),
        (["count", "min", "median", "max"], True, "lines 32, 33, 34, 35 hold"),
    ],
)
def test_closing_statistics_are_refused_with_their_lines(read, statistics, labelled, message):
    with pytest.raises(ValueError, match=message):
        choose_measurements(read(with_statistics(statistics, labelled)))


def test_opening_totals_are_refused(read):
    header, *rows, totals = with_statistics(["sum"], True).splitlines()
    with pytest.raises(ValueError, match="line 2 holds"):
        choose_measurements(read("\n".join([header, totals, *rows])))


@pytest.mark.parametrize(
    "text",
    [
        with_statistics(["median"], True).replace("Median", "Max"),
        with_statistics(["median"], True).replace("Median", "SD"),
        "x,y\n-1,-1\n-1,1\n1,-1\n1,1\n0,0\n",
        "x,y\n0,0\n1,0\n0,0\n0,1\n1,1\n",
    ],
    ids=["a name", "a state", "a centre point", "sparse counts"],
)
def test_rows_that_resemble_statistics_are_fitted(read, text):
    assert len(choose_measurements(read(text)).values) == text.count("\n") - 1
