"""A write replaces the data and the .mtd together or not at all, and harms nothing else."""

import errno
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from partita.blocks.errors import PartitaError
from partita.io import read, write

OLD, NEW = np.arange(6.0).reshape(3, 2), np.array([[7.0, 8, 9]])


def test_a_folder_of_hadoop_parts_is_replaced(save):
    for name in ("0-m-00000", "_SUCCESS", ".0-m-00000.crc"):
        save(f"m/{name}", "")
    write(NEW, "m")
    assert_array_equal(read("m"), NEW)


def test_a_full_disk_leaves_the_old_file(monkeypatch):
    def no_space(path, data):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    write(OLD, "m.csv")
    monkeypatch.setattr(Path, "write_bytes", no_space)
    with pytest.raises(PartitaError, match=r"cannot write m\.csv: No space left"):
        write(NEW, "m.csv")
    assert_array_equal(read("m.csv"), OLD)
    assert sorted(os.listdir()) == ["m.csv", "m.csv.mtd"]


def test_writers_of_one_path_take_turns():
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda rows: write(np.ones((rows, 2)), "m.csv"), range(1, 60)))
    assert read("m.csv").all() and sorted(os.listdir()) == ["m.csv", "m.csv.mtd"]


def test_matrix_market_removes_stale_metadata():
    write(OLD, "deep/er/m")
    write(NEW, "deep/er/m", format="mm")
    assert os.listdir("deep/er") == ["m"]


@pytest.mark.parametrize("other", ["notes.txt", "part-of-my-thesis.doc", ".git/config", "part-00001/inner"])
def test_a_folder_of_other_files_is_never_replaced(save, other):
    save("d/part-00000", "1\n")
    save(f"d/{other}", "precious")
    with pytest.raises(PartitaError, match="not a part file"):
        write(NEW, "d")
    assert Path("d", other).read_text() == "precious" and os.listdir() == ["d"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs links, modes and pipes")
def test_links_modes_and_pipes_are_kept():
    write(OLD, "real.csv")
    os.chmod("real.csv", 0o600)
    os.symlink("real.csv", "link.csv")
    write(NEW, "link.csv")
    assert Path("link.csv").is_symlink() and os.stat("real.csv").st_mode & 0o777 == 0o600
    assert_array_equal(read("link.csv"), NEW)
    os.mkfifo("pipe")
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit(Path("pipe").read_text)
        write(NEW, "pipe", format="csv")
    assert received.result() == "7,8,9\n" and Path("pipe").is_fifo()
