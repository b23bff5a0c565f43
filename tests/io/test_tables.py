import bz2
import datetime
import gzip
import io
import lzma
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from wmm import memory
from wmm.io.columns import choose_measurements
from wmm.io.tables import read_chunks, read_table

VALUES = [[0.63, -0.66], [1.5, 3.2], [-2.25, 1234.5], [4.0, 0.1]]
BODY = "0.63,-0.66\n1.5,3.2\n-2.25,1234.5\n4,0.1\n"
CLEAN = "x,y\n" + BODY
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def save(tmp_path):
    def save(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def zipped(text):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("table.csv", text)
    return packed.getvalue()


SPELLINGS = {
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "bzip2": bz2.compress(GERMAN.encode()),
    "xz": lzma.compress(CLEAN.encode("utf-16")),
    "zip": zipped(CLEAN),
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "quoted decimal commas": '"' + GERMAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "tabs and decimal commas": GERMAN.replace(";", "\t"),
    "spaces and decimal commas": GERMAN.replace(";", " "),
    "aligned": "  " + CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "numpy header": "# " + CLEAN.replace(",", " "),
    "space after comma": CLEAN.replace(",", ", "),
    "bars": CLEAN.replace(",", "|"),
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "title": "Survey of 2024, part 2\n\n" + CLEAN,
    "padded title": "Survey,\n,\n" + CLEAN,
    "metadata": "Author,Ann\nRows,4\n\n" + CLEAN,
    "separator line": "sep=;\n" + GERMAN,
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n  \n") + ",\n,\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators on data": "x,y\n" + BODY.replace("\n", ",\n"),
    "trailing separator on header": "x,y,\n" + BODY,
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "thousands points": GERMAN.replace("1234", "1.234"),
    "thousands spaces": GERMAN.replace("1234", "1\u00a0234"),
    "minus sign": CLEAN.replace("-", "\u2212"),
}


@pytest.mark.parametrize("content", SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_reads_as_the_clean_file_whole_and_in_chunks(save, content):
    path = save(content)
    table = read_table(path)
    assert list(table.cells) == ["x", "y"]
    assert choose_measurements(table).values.to_numpy().tolist() == VALUES
    for rows in (1, 3):
        chunks = list(read_chunks(path, rows))
        assert all(1 <= len(chunk.cells) <= rows for chunk in chunks)
        assert {chunk.understood for chunk in chunks} == {table.understood}
        pd.testing.assert_frame_equal(pd.concat([chunk.cells for chunk in chunks]), table.cells)


@pytest.mark.parametrize(
    "content",
    [BODY, "Survey\n" + BODY, GERMAN[4:], GERMAN[4:].replace(";", " "), BODY.encode("utf-8-sig")],
)
def test_without_a_header_no_row_is_lost(save, content):
    table = read_table(save(content))
    assert not table.has_header
    assert choose_measurements(table).values.to_numpy().tolist() == VALUES


@pytest.mark.parametrize(
    ("content", "names", "first_row"),
    [
        ("x\n0,63\n2\n-1,5\n", ["x"], ["0,63"]),
        ("sepal length\n1.5\n2.5\n", ["sepal length"], ["1.5"]),
        ("x,y\n1,2\n", ["x", "y"], ["1", "2"]),
        ("1,2\n", ["column_1", "column_2"], ["1", "2"]),
        ("a,1.5\nb,2.5\n", ["column_1", "column_2"], ["a", "1.5"]),
        ("1,2,3\n4,9,5\n7,1,1\n", ["column_1", "column_2", "column_3"], ["1", "2", "3"]),
        ("0,1\n0.5,1.5\n2.5,3.5\n", ["0", "1"], ["0.5", "1.5"]),
        ("at,2019,2020,2021\na,5,3,9\nb,1,1,7\n", ["at", "2019", "2020", "2021"], [*"a539"]),
        (",x,x,x_2\n0,1,2,3\n", ["column_1", "x", "x_3", "x_2"], [*"0123"]),
        ('"x" "y"\n"a" 1 2\n"b" 3 4\n', ["column_1", "x", "y"], [*"a12"]),
        ("at,x\n31 Jan 2024 10:00,1.5\n", ["at", "x"], ["31 Jan 2024 10:00", "1.5"]),
        ("tags,x\n1;2;3;4,1.5\n5;6;7;8,2\n", ["tags", "x"], ["1;2;3;4", "1.5"]),
        ("id,x,note\n007,1.50,NA\n008,2,\n", ["id", "x", "note"], ["007", "1.50", "NA"]),
        ('id,"x\r\n(mm)"\na,1.5\nb,2.5\n', ["id", "x (mm)"], ["a", "1.5"]),
        ('"x","y"\n"7",1,2\n"3",3,4\n', ["column_1", "x", "y"], [*"712"]),
        ("x,y\n1,5,2\n2,3,4\n3,8,1\n", ["column_1", "x", "y"], [*"152"]),
        (
            "Lot 6 b,1.5\n" + "Old mill,2.5\n" * 4,
            ["column_1", "column_2"],
            ["Lot 6 b", "1.5"],
        ),
        ("PAR1,PAR2\n1,2\n", ["PAR1", "PAR2"], ["1", "2"]),
        ("x,y,z\n1,,\n2,3,4\n5,6,7\n", ["x", "y", "z"], ["1", "", ""]),
    ],
)
def test_names_and_original_text(save, content, names, first_row):
    cells = read_table(save(content)).cells
    assert list(cells) == names
    assert cells.iloc[0].tolist() == first_row


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
@pytest.mark.parametrize("name", ["Größe", "Temp °C", "año", "µm"])
def test_one_accent_among_many_numbers(save, encoding, name):
    assert list(read_table(save((f"{name},y\n" + BODY * 80).encode(encoding))).cells) == [name, "y"]


def test_says_what_it_understood(save):
    assert read_table(save("Survey\n\n" + GERMAN)).understood == (
        "Read as UTF-8 text separated by semicolons, decimal commas, header on line 3, "
        "line 1 skipped as a title."
    )


def test_rows_are_indexed_by_line_of_the_file(save):
    table = read_table(save('Title\n\nnote,x\n"two\nlines",1\n\nb,2\n'))
    assert table.cells.index.tolist() == [4, 7]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        ("x,y\n", "no rows"),
        (",,\n,,\n", "no rows"),
        ("x\ty\n1,234\t5\n2,500\t6\n", "line 2: '1,234' could be 1234 or 1.234"),
        ("x;y\n1.234;5\n999;6\n", "line 2: '1.234' could be"),
        ("x\n1,200\n999\n", "line 2: '1,200' could be"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "line 1 has 2 names but the rows below have 4"),
        (CLEAN + "7\n", "line 6 has 1 cell but"),
        (CLEAN + "7,8,9\n", "line 6 has 3 cells"),
        ("x,y\n7,8,9\n" + BODY, "line 2 has 3 cells"),
        (CLEAN + BODY * 300 + "1," * 20 + "1\n", "line 1206 has 21 cells"),
        (CLEAN + '"7,8\n9,10\n', "line 6 has a stray or unclosed quotation mark"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(500), "save it as CSV or .xlsx"),
        ("site,x,y\na,1,5,2\nb,3,5,4\n", "line 1 has 3 names but the rows below have 4"),
        (SPELLINGS["gzip"][:-9], "cut off, damaged or locked"),
        (b"PK\x03\x04 cut off", "not a whole .xlsx"),
        (b"PAR1\x15 cut off", "cut off or damaged"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_refusals_name_the_cause(save, content, message):
    with pytest.raises(ValueError, match=message):
        read_table(save(content))


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(GERMAN.encode("utf-16"))))
    assert choose_measurements(read_table("-")).values.to_numpy().tolist() == VALUES


def test_chunks_arrive_before_the_end_is_parsed(save):
    chunks = read_chunks(save(CLEAN + BODY * 1000 + '"unclosed\n'), 100)
    assert len(next(chunks).cells) == 100
    with pytest.raises(ValueError, match="line 4006"):
        list(chunks)


def test_workbook_with_notes_a_title_and_a_margin(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Version", 2])
    sheet = book.create_sheet("Data")
    for row in [[None, "Survey"], [], [None, "id", "day", "x", "y"]]:
        sheet.append(row)
    for row in VALUES:
        sheet.append([None, "007", datetime.date(2024, 1, 31), *row])
    book.save(tmp_path / "book.xlsx")
    table = read_table(tmp_path / "book.xlsx")
    assert "sheet 'Data'" in table.understood
    assert table.cells.loc[4].tolist() == ["007", "2024-01-31", "0.63", "-0.66"]
    assert choose_measurements(table).values.to_numpy().tolist() == VALUES


def test_parquet_keeps_every_digit(tmp_path):
    numbers = np.random.default_rng(0).normal(size=5) * [1, 1e-9, 1e20, np.nan, 1]
    ids = pd.array([2**60 + 1, None, 3, 4, 5], dtype="Int64")
    path = tmp_path / "table.parquet"
    pd.DataFrame({"id": ids, "x": numbers, "tags": [[1, 2]] * 5}).to_parquet(path)
    table = read_table(path)
    assert table.cells["id"].tolist()[:2] == [str(2**60 + 1), ""]
    np.testing.assert_array_equal(choose_measurements(table).values, numbers[:, None])
    assert [list(chunk.cells.index) for chunk in read_chunks(path, 3)] == [[1, 2, 3], [4, 5]]


def test_a_long_cell(read):
    note = "word " * 40_000
    assert read(f'note,x\n"{note}",1.5\nb,2.5\n').cells.note.tolist() == [note, "b"]


def test_cells_take_little_more_memory_than_their_text(read):
    cells = read(CLEAN + BODY * 500).cells
    assert cells.memory_usage(deep=True).sum() < 20 * cells.size


def test_parquet_keeps_its_types(tmp_path):
    frame = pd.DataFrame(
        {
            "x": [1.5, 2.5, 0.5],
            "n": [7, 2, 9],
            "region": pd.Categorical([70, 10, 70]),
            "when": pd.PeriodIndex(["2021-07", None, "2020-03"], freq="M"),
            "lag": pd.to_timedelta([5, 90, 30], "s"),
            "at": pd.to_datetime(["2024-01-31"] * 3),
            "branch": ["120", "75", "120"],
        },
        index=pd.Index([0.5, 8.5, 3.5], name="depth"),
    )
    frame.to_parquet(tmp_path / "table.parquet")
    table = read_table(tmp_path / "table.parquet")
    assert choose_measurements(table).set_aside == {
        "region": "categories",
        "when": "dates",
        "lag": "durations",
        "at": "dates",
        "branch": "stored as text",
        "depth": "the index",
    }
    assert table.cells["when"].tolist() == ["2021-07", "", "2020-03"]
    assert table.cells["lag"].tolist() == ["0:00:05", "0:01:30", "0:00:30"]
    assert choose_measurements(table, ["depth"]).values.depth.tolist() == [0.5, 8.5, 3.5]


def test_a_parquet_file_over_the_limit_is_refused_unread_but_streams(tmp_path, monkeypatch):
    path = tmp_path / "table.parquet"
    pd.DataFrame(VALUES, columns=["x", "y"]).to_parquet(path)
    monkeypatch.setattr("wmm.memory.MAX_CELLS", 7)
    assert len(list(read_chunks(path, 2))) == 2
    monkeypatch.delattr("pyarrow.parquet.ParquetFile.iter_batches")
    with pytest.raises(ValueError, match="8 cells and the limit is 7"):
        read_table(path)


def test_options_that_a_format_cannot_honour_are_refused(save, tmp_path):
    with pytest.raises(ValueError, match="no sheets"):
        read_table(save(CLEAN), sheet="Data")
    pd.DataFrame({"x": [1.5]}).to_parquet(tmp_path / "table.parquet")
    with pytest.raises(ValueError, match="always names its columns"):
        read_table(tmp_path / "table.parquet", header=False)


def test_a_table_is_refused_as_soon_as_its_first_rows_are_too_many_to_fit(save, monkeypatch):
    monkeypatch.setattr("wmm.io.tables._CHUNK_CELLS", 18)
    monkeypatch.setattr(memory, "available_bytes", lambda: 25 * memory.BYTES_A_ROW)
    with pytest.raises(ValueError, match="A fit of 20 rows needs about"):
        read_table(save("x,y\n" + "0.5,1.5\n" * 1000))
