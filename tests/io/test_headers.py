import numpy as np
import pytest


def rows_of(width, count=20, label="S{}", seed=0):
    values = np.random.default_rng(seed).uniform(0, 9, (count, width)).round(3)
    rows = [[label.format(at)] * bool(label) + list(map(str, row)) for at, row in enumerate(values)]
    return "".join(",".join(row) + "\n" for row in rows)


@pytest.mark.parametrize("above", ["", "Survey\n\n"])
@pytest.mark.parametrize(
    ("names", "label"),
    [
        ("country,2010,2020", "S{}"),
        ("Country,2023,2022,2021", "Chad"),
        ("2010,2020", ""),
        ("gene,0.0,0.5,1.0,2.0,4.0", "S{}"),
        ("sample,4000,3998,3996,3994", "S{}"),
        ("400.5,402.4,404.4,406.3,408.3", ""),
        ("id,5,10,20", "{}"),
        ("0,1,2", ""),
    ],
)
def test_a_header_of_numbers_names_the_columns(read, above, names, label):
    cells = read(f"{above}{names}\n{rows_of(names.count(',') + (not label), label=label)}").cells
    assert list(cells) == names.split(",")
    assert len(cells) == 20


@pytest.mark.parametrize("upper", ["site,Rain,Rain,Temp,Temp", "site,Rain,,Temp,"])
def test_two_rows_of_names_are_joined(read, upper):
    cells = read(f"{upper}\n,2020,2021,2020,2021\n{rows_of(4)}").cells
    assert list(cells) == ["site", "Rain 2020", "Rain 2021", "Temp 2020", "Temp 2021"]
    assert cells.index[0] == 3


@pytest.mark.parametrize("first", ["5,3,8", "900,100,500", "90.5,70.5,80.5"])
def test_a_doubtful_first_row_is_a_question_that_the_option_settles(read, first):
    text = f"{first}\n{rows_of(3, label='')}"
    with pytest.raises(ValueError, match=r"line 1 .* pass --header .* or --no-header"):
        read(text)
    assert list(read(text, header=True).cells) == first.split(",")
    assert read(text, header=False).cells.iloc[0].tolist() == first.split(",")


@pytest.mark.parametrize("header", [None, True])
@pytest.mark.parametrize("names", ["a,b,c,d", ",b,c,d"])
def test_an_odd_first_row_under_names_is_data(read, names, header):
    assert len(read(f"{names}\n100,200,300,400\n{rows_of(4, label='')}", header=header).cells) == 21


def test_no_header_keeps_a_first_row_of_words(read):
    assert len(read("bdl,bdl\n" + rows_of(2, label=""), header=False).cells) == 21


@pytest.mark.parametrize("width", [1, 2, 3, 4, 8])
@pytest.mark.parametrize("label", ["", "S{}"])
def test_ordinary_first_rows_are_data(read, width, label):
    for seed in range(5):
        assert not read(rows_of(width, label=label, seed=seed)).has_header
