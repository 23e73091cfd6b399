"""Tables as people save them, and text that comes back as text."""

import csv
import random
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from partita import Dataset
from partita.blocks.errors import PartitaError
from partita.blocks.frames import Frame
from partita.io import read, write

pytestmark = pytest.mark.filterwarnings("ignore:.* is empty, and is skipped")

CLEAN = "name,größe,y\nAnn,1234.5,1\nBo,,0\nCy,-2.5,1\n"
COLUMNS = {"name": ["Ann", "Bo", "Cy"], "größe": [1234.5, None, -2.5], "y": [1, 0, 1]}
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def columns(path, **options):
    return Dataset.read(path, **options).to_arrow().to_pydict()


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
        (CLEAN.replace("\n", "\n,,\n"), {}),
        (" , ,\n" + CLEAN.replace(",", " , "), {}),
        (CLEAN.replace(",", "\t"), {"header": True}),
        (CLEAN.replace(",,", ",\\N,"), {}),
        (CLEAN.replace(",,", ",?,"), {"naStrings": "?"}),
        (GERMAN, {}),
        (GERMAN.replace("1234", "1.234"), {"thousands": "."}),
        (GERMAN.replace("1234", "1\xa0234"), {"thousands": " "}),
        (CLEAN.replace("1234.5", '"1,234.5"'), {"thousands": ","}),
        (CLEAN.replace("1234.5", '"1234,5"').replace("-2.5", '"-2,5"'), {"dec": ","}),
        ("Report,,\n\n" + CLEAN, {"skip": 2}),
    ],
)
def test_a_saved_table_reads_like_the_clean_one(save, text, options):
    assert columns(save("t.CSV", text), label="y", partitions=2, **options) == COLUMNS


@pytest.mark.parametrize("partitions", [1, 4])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a,?", "naStrings"),
        ("a,#DIV/0!", "naStrings"),
        ('a,"2,5"', 'dec=","'),
        ('a,"1,234"', 'dec=",".*thousands=","'),
        ('a,"1.234,5"', 'thousands="." and dec=","'),
        ("a,(3)", "leading minus"),
        ("a,12%", "without units"),
        ("key,value", "repeats the header"),
    ],
)
def test_numbers_do_not_turn_into_text_over_a_spelling(save, row, message, partitions):
    save("t.csv", "key,value\n" + "a,1.50\n" * 99 + row + "\n")
    with pytest.raises(PartitaError, match=rf"row 101, column 2 \('value'\).*{message}"):
        columns("t.csv", partitions=partitions)
    assert columns("t.csv", text_columns="value", partitions=partitions)["value"][0] == "1.50"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,1,2\n.5,.25,1.5\n", "row 1: these numbers count up.*header=TRUE"),
        ("town,2019,2020,2021\nOslo,5,7,6\n", "row 1: these numbers count up"),
        ("1.5,oops,3,2\n1,2,3,4\n", "row 1: this row has numbers.*header=FALSE"),
        ("1,?,3\n1,2,3\n", "row 1, column 2.*naStrings"),
        ("a,b\nkg,m\n1,2\n3,4\n", "row 2: .*units.*skip=1"),
        ("Sales, 2020\nname,n\nAnn,1\nBo,2\n", "row 2: .*skip=1"),
        ("Site,Oslo\nYear,2020\na,b\n1,2\n3,4\n", "row 3: .*skip=2"),
        (",0\n0,1.5\n1,2.5\n", "row 1: these numbers count up"),
        ("0,1,2,3,4\n0,0,255,9,0\n", "row 1: these numbers count up"),
        ("spam\nham\nspam\n", "row 1: this row is like those below.*header=FALSE"),
        ("2020-01-01\n2020-01-02\n", "row 1: this row is like those below"),
        ("Ann,,Oslo\nBo,2,Bern\n", "row 1: this row is like those below"),
        ("unknown\n1\n", "row 1, .*header=TRUE"),
        ("x\n1,5\n2\n", 'dec=","'),
        ("a;b\n1,234;2\n", 'dec=","'),
        ("a;b\n1,5;2.5\n", 'dec=","'),
    ],
)
def test_what_is_ambiguous_names_the_option(save, text, message):
    with pytest.raises(PartitaError, match=message):
        columns(save("t.csv", text))


def test_one_column_with_decimal_commas(save):
    assert columns(save("t.csv", "x\n1,5\n2\n"), dec=",") == {"x": [1.5, 2]}
    assert read(save("t.csv", "1,5\n2,25\n"), dec=",").tolist() == [[1.5], [2.25]]


def test_a_pandas_index_does_not_hide_the_header(save):
    assert columns(save("t.csv", ",town\n0,Oslo\n1,Bern\n")) == {"C1": [0, 1], "town": ["Oslo", "Bern"]}


def test_a_header_in_a_later_part_alone_is_not_data(save):
    save("d/1.csv", "1,2\n")
    save("d/2.csv", "b,a\n4,3\n")
    with pytest.raises(PartitaError, match=r"2\.csv, row 1: .*but the first does not"):
        columns("d")


def test_an_empty_row_between_rows_is_not_skipped_unsaid(save):
    with pytest.warns(UserWarning, match="row 2 of the data is empty, and is skipped; set rows=3"):
        assert columns(save("t.csv", "a,b\n1,2\n,\n3,4\n,\n"))["a"] == [1, 3]
    assert columns("t.csv", rows=3)["a"] == [1, None, 3]


@pytest.mark.parametrize("path", ["d", "d/*.csv"])
def test_empty_rows_that_a_job_wrote_are_rows(save, path):
    save("d/part-00000.csv", "a,b\n1,\n,\n")
    save("d/part-00001.csv", "a,b\n,\n3,\n")
    assert columns(path) == {"a": [1, None, None, 3], "b": [None] * 4}
    assert read(path, header=True).shape == (4, 2)
    with pytest.raises(PartitaError, match="row 2 of the data is empty, and INT64 has no missing value"):
        read(path, header=True, data_type="frame", schema="int,double")


def test_a_usual_folder_holds_nothing_that_other_readers_take_for_a_part():
    given = {"town": ["Oslo", None, "Bern"], "n": [1.5, None, 2]}
    Dataset.from_frame(pa.table(given), partitions=2).write("d")
    assert sorted(path.name for path in Path("d").iterdir() if path.stat().st_size) == [
        f"part-0000{number}.csv" for number in range(2)
    ]
    assert columns("d") == given


def test_the_word_that_made_a_column_text_is_named(save):
    data = Dataset.read(save("t.csv", "a,b\n1,2\n3,many\n"), partitions=1)
    with pytest.raises(ValueError, match=r"'b' holds text.*'many' is not a number.*naStrings"):
        data.compute(lambda part: part.X)


def test_a_header_that_dml_was_not_told_of(save):
    with pytest.raises(PartitaError, match=r"row 1: .*name the columns; set header=TRUE"):
        read(save("t.csv", CLEAN), data_type="frame")
    assert read("t.csv", data_type="frame", header=False).shape == (4, 3)
    with pytest.raises(PartitaError, match="count up"):
        read(save("t.csv", "0,1,2\n.5,.25,1.5\n"))
    assert read(save("t.csv", "0,1,2\n3,4,5\n")).shape == (2, 3)
    assert read(save("t.csv", "1,5;2\n3;4,25\n")).tolist() == [[1.5, 2], [3, 4.25]]


@pytest.mark.parametrize(("above", "options"), [("Report,,\n", {"skip": 1}), ("sep=,\n", {}), (",,\n", {})])
def test_each_part_may_repeat_what_stands_above_its_header(save, above, options):
    for name in ("d/1.csv", "d/2.csv"):
        save(name, above + CLEAN)
    assert columns("d", **options) == {name: 2 * values for name, values in COLUMNS.items()}


def test_a_part_of_text_with_a_changed_header_is_not_data(save):
    save("d/1.csv", "town,kind\nOslo,port\n")
    save("d/2.csv", "Town,sort\nBern,seat\n")
    with pytest.raises(PartitaError, match=r"2\.csv, row 1: .*other columns"):
        columns("d")


def test_a_label_is_not_chosen_from_two_columns_of_its_name(save):
    with pytest.raises(PartitaError, match="more than one column is named 'y'"):
        columns(save("t.csv", "y,x,y\n1,2,3\n"), label="y")


def test_a_workbook_and_an_unfinished_job_are_named(save):
    with zipfile.ZipFile("t.xlsx", "w") as archive:
        archive.writestr("sheet", CLEAN)
    with pytest.raises(PartitaError, match="workbook"):
        columns("t.xlsx")
    save("d/part-00000.csv", CLEAN)
    save("d/_temporary/part-00001.csv", CLEAN)
    with pytest.raises(PartitaError, match="has not finished"):
        columns("d")


def test_a_long_parquet_id_is_not_rounded_beside_a_gap():
    pq.write_table(pa.table({"id": [2**53 + 1, None]}), "t.parquet")
    with pytest.raises(PartitaError, match="set schema="):
        read("t.parquet", data_type="frame")
    assert read("t.parquet", data_type="frame", schema="string").columns[0][0] == str(2**53 + 1)


BITS = [
    "a",
    ",",
    ";",
    "\t",
    " ",
    '"',
    "'",
    "\n",
    "\r",
    "\xa0",
    "\ufeff",
    "\f",
    "\0",
    "é",
    "=",
    "-1",
    "@",
    "|",
]
BITS += ["1.10", "NA", "true", "sep=|", "#Meta·MV", "#Meta·ND"]


@pytest.mark.parametrize("escapes", [False, True])
@pytest.mark.parametrize("sep", [",", ";", "\t", " ", "||"])
def test_any_text_comes_back(sep, escapes):
    def text():
        return "".join(chance.choices(BITS, k=chance.randint(1, 2)))

    chance = random.Random(sep)
    for width in (1, 1, 2, 3):
        given = {text(): [text() for _ in range(30)] + [None] for _ in range(width)}
        frame = Frame([np.array(column, dtype=object) for column in given.values()], list(given))
        write(frame, "f.csv", header=True, sep=sep, escape_formulas=escapes)
        back = read("f.csv")
        assert dict(zip(back.names, map(list, back.columns), strict=True)) == given
        Dataset.from_frame(pa.table(given), partitions=2).write("d", sep=sep, escape_formulas=escapes)
        assert columns("d") == given


def test_a_byte_order_mark_inside_a_file_is_text(save):
    assert columns(save("t.csv", "a\n\ufeffx\n")) == {"a": ["\ufeffx"]}


@pytest.mark.parametrize("header", [True, False])
def test_text_that_looks_like_numbers_and_empty_rows_come_back(header):
    given = {"0": ["1.10", None, "1.1", None], "1": ["true", None, "NA", None], "2": [1, None, 2, None]}
    Dataset.from_frame(pa.table(given), partitions=2).write("d", header=header)
    assert list(columns("d").values()) == list(given.values())


def test_formulas_are_written_as_they_are_unless_escaped():
    frame = Frame([np.array(["=1+1", "'@a", "it's"], dtype=object), np.array([-1, 2, 3])], ["+a", "b"])
    for escapes, expected in [(False, ["+a", "=1+1", "'@a"]), (True, ["'+a", "'=1+1", "''@a"])]:
        write(frame, "f.csv", header=True, escape_formulas=escapes)
        texts, numbers = zip(*csv.reader(Path("f.csv").read_text().splitlines()), strict=True)
        assert list(texts) == [*expected, "it's"] and numbers[1] == "-1"


def test_libsvm_refuses_separators_that_would_change_its_numbers():
    for options in ({"sep": "1"}, {"indSep": "."}, {"indSep": " "}, {"sep": "#"}):
        with pytest.raises(PartitaError, match=r"[sS]ep"):
            write(np.eye(2), "m.svm", **options)
