"""Seeded damage to every format and to .mtd files. PARTITA_FUZZ multiplies the rounds.

The outcome is a value or our error, and a value is the same in partitions as whole.
"""

import gzip
import json
import os
import random
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

from partita.blocks import room
from partita.blocks.errors import PartitaError
from partita.blocks.frames import Frame, Note
from partita.blocks.matrices import to_dense
from partita.dataset.files import read_matrix, read_partitions
from partita.dataset.runtime import Runtime
from partita.io import read, write
from partita.io.options import METADATA_OPTIONS

pytestmark = pytest.mark.filterwarnings("error", "ignore:.* is empty, and is skipped")

ROUNDS = round(25 * float(os.environ.get("PARTITA_FUZZ", 1)))
WORDS = [
    "",
    '"',
    '""',
    ",",
    ";",
    "\t",
    " ",
    "\n",
    "\r",
    "\r\n",
    ":",
    "%",
    "#",
    "-",
    ".",
    "0",
    "1",
    "9",
    "007",
]
WORDS += [
    "1,5",
    "1e999",
    "-1",
    "NA",
    "nan",
    "?",
    "true",
    "a",
    "name",
    "é",
    "\ufeff",
    "\xa0",
    "\0",
    "\x1f",
    "²",
]
WORDS += [str(10**12), "9" * 20, "sep=;\n", "#Meta·MV,", "#Meta·ND,", "'="]
PATCHES = [word.encode() for word in WORDS] + [b"\xff", b"\xff" * 4, b"\x7f\xff\xff\xff", bytes(4)]
VALUES = [*WORDS, None, True, False, -1, 0, 1, 2, 3, 0.5, 10**12, 2**53, 10**400, float("nan"), [], [[]], {}]
VALUES += ["\ud800", ["\ud800"], ["", 1], "frame", "scalar", "string", "int,int,int", "boolean,FP32,string"]
VALUES += ["csv", "text", "mm", "libsvm", "binary", "npy", "parquet"]

TEXTS = np.array(["a, b", None, 'é"\n'], dtype=object)
SAMPLES = {
    "dense": np.array([[1.5, 0, -2], [0, np.nan, 1e300], [4, 0, 0]]),
    "sparse": sp.csr_array(([1.0, 2, 3, 4], ([0, 0, 1, 2], [0, 5, 9, 99_999])), shape=(3, 100_000)),
    "by rows": np.eye(8, 30) + np.eye(8, 30, 3),
    "frame": Frame([TEXTS, np.arange(3), np.arange(3) > 0], notes=[Note("x", 2), Note(), Note()]),
    "plain frame": Frame([TEXTS[[0, 1, 0]], np.arange(3.0)]),
    "scalar": 2.5,
}
FILES = [("dense", format) for format in ("csv", "text", "mm", "libsvm", "binary", "npy", "parquet")]
FILES += [("frame", format) for format in ("csv", "binary", "parquet")]
FILES += [("plain frame", "text"), ("sparse", "binary"), ("by rows", "binary"), ("scalar", "text")]


@pytest.fixture(autouse=True)
def small_machine(monkeypatch):
    """Damage may state a size that is valid and huge."""
    monkeypatch.setattr(room, "machine_memory", lambda: 1 << 26)


def damaged(data, chance):
    data = bytearray(data)
    for _ in range(chance.randint(1, 3)):
        place = chance.randrange(len(data) + 1)
        patch = chance.choice([chance.choice(PATCHES), chance.randbytes(1), data[place // 2 :][:9]])
        data[place : place + chance.choice([0, 1, len(patch), len(patch)])] = patch
    return bytes(data[: chance.choice([None] * 9 + [chance.randrange(len(data) + 1)])])


def outcome(function, *arguments, **options):
    try:
        return function(*arguments, **options)
    except PartitaError:
        return None
    except Exception as error:
        files = {path.name: path.read_bytes()[:400] for path in Path().iterdir()}
        error.add_note(f"{options} with {files}")
        raise


def check_matrix(runtime, name, **options):
    whole = outcome(read, name, **options)
    if hasattr(whole, "dtype") and max(whole.shape) <= 100_000:
        parted, case = (
            outcome(read_matrix, runtime, name, 3, **options),
            f"{Path(name).read_bytes()} {options}",
        )
        assert parted is not None, case
        assert_array_equal(to_dense(parted.collect()), to_dense(whole), case)


def write_sample(sample, format):
    write(SAMPLES[sample], "m", format=format, header=True, rows_in_block=2, cols_in_block=50_000)


@pytest.mark.parametrize(("sample", "format"), FILES)
def test_damaged_data(sample, format):
    write_sample(sample, format)
    original, chance, runtime = Path("m").read_bytes(), random.Random(0), Runtime()
    for _ in range(ROUNDS):
        data = damaged(original, chance)
        data = chance.choice(
            [data] * 8 + [gzip.compress(data, mtime=0), damaged(gzip.compress(data, mtime=0), chance)]
        )
        Path("m").write_bytes(data)
        check_matrix(runtime, "m", format=format)
        if "frame" in sample:
            outcome(read_partitions, runtime, "m", 2, format=format)


@pytest.mark.parametrize(
    "kind", ["coordinate pattern symmetric", "array real skew-symmetric", "array real general"]
)
def test_damaged_matrix_market(save, kind):
    body = "3 3 2\n2 1\n3 3\n" if "pattern" in kind else "3 3\n1\n2\n3\n" if "skew" in kind else "1 2\n1\n2\n"
    chance, runtime = random.Random(1), Runtime()
    for _ in range(ROUNDS):
        check_matrix(
            runtime, save("m", f"%%MatrixMarket matrix {kind}\n".encode() + damaged(body.encode(), chance))
        )


@pytest.mark.parametrize(("sample", "format"), FILES)
def test_damaged_metadata(sample, format):
    write_sample(sample, format)
    original = json.loads(Path("m.mtd").read_text()) if format != "mm" else {}
    chance = random.Random(f"{sample} {format}")
    for _ in range(ROUNDS):
        keys = chance.sample([*METADATA_OPTIONS, *original, "unfinished"], chance.randint(1, 2))
        text = json.dumps(original | {key: chance.choice(VALUES) for key in keys}).encode()
        Path("m.mtd").write_bytes(chance.choice([text] * 5 + [damaged(text, chance)]))
        outcome(read, "m")


CSV_OPTIONS = [
    {},
    {},
    {"header": True},
    {"header": False},
    {"sep": ";"},
    {"sep": ", "},
    {"sep": " "},
    {"skip": 1},
]
CSV_OPTIONS += [{"dec": ","}, {"thousands": ","}, {"default": 7}, {"fill": False}, {"naStrings": ["?", ""]}]
CSV_OPTIONS += [{"rows": 2}, {"cols": 2}, {"escape_formulas": True}, {"schema": "int,boolean"}]


@pytest.mark.parametrize("seed", range(3))
def test_any_csv_with_any_options(save, seed):
    def table(count):
        parts = outcome(read_partitions, runtime, "t.csv", count, **options)
        return parts and repr(pa.concat_tables(parts.fetch()).to_pydict())

    chance, runtime = random.Random(seed), Runtime()
    for _ in range(ROUNDS):
        sep, width = chance.choice(",,;\t"), chance.randint(1, 3)
        fields = ["1", "2.5", "", *chance.sample(WORDS, 2), f'"{chance.choice(WORDS)}"']
        text = "".join(sep.join(chance.choices(fields, k=width)) + "\n" for _ in range(chance.randint(1, 6)))
        data = chance.choice([text.encode(), damaged(text.encode(), chance)])
        options = chance.choice(CSV_OPTIONS) | chance.choice(CSV_OPTIONS)
        check_matrix(runtime, save("t.csv", data), **options)
        outcome(read, "t.csv", data_type="frame", **options)
        assert table(1) == table(3), (data, options)
