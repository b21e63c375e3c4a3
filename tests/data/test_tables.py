import csv
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapt.data.tables import read_table, write_table
from serve.errors import InputError
from tests.helpers.files import seeded, write

COLUMNS = ("id", "label")
CLEAN = "id,label\n007,NA\nфото/猫 1.png,desk lamp\n"

SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "Excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,\n \n"),
    "title": "Labels; round 1, Monday\n\n" + CLEAN,
    "letter case": CLEAN.replace("id,label", "ID,Label"),
    "spaces": CLEAN.replace(",", " ,\u00a0").replace("\n", " \n"),
    "quotes": '"id", "label"\n"007", "NA"\n"фото/猫 1.png", "desk lamp"\n',
    "padding": CLEAN.replace("\n", ",,\n"),
    "other columns": 'label,note,id\nNA,"two\nlines",007\ndesk lamp,,фото/猫 1.png\n',
    "two files joined": CLEAN.replace("NA\n", "NA\n\ufeffid,label\n"),
}


def pairs(path):
    return [(row["id"], row["label"]) for row in read_table(path, COLUMNS)]


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_table_as_people_save_it(tmp_path, text):
    assert pairs(write(tmp_path / "t.csv", text)) == [("007", "NA"), ("фото/猫 1.png", "desk lamp")]


def test_a_cell_may_be_longer_than_the_limit_that_other_code_keeps(tmp_path):
    limit = csv.field_size_limit()
    assert pairs(write(tmp_path / "t.csv", f"id,label\n{'x' * 2**18},mug\n")) == [("x" * 2**18, "mug")]
    assert csv.field_size_limit() == limit < 2**18


def test_rows_are_numbered_as_a_spreadsheet_shows_them(tmp_path):
    path = write(tmp_path / "t.csv", 'Title\nid,label\n\na,"two\nlines"\nb,mug\n')
    assert [row.number for row in read_table(path, COLUMNS)] == [4, 5]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("", "is empty"),
        ("file,class\na,mug\n", "columns id,label, but it starts with 'file,class'"),
        ("id,label,Label\n", "two columns named label"),
        ("id,label\na,1.png,mug\n", "row 2: more cells"),
        ("id,label\na;mug\n", "row 2: separate the cells with ','"),
        ('id,label\na,"mug\nb,pen\n', "row 2: a double quote is never closed"),
        (CLEAN.encode("utf-16"), "CSV UTF-8"),
        ("id,label\ncafé,mug\n".encode("cp1252"), "CSV UTF-8"),
    ],
)
def test_an_ambiguous_table_is_refused(tmp_path, contents, message):
    with pytest.raises(InputError, match=message):
        pairs(write(tmp_path / "t.csv", contents))


@pytest.mark.parametrize("name", ["=1+1", "+x", "-x.png", "@home", "'=quoted", "a;=1", "a\t=1"])
def test_a_name_like_a_formula_stays_text_and_comes_back(tmp_path, name):
    path = tmp_path / "t.csv"
    write_table(path, COLUMNS, [(name, "mug")])
    assert pairs(path) == [(name, "mug")]
    _, (cell, _) = csv.reader(path.read_text().splitlines())
    assert cell[0] not in "=+-@"
    # A spreadsheet set to another separator must not find a formula either.
    for separator in ";\t":
        cells = next(csv.reader([path.read_text().splitlines()[1]], delimiter=separator))
        assert not any(cell.startswith("=") for cell in cells)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def rows():
        yield "a", "mug"
        raise KeyboardInterrupt

    path = write(tmp_path / "t.csv", CLEAN)
    with pytest.raises(KeyboardInterrupt):
        write_table(path, COLUMNS, rows())
    assert (list(tmp_path.iterdir()), path.read_text("utf-8")) == ([path], CLEAN)


AWKWARD = "a1猫 '\"=-@,;|\t\r\n\\"
names = st.text(AWKWARD, min_size=1, max_size=6).map(str.strip).filter(bool)


@seeded
@given(rows=st.lists(st.tuples(names, names), max_size=4))
def test_what_is_written_is_read_back(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    write_table(path, COLUMNS, rows)
    assert pairs(path) == rows


@seeded
@given(text=st.text(AWKWARD + "\0", max_size=30))
def test_any_text_under_a_header_gives_rows_or_a_refusal(tmp_path_factory, text):
    path = write(tmp_path_factory.getbasetemp() / "any.csv", "id,label\nfirst,mug\n" + text)
    with suppress(InputError):
        assert pairs(path)[0] == ("first", "mug")
