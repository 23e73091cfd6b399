"""Spill folders: private, cleared after a kill, and no harm when the disk is full."""

import errno
import os
import signal
import subprocess
import sys
import tempfile
from operator import add

import numpy as np
import pytest
from full_disk import files_of_at_most

from partita import Dataset, PartitaError
from partita.blocks import machine
from partita.store import FolderStore, Store
from partita.store.folders import PrivateFolder, claim

OTHER_USER = 54321
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can make another user's files")


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path


def test_the_next_run_clears_a_killed_one_s_folder_and_no_live_one_s(scratch):
    live = PrivateFolder()
    text = (
        "import os; from partita.store.folders import PrivateFolder\n"
        "folder = PrivateFolder(); (folder.path / 'data').mkdir(); os.kill(os.getpid(), 9)"
    )
    run = subprocess.run([sys.executable, "-c", text], env={**os.environ, "TMPDIR": str(scratch)})
    assert run.returncode == -signal.SIGKILL and len(list(scratch.iterdir())) == 2
    following = PrivateFolder()
    assert set(scratch.iterdir()) == {live.path, following.path}


def test_clearing_follows_no_link(scratch):
    (kept := scratch / "precious").mkdir(0o700)
    (kept / ".lock").touch()
    (kept / "inner").mkdir()
    (scratch / "partita-spill-link").symlink_to(kept)
    PrivateFolder()
    assert (kept / "inner").exists()


def test_a_lax_umask_opens_nothing(scratch):
    usual = os.umask(0)
    try:
        stores = [Store(0), FolderStore(scratch / "shared")]
        for store in stores:
            store.put("whole", 0, np.ones(3))
            store.put("logged", 0, np.ones(3), listed=True)
    finally:
        os.umask(usual)
    assert {path.stat().st_mode & 0o777 for path in scratch.rglob("*")} == {0o600, 0o700}


@pytest.mark.parametrize("trick", ["link", "open", pytest.param("foreign", marks=as_root)])
def test_a_folder_that_someone_made_first_is_refused(scratch, trick):
    (folder := scratch / "known").mkdir(0o700)
    if trick == "link":
        folder.symlink_to(folder.rename(scratch / "elsewhere"))
    elif trick == "open":
        folder.chmod(0o777)
    else:
        os.chown(folder, OTHER_USER, -1)
    with pytest.raises(PartitaError, match="not a private folder"):
        claim(folder)


@as_root
@pytest.mark.parametrize("listed", [False, True])
def test_another_user_s_file_is_never_unpickled(scratch, listed):
    store = Store(0)
    store.put("value", 0, np.ones(3), listed=listed)
    (file,) = scratch.glob("*/value/*")
    os.chown(file, OTHER_USER, -1)
    with pytest.raises(PartitaError, match="belongs to another user"):
        store.listing("value")[0]()


@pytest.mark.parametrize(
    "work",
    [
        lambda data: data.map(lambda part: part.X * 2).cache(),
        lambda data: data.state(lambda part: part.X * 2),
        lambda data: data.repartition(3),
        lambda data: data.repartition(1),
    ],
    ids=["cache", "state", "messages", "joined messages"],
)
def test_a_write_that_fails_is_worded_and_gives_its_room_back(scratch, work):
    X = np.arange(800_000.0).reshape(-1, 4)
    data = Dataset.from_arrays(X, partitions=8, memory="1MB").map(lambda part: part.X + 1).cache()
    before = set(scratch.rglob("*"))
    with pytest.raises(PartitaError, match=r"cannot spill to .*TMPDIR") as kept, files_of_at_most(700_000):
        work(data)
    assert set(scratch.rglob("*")) == before, kept
    assert data.compute(lambda part: part.X.sum(), add) == (X + 1).sum()
    work(data)


def test_a_disk_with_no_room_for_the_folder(monkeypatch):
    def full(**_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(tempfile, "mkdtemp", full)
    with pytest.raises(PartitaError, match=r"cannot spill to .*No space left"):
        Store(0).put("value", 0, np.ones(3))


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "150000 100000"}, 2),
        ({"cpu.max": "max 100000"}, None),
        ({"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
    ],
)
def test_a_container_s_limits(tmp_path, monkeypatch, files, cores):
    (tmp_path / "cpu").mkdir()
    for name, text in {**files, "memory.max": "123456789"}.items():
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(machine, "_GROUPS", str(tmp_path))
    assert (machine._cores_allowed(), machine.machine_memory()) == (cores, 123456789)
