"""CSV as people save it."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from partita.blocks.errors import PartitaError
from partita.io import read

pytestmark = pytest.mark.filterwarnings("ignore:.* is empty, and is skipped")

NAN = np.nan
CLEAN = "a,b,c\n1,2.5,-3\n4,,6\n7,8,9\n"
VALUES = [[1, 2.5, -3], [4, NAN, 6], [7, 8, 9]]


def each_field(template):
    return "".join(",".join(map(template.format, line.split(","))) + "\n" for line in CLEAN.splitlines())


SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n"),
    "lines of spaces": CLEAN.replace("\n", "\n  \n"),
    "empty rows around": ",,\n" + CLEAN + ",,\n,,\n",
    "empty rows between": CLEAN.replace("\n", "\n,,\n"),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs as padding": CLEAN.replace(",", ",\t"),
    "separator line": "sep=|\n" + CLEAN.replace(",", "|"),
    "quotes": each_field('"{}"'),
    "spaces": each_field(" {} "),
    "spaces and quotes": each_field(' "{}" '),
    "last separator": CLEAN.replace("\n", ",\n"),
    "last separator in the data": CLEAN.replace("\n", ",\n").replace("c,", "c"),
}


@pytest.mark.parametrize("kind", SAVED)
def test_a_saved_file_reads_like_the_clean_one(save, kind):
    name = save("t.CSV", SAVED[kind])
    assert_array_equal(read(name, header=True), VALUES)
    frame = read(name, header=True, data_type="frame")
    assert frame.names == ["a", "b", "c"]
    assert [c.tolist() for c in frame.columns] == [["1", "4", "7"], ["2.5", None, "8"], ["-3", "6", "9"]]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("1,NA,n/a\nnan,NULL,#N/A\n", {}, [[1, NAN, NAN], [NAN] * 3]),
        ("+1,1E3,.5\n\N{MINUS SIGN}2,Infinity,-inf\n", {}, [[1, 1000, 0.5], [-2, np.inf, -np.inf]]),
        ('1," "\n2,3\n', {}, [[1, NAN], [2, 3]]),
        ("1,,NA\n,2,nan\n", {"default": -1}, [[1, -1, NAN], [-1, 2, NAN]]),
        ("1,\n,\n", {"fill": True}, [[1, 0], [0, 0]]),
        ("1,,3\n", {"fill": True, "naStrings": [""]}, [[1, NAN, 3]]),
        ("1,?\n2, -999\n", {"naStrings": ["?", "-999"]}, [[1, NAN], [2, NAN]]),
        ("1,2\n3, -999\n", {"naStrings": "-999"}, [[1, 2], [3, NAN]]),
        ("-9,\n3,4\n", {"naStrings": ["-9"], "default": 5}, [[NAN, 5], [3, 4]]),
        ("1,2\n,\n3,4\n", {"rows": 3}, [[1, 2], [NAN, NAN], [3, 4]]),
        ("1,\n3,\n", {"cols": 2}, [[1, NAN], [3, NAN]]),
        (",\n1,2\n,\n3,4\n,\n", {}, [[1, 2], [3, 4]]),
        (",\n1,2\n,\n", {"default": NAN}, [[NAN, NAN], [1, 2], [NAN, NAN]]),
        ("1,2\n,\n3,4\n", {"rows": 2}, [[1, 2], [3, 4]]),
        ("1,2\n,\n", {"rows": 2}, [[1, 2], [NAN, NAN]]),
        ('1\n""\n2\n\n', {}, [[1], [NAN], [2]]),
        ("1\n\n2\n\n", {"rows": 3}, [[1], [NAN], [2]]),
        ("\n1\n\n2\n\n", {"default": 7}, [[7], [1], [7], [2]]),
        ("\n1\n\n\n\n", {"rows": 3, "fill": True}, [[0], [1], [0]]),
        ("1,5;2\n3;4,25\n", {"dec": ","}, [[1.5, 2], [3, 4.25]]),
        ("Report, 2020\n\na;b\n1;2\n", {"skip": 2, "header": True}, [[1, 2]]),
        ("C1,C2\n1,2,3\n", {"header": True}, [[1, 2, 3]]),
        ("a,b\n", {"header": True}, np.empty((0, 2))),
    ],
)
def test_options_and_spellings(save, text, options, expected):
    assert_array_equal(read(save("t.csv", text), **options), np.array(expected, dtype=float), strict=True)


FRAME = {"data_type": "frame"}


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("1,2,3\n\n4,5\n", {}, "row 3, column 3: the row has 2 fields, not 3"),
        ("1,2\r\n4,5\r\n6,7,8\r\n", {}, "row 3, column 3: the row has 3 fields, not 2"),
        ("a,b\n1,2,5\n3,4,5\n", {"header": True}, "row 2, column 3: the row has 3 fields"),
        ("a,b\n1,2\n3,unknown\n", {"header": True}, r"row 3, column 2 \('b'\): 'unknown' is not a number"),
        ("a,b\n1,2\n", {}, "row 1, column 1: 'a'.*header=TRUE"),
        ("1,5\t2\n3,5\t4\n", {}, 'row 1, column 1.*dec=","'),
        ("1.234;2,5\n", {"dec": ","}, "'1.234' is not a number.*thousands"),
        ("1 2\n3 4\n", {}, "set sep="),
        ("Report\n\na,b\n1,2\n", {"header": True}, "row 1: 'Report'.*skip=2"),
        ("Report,,\n,,\na,b,c\n1,2,3\n", {"header": True, **FRAME}, "skip=2"),
        ("x,y\nkg,m\n1,2\n", {"header": True}, "row 2.*skip=1"),
        ("1,2\n3,\n", {"fill": False}, "row 2, column 2: the field is empty"),
        ("1,2\n,\n3,4\n", {"fill": False}, "row 2 of the data is empty, and fill=FALSE"),
        ("1\n\n2\n", {}, "row 2 of the data is empty; set rows=2 to skip such rows, or rows=3"),
        ("a,1\n,\n", {"schema": "string,int", "rows": 2, **FRAME}, "row 2 .*INT64 has no missing value"),
        ("1,?\n3,4\n", {}, "row 1, column 2.*naStrings"),
        ("1,2\n3,(4)\n", {}, "leading minus"),
        ("Report,\n1,2\n", {}, "title, set skip="),
        ("1,2\n", {"rows": 5}, "1 rows, but the call says rows=5"),
        ("1,2\n", {"cols": 3}, "2 columns, but the call says cols=3"),
        ("1,2\n", {"rows": 10**12}, "too short for the 1,000,000,000,000 rows"),
        ("\n", {}, "is empty"),
        ("a,b\n1,2\né,3\n".encode("latin-1"), FRAME, "line 3: this is not UTF-8"),
        ("1,2\n".encode("utf-16"), {}, "not UTF-8"),
        ('a,"x\ny"\nb,"open\nc,d\n', FRAME, "row 3, column 2: a quote is never closed"),
        ("a;1,5\nb;2,5\n", FRAME, "set sep="),
        ("a,1\nb,2.5\n", {"schema": "string,int", **FRAME}, "row 2, column 2: '2.5' is not of type INT64"),
        ("a,1\nb,\n", {"schema": "string,int", **FRAME}, "row 2, column 2: INT64 has no missing value"),
        ("a,1\n", {"schema": "string", **FRAME}, "2 columns, but its schema lists 1"),
    ],
)
def test_a_fault_is_named_with_its_place(save, text, options, message):
    with pytest.raises(PartitaError, match=f"t.csv.*{message}"):
        read(save("t.csv", text), **options)


def test_a_fault_late_in_a_large_file_has_its_row(save):
    save("t.csv", "a,b\r\n" + "1.25,2.5\r\n" * 500_000 + "3,x\r\n")
    with pytest.raises(PartitaError, match=r"row 500002, column 2"):
        read("t.csv", header=True)


def test_a_column_may_turn_fractional_or_get_values_late(save):
    found = read(save("t.csv", "1,\n" * 1_000_000 + "1.5,2\n"))
    assert found.shape == (1_000_001, 2) and found[-1].tolist() == [1.5, 2]


def test_metadata_makes_an_empty_field_zero(save):
    save("t.mtd", '{"format": "csv", "rows": 2, "cols": -1, "author": "x"}')
    assert_array_equal(read(save("t", "1,\n,\n")), [[1, 0], [0, 0]])


def test_a_schema_types_the_columns(save):
    save("t.csv", 'x,12.0,TRUE,?\n"y, z",-3,false,1.5\n,,,\n')
    frame = read("t.csv", schema="string,int,BOOLEAN,double,", naStrings=["?"], **FRAME)
    assert frame.schema == ["STRING", "INT64", "BOOLEAN", "FP64"]
    for column, expected in zip(frame.columns, [["x", "y, z"], [12, -3], [1, 0], [NAN, 1.5]], strict=True):
        assert_array_equal(column, expected)


@pytest.mark.parametrize("later_header", ["", "a,b\n"])
def test_a_folder_of_parts(save, later_header):
    save("d/part-00000.csv", "")
    save("d/part-00001.csv", "a,b\n1,2")
    save("d/part-00002.csv", later_header + "3,4\n")
    save("d/_SUCCESS", "")
    save("d/.part-00001.csv.crc", b"crc\0\xff")
    assert_array_equal(read("d", header=True), [[1, 2], [3, 4]])
    assert read("d", header=True, **FRAME).shape == (2, 2)
    save("d/part-00003.csv", "b,a\n6,5\n")
    with pytest.raises(PartitaError, match=r"part-00003\.csv, row 1: .*another order"):
        read("d", header=True, **FRAME)


@pytest.mark.parametrize("padding", ["", "\t"])
def test_blanks_inside_quotes_are_kept_and_those_outside_are_not(save, padding):
    frame = read(save("t.csv", f'", "{padding},"a ,"\n'), sep=",", **FRAME)
    assert [column[0] for column in frame.columns] == [", ", "a ,"]
