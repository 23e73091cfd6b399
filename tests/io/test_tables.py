"""Tables in partitions: one schema, whatever the split."""

import csv
import gzip
import io
import os
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from mock_cluster import MockCluster

from partita.blocks.errors import PartitaError
from partita.blocks.frames import Frame
from partita.dataset.files import read_partitions, write_partitions
from partita.dataset.parts import upload
from partita.dataset.runtime import Runtime
from partita.io import read, write


def table_of(name, counts=(1, 2, 9), **options):
    tables = []
    for count in counts:
        parts = read_partitions(Runtime(MockCluster(2)), name, count, **options)
        assert parts.is_stored and parts.count == count
        tables.append(pa.concat_tables(parts.fetch()))
    assert all(table.equals(tables[0]) for table in tables)
    return tables[0]


@pytest.mark.parametrize(
    ("early", "late", "first", "last"),
    [
        ("1", "+2", 1, 2),
        ("1", "", 1, None),
        ("1", "2.5", 1.0, 2.5),
        ("1.50", "many", "1.50", "many"),
        ("", "x", None, "x"),
        ("NA", "3", None, 3),
        ("NA", "FR", "NA", "FR"),
        ("", "nan", None, None),
        ("TRUE", "false", True, False),
        ("TRUE", "1", "TRUE", "1"),
        ("12", "007", "12", "007"),
        ("07", "0.5", 7.0, 0.5),
        ("1", "9" * 20, "1", "9" * 20),
        ("1", "0x1F", "1", "0x1F"),
        ("1", str(2**53 + 1), 1, 2**53 + 1),
    ],
)
def test_a_column_that_changes_late(save, early, late, first, last):
    values = table_of(save("t.csv", "k,v\n" + f"a,{early}\n" * 200 + f"b,{late}\n"))["v"].to_pylist()
    assert [(type(value), value) for value in (values[0], values[-1])] == [
        (type(x), x) for x in (first, last)
    ]


@pytest.mark.parametrize("seed", range(6))
def test_quoted_line_ends_never_split_a_record(save, seed):
    chance, text = random.Random(seed), io.StringIO()
    bits = ["x", "\n", "\r\n", '"', ",", '\n7,"y"\n', "é", "\n" * 200]
    rows = [(i, "<" + "".join(chance.choices(bits, k=chance.randrange(6))) + ">") for i in range(60)]
    csv.writer(text, lineterminator=chance.choice(["\n", "\r\n"])).writerows([("id", "text"), *rows])
    data = text.getvalue().encode() + b'60,5" nail'
    table = table_of(save("t.csv", gzip.compress(data) if seed % 2 else data), (1, 7, 40))
    assert list(zip(*table.to_pydict().values(), strict=True)) == [*rows, (60, '5" nail')]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("1,2\n3,4\n", {}, {"C1": [1, 3], "C2": [2, 4]}),
        ("1,a\n3,b\n", {}, {"C1": [1, 3], "C2": ["a", "b"]}),
        ("id,2020\n3,4\n", {}, {"id": [3], "2020": [4]}),
        ("a,b\nc,d\n", {}, {"a": ["c"], "b": ["d"]}),
        ("a,b\nc,d\n", {"header": False}, {"C1": ["a", "c"], "C2": ["b", "d"]}),
        ("a,b\n", {}, {"a": [], "b": []}),
        ("true\ntrue\n1\n", {"header": True}, {"true": ["true", "1"]}),
        ("a;b;\n1,5;x;\n;;\n", {"dec": ","}, {"a": [1.5], "b": ["x"]}),
        ("a,b\n1,?\n,2\n", {"naStrings": "?", "default": 7}, {"a": [1, 7], "b": [None, 2]}),
        ("a,b\n1,\n2,3\n", {"schema": "string,int"}, {"a": ["1", "2"], "b": [None, 3]}),
    ],
)
def test_headers_and_options(save, text, options, expected):
    assert table_of(save("t.csv", text), **options).to_pydict() == expected


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        (["a,b\n" + "1,2\n" * 50 + "3\n"], {}, "row 52, column 2 .* has 1 field"),
        (["a,b\n" + "1,2\n" * 50 + '3,"x\n' + "1,2\n" * 50], {}, "row 52, .*never closed"),
        (["a,b\n1,2\n", "a,b\n" + "1,2\n" * 50 + "3,x\n"], {"schema": "int,int"}, "1.csv, row 52, column 2"),
        (["a,b\n1,2\n", "b,a\n1,2\n"], {}, "1.csv, row 1: .*another order"),
        (["a,b\n1,2\n", "c,d\n1,2\n"], {}, "1.csv, row 1: .*other columns"),
        (["a,b,c\nx,y,z\n", "a,b,d\nx,y,z\n"], {}, "1.csv, row 1: .*other columns"),
    ],
)
@pytest.mark.parametrize("count", [1, 6])
def test_a_fault_is_named_with_its_place(save, texts, options, message, count):
    for number, text in enumerate(texts):
        save(f"d/{number}.csv", text)
    with pytest.raises(PartitaError, match=message):
        table_of("d/*.csv", [count], **options)


def test_matrices_that_were_written_with_metadata(save):
    write(np.array([[1.0, 0]]), "a.csv", sparse=True, header=True)
    write(np.array([[0, 2.0], [0, 0]]), "b.csv", sparse=True, header=True)
    assert table_of("*.csv").to_pydict() == {"C1": [1, 0, 0], "C2": [0, 2, 0]}
    save("c.csv", "1,2\n")
    with pytest.raises(PartitaError, match="only some have one"):
        read("*.csv")
    for name in ("a.bin", "b.bin"):
        write(np.eye(2), name)
    with pytest.raises(PartitaError, match="several whole files"):
        read("*.bin")


def test_parquet_parts_are_matched_by_name_and_agree_on_types():
    os.mkdir("d")
    first = {"n": pa.array(range(50), pa.int32()), "s": pa.array(["a"] * 50).dictionary_encode()}
    pq.write_table(pa.table({**first, "m": [7] * 50, "l": [[1]] * 50}), "d/0.parquet")
    pq.write_table(pa.table({"l": [[2, 3]], "m": ["x"], "s": [None], "n": [0.5]}), "d/1.parquet")
    table = table_of("d")
    assert table[0:1].to_pylist() == [{"n": 0.0, "s": "a", "m": "7", "l": [1]}]
    assert table[50:].to_pylist() == [{"n": 0.5, "s": None, "m": "x", "l": [2, 3]}]
    pq.write_table(pa.table({"other": [1]}), "d/2.parquet")
    with pytest.raises(PartitaError, match=r"2\.parquet does not have the same columns"):
        table_of("d")


def test_a_binary_frame_is_a_table():
    write(Frame([np.array(["a", None], dtype=object), np.array([1, 2])], ["s", "n"]), "f.bin")
    assert table_of("f.bin").to_pydict() == {"s": ["a", None], "n": [1, 2]}


@pytest.mark.parametrize("name", ["out", "out.parquet", "out.tsv.gz"])
def test_tables_come_back(name):
    columns = {"id": ["007", 'a "b"\n,c', None], "n": [1, None, 3], "x": [0.1, 1e300, None], "b": [True] * 3}
    table = pa.table(columns)
    write(np.eye(2), name)
    write_partitions(upload(MockCluster(2), [table[:0], table[:1], table[1:]]), name)
    assert os.listdir() == [name] and sum(entry.startswith("part-") for entry in os.listdir(name)) == 3
    assert table_of(name).to_pydict() == columns


def test_tables_of_numbers_go_to_the_formats_of_matrices():
    engine = MockCluster(2)
    write_partitions(upload(engine, [pa.table({"a": [1], "b": [2.5]})] * 2), "m.npy")
    assert read("m.npy").tolist() == [[1, 2.5]] * 2
    with pytest.raises(PartitaError, match=r"'a'.* holds string, not numbers"):
        write_partitions(upload(engine, [pa.table({"a": ["x"]})]), "m.npy")
