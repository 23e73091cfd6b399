"""Sizes that are only claimed, writes that are killed or find the disk full, and files that change."""

import gzip
import itertools
import json
import os
import subprocess
import sys
import uuid
from pathlib import Path

import numpy as np
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from mock_cluster import MockCluster
from numpy.testing import assert_array_equal

from partita import Dataset
from partita.blocks import room
from partita.blocks.errors import PartitaError
from partita.dataset.files import loading, read_matrix, read_value
from partita.dataset.runtime import Runtime
from partita.io import inputs, parts, read, spans, write
from partita.io.csv import layout

FORMATS = ["csv", "text", "mm", "libsvm", "binary", "parquet", "npy"]
OLD, NEW = np.arange(6.0).reshape(3, 2), np.arange(1.0, 13).reshape(4, 3)
HUGE = 10**12


def write_claim(format):
    write(np.ones((77, 2)), "m", format=format)
    data = Path("m").read_bytes()
    if format == "mm":
        data = data.replace(b"77 2 154", b"%d 2 154" % HUGE)
    elif format == "npy":
        data = data.replace(b"(77, 2), }" + b" " * 11, b"(%d, 2), }" % HUGE)
    elif format == "parquet":  # the footer's counts are Thrift's zigzag numbers, seven bits a byte
        start = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
        count = bytes(2 * HUGE >> 7 * place & 127 | 128 * (place < 5) for place in range(6))
        footer = data[start:-8].replace(b"\x16\x9a\x01", b"\x16" + count)
        data = data[:start] + footer + len(footer).to_bytes(4, "little") + b"PAR1"
    Path("m").write_bytes(data)
    size = {} if format in ("mm", "npy", "parquet") else {"rows": HUGE, "cols": 2}
    Path("m.mtd").write_text(json.dumps({"format": format, **size}))


@pytest.mark.parametrize("format", FORMATS)
def test_a_claim_of_1e12_rows_is_refused(format, monkeypatch):
    monkeypatch.setattr(loading, "generate", None)  # a claim that got this far could fill the disk
    write_claim(format)
    for attempt in (
        lambda: read("m"),
        lambda: read("m", data_type="frame"),
        lambda: read_value(Runtime(), "m"),
        lambda: read_value(Runtime(MockCluster(2)), "m"),
        lambda: Dataset.read("m"),
    ):
        with pytest.raises(PartitaError, match=r"^m\b"):
            attempt()


@pytest.mark.parametrize("filler", [b"1", b"\n"])
@pytest.mark.parametrize(
    "options", [{}, {"data_type": "frame"}, {"data_type": "scalar"}, {"format": "parquet"}]
)
def test_gzip_that_expands_beyond_a_limit(save, monkeypatch, filler, options):
    monkeypatch.setattr(layout, "LONGEST_LINE", 1 << 20)
    with pytest.raises(PartitaError, match=r"m\.csv.*(limit of 1 MB|bytes of a FP64 scalar|PAR1)"):
        read(save("m.csv", gzip.compress(filler * 2_000_000, 1)), **options)


def test_lines_frames_and_metadata_have_limits(save, monkeypatch):
    member = gzip.compress(b" " * (1 << 20))
    monkeypatch.setattr(spans, "LONGEST_LINE", 1 << 20)
    monkeypatch.setattr(room, "machine_memory", lambda: 1 << 26)
    with pytest.raises(PartitaError, match=r"m\.svm: the line at byte .* limit of 1 MB"):
        read(save("m.svm", member * 5))
    with pytest.raises(PartitaError, match=r"m\.ijv.* needs"):
        read(save("m.ijv", member * 100), data_type="frame", rows=1, cols=1)
    save("m.svm.mtd", member * 100)
    with pytest.raises(PartitaError, match=r"m\.svm\.mtd"):
        read("m.svm")


# One process forks a child for each step, since starting Python would cost far more than the write.
STOPPED_WRITES = """
import itertools, os, resource, signal, sys, numpy as np, pyarrow.parquet
from partita import Dataset
from partita.blocks.errors import PartitaError
from partita.dataset.files import write_matrix
from partita.dataset.matrix import distribute
from partita.dataset.runtime import Runtime
from partita.io import read, write

OLD, NEW = np.arange(6.0).reshape(3, 2), np.arange(1.0, 13).reshape(4, 3)
WRITERS = {
    "file": lambda x, format: write(x, "m", format=format),
    "joined": lambda x, to: write_matrix(distribute(Runtime().engine, x, (0, 2, len(x))), "m", format=to),
    "folder": lambda x, format: Dataset.from_arrays(x, partitions=2).write("m", format=format, header=False),
}

def kill(step):
    steps = iter(range(step, -1, -1))
    def hook(event, arguments):
        if event in ("os.rename", "os.remove", "os.rmdir") and not next(steps, 0):
            os.kill(os.getpid(), signal.SIGKILL)
    sys.addaudithook(hook)

def fill_disk(step):
    resource.setrlimit(resource.RLIMIT_FSIZE, (8**step, 8**step))

for case in sys.argv[1:]:
    stop, old, new, format = case.split()
    WRITERS[new](NEW, format)
    for step in itertools.count():
        WRITERS[old](OLD, "csv")
        assert set(os.listdir()) <= {"m", "m.mtd"}, (case, os.listdir())
        if not (child := os.fork()):
            globals()[stop](step)
            try:
                WRITERS[new](NEW, format)
            except PartitaError as error:
                os._exit(3 if "cannot write m" in str(error) else 1)
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        allowed = {0: [NEW], 3: [OLD], -9: [OLD, NEW]}[status]
        assert any(np.array_equal(read("m"), x) for x in allowed), (case, step)
        if not status:
            assert step, case
            break
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks, and limits the size of files")
def test_a_kill_or_a_full_disk_leaves_the_old_or_the_new():
    cases = [f"fill_disk file file {format}" for format in FORMATS]
    cases += ["fill_disk folder folder parquet", "fill_disk folder joined csv"]
    cases += [
        "kill file file mm",
        "kill folder joined binary",
        "kill file folder csv",
        "kill folder folder npy",
    ]
    subprocess.run([sys.executable, "-c", STOPPED_WRITES, *cases], check=True, timeout=300)


@pytest.mark.parametrize(("old", "new"), list(itertools.product(["file", "folder"], repeat=2)))
def test_a_url_holds_the_old_or_the_new_after_any_step(monkeypatch, old, new):
    def counted(method):
        def call(*arguments, **options):
            if next(steps) <= 0:  # as after a kill, nothing more reaches the store
                raise OSError("No space left on device")
            return method(*arguments, **options)

        return call

    folder = f"memory://{uuid.uuid4().hex}[1]"
    url, system = f"{folder}/m[2].csv", MemoryFileSystem()
    writers = {
        "file": write,
        "folder": lambda x, url: Dataset.from_arrays(x, partitions=2).write(url, header=False),
    }
    for step in itertools.count():
        writers[old](OLD, url)
        assert not any("writing" in name for name in system.find(folder, withdirs=True))
        steps = itertools.count(step, -1)
        with monkeypatch.context() as patch:
            for name in ("pipe_file", "cp_file", "rm_file", "rmdir"):
                patch.setattr(MemoryFileSystem, name, counted(getattr(MemoryFileSystem, name)))
            try:
                writers[new](NEW, url)
                break
            except PartitaError as error:
                assert "No space" in str(error)
        assert any(np.array_equal(read(url), x) for x in (OLD, NEW)), step
    assert step > 3
    assert_array_equal(read(url), NEW)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/fd")
def test_a_stream_that_leads_to_a_file_is_not_replaced():
    with open("log", "w") as log:
        print("before", file=log, flush=True)
        write(OLD[:1], f"/dev/fd/{log.fileno()}", format="csv")
    assert Path("log").read_text() == "before\n0,1\n" and os.listdir() == ["log"]


@pytest.mark.parametrize("reader", [read, Dataset.read])
def test_old_metadata_never_meets_new_data(monkeypatch, reader):
    def replace_then_list(places):
        monkeypatch.setattr(inputs, "list_files", parts.list_files)
        write(OLD + 1, "m.csv", header=True)
        return parts.list_files(places)

    write(OLD, "m.csv")
    monkeypatch.setattr(inputs, "list_files", replace_then_list)
    with pytest.raises(PartitaError, match="changed while"):
        reader("m.csv")


@pytest.mark.parametrize("as_dataset", [False, True])
def test_a_change_that_keeps_the_size_and_the_time_is_noticed(save, as_dataset):
    cluster, before = MockCluster(2), os.stat(save("m.csv", "1,2\n3,4\n"))
    runtime = Runtime(cluster)
    held = (
        Dataset.read("m.csv", engine=runtime).to_numpy
        if as_dataset
        else read_matrix(runtime, "m.csv").collect
    )
    while os.stat("m.csv").st_ctime_ns == before.st_ctime_ns:
        os.utime(save("m.csv", "5,6\n7,8\n"), ns=(before.st_atime_ns, before.st_mtime_ns))
    cluster.lose(0)
    with pytest.raises(PartitaError, match=r"m\.csv changed"):
        held()
