import io
import zipfile

import openpyxl
import pandas as pd
import pytest

from wmm.io.columns import choose_measurements
from wmm.io.tables import read_table

DATA = [["x", "y"], *([at + 0.5, at * at / 4] for at in range(30))]
STATISTICS = [[None, "x", "y"], *pd.DataFrame(DATA[1:]).describe().itertuples()]


@pytest.fixture
def save(tmp_path):
    def save(sheets, active=0, hidden=(), edit=(b"", b"")):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            sheet.sheet_state = "hidden" if name in hidden else "visible"
            for row in rows:
                sheet.append(list(row))
        book.active = active
        book.save(saved := io.BytesIO())
        path = tmp_path / "book.xlsx"
        with zipfile.ZipFile(saved) as old, zipfile.ZipFile(path, "w") as new:
            for part in old.namelist():
                content = old.read(part).replace(b" />", b"/>").replace(b"<v></v>", b"<v/>")
                new.writestr(part, content.replace(*edit))
        return path

    return save


@pytest.mark.parametrize(
    ("sheets", "options"),
    [
        ({"First": DATA, "Data": DATA}, {"active": 1}),
        ({"Data": DATA, "Longer": DATA + DATA[1:] * 3}, {}),
        ({"Old": DATA, "Data": DATA}, {"active": 1, "hidden": ["Old"]}),
        ({"Old": DATA, "Notes": [["Read me"]], "Data": DATA}, {"active": 1, "hidden": ["Old"]}),
        ({"Summary": STATISTICS, "Data": DATA}, {}),
        ({"Blank": [], "Data": DATA}, {}),
    ],
)
def test_the_active_sheet_is_read_unless_it_holds_no_data(save, sheets, options):
    assert "sheet 'Data'" in read_table(save(sheets, **options)).understood


def test_a_short_active_sheet_is_a_question_that_the_option_settles(save):
    path = save({"Groups": DATA[:4], "Data": DATA, "Old": DATA[:9]}, hidden=["Old"])
    with pytest.raises(ValueError, match="sheets 'Groups', 'Data'; choose one with --sheet"):
        read_table(path)
    assert [len(read_table(path, sheet=name).cells) for name in ("groups", "Old")] == [3, 8]
    with pytest.raises(ValueError, match="no sheet 'New'; it has 'Groups'"):
        read_table(path, sheet="New")


FORMULAS = {"Data": [*DATA[:3], [2.5, "=A4*2"], [3.5, "=A5*2"]]}


@pytest.mark.parametrize("stored", [b"<v/>", b"", b"<v>0</v>"])
def test_formulas_that_were_never_calculated_are_named(save, stored):
    with pytest.raises(ValueError, match=r"2 formulas with no stored value \(B4, B5\)"):
        read_table(save(FORMULAS, edit=(b"<v/>", stored)))


@pytest.mark.parametrize(
    ("edit", "cell"), [((b"<v/>", b"<v>7</v>"), "7"), ((b"><f>", b' t="str"><f>'), "")]
)
def test_calculated_formulas_are_their_values(save, edit, cell):
    assert read_table(save(FORMULAS, edit=edit)).cells.y.tolist()[2:] == [cell, cell]


def test_a_stored_number_is_never_parsed_again(save):
    rows = [["x", "y"], ["0,13", 1.011], ["1.200,5", 2.125], [1.001, 1e-7], ["#DIV/0!", 3]]
    values = choose_measurements(read_table(save({"Data": rows}))).values.fillna(-1)
    assert values.to_numpy().tolist() == [[0.13, 1.011], [1200.5, 2.125], [1.001, 1e-7], [-1, 3]]


def test_styles_do_not_matter(save):
    path = save({"Data": DATA}, edit=(b"<fill><patternFill/></fill>", b"<fill/>"))
    assert b"<fill/>" in zipfile.ZipFile(path).read("xl/styles.xml")
    assert choose_measurements(read_table(path)).values.to_numpy().tolist() == DATA[1:]


def test_rows_keep_their_numbers_below_a_margin(save):
    table = read_table(save({"Data": [[], [], *([None, None, *row] for row in DATA)]}))
    assert (list(table.cells), table.cells.index[0]) == (["x", "y"], 4)
