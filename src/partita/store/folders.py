"""Folders that only this user can enter, and that a killed run does not leave behind for long."""

from __future__ import annotations

import os
import shutil
import stat
import sys
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path

from partita.blocks.errors import PartitaError

_PREFIX = "partita-spill-"
_LOCK = ".lock"  # a file, since a network file system tells other machines of no folder's lock

_aliases: set[int] = set()  # whom file systems have named as the owner of what this process made


class PrivateFolder:
    """It goes with this object, or with the process.

    Its owner holds a lock in it, by which a later run tells what a killed one left behind.
    """

    def __init__(self, parent: str | None = None) -> None:
        clear_leftovers(parent)
        self.path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
        # The lock gets its name once it is held, or another run could take this folder for a leftover.
        lock = _lock(unnamed := self.path / f"{_LOCK}-new", os.O_CREAT | os.O_EXCL)
        self.remove = weakref.finalize(self, _remove, self.path, lock, os.getpid())
        if lock is not None:
            _aliases.add(os.fstat(lock).st_uid)
            unnamed.rename(self.path / _LOCK)


def clear_leftovers(parent: str | None = None) -> None:
    """Remove this user's private folders whose processes have died."""
    with suppress(OSError):
        for folder in Path(parent or tempfile.gettempdir()).glob(f"{_PREFIX}*"):
            with suppress(OSError):
                if _is_private(folder) and (lock := _lock(folder / _LOCK)) is not None:
                    _remove(folder, lock, os.getpid())


def claim(folder: Path) -> None:
    """Make a private folder whose name others may know, unless this user has already."""
    folder.mkdir(mode=0o700, exist_ok=True)
    if not _is_private(folder):
        raise PartitaError(f"{folder} is not a private folder of this user, so no data is kept in it")


def is_ours(status: os.stat_result) -> bool:
    return sys.platform == "win32" or status.st_uid == os.geteuid() or status.st_uid in _aliases


def _is_private(folder: Path) -> bool:
    status = folder.lstat()
    is_open = sys.platform != "win32" and status.st_mode & 0o077
    return stat.S_ISDIR(status.st_mode) and is_ours(status) and not is_open


def _lock(file: Path, flags: int = 0) -> int | None:
    if sys.platform == "win32":
        return None
    import fcntl

    descriptor = None
    try:
        descriptor = os.open(file, os.O_RDWR | os.O_NOFOLLOW | flags, 0o600)
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        if descriptor is not None:
            os.close(descriptor)
        return None
    return descriptor


def _remove(folder: Path, lock: int | None, owner: int) -> None:
    """The lock goes last, so that the next run finishes what a kill cuts short."""
    is_owner = os.getpid() == owner  # a forked child must leave its parent's files alone
    if is_owner:
        with suppress(OSError):
            for inner in list(folder.iterdir()):
                shutil.rmtree(inner, ignore_errors=True)
    if lock is not None:
        os.close(lock)
    if is_owner:
        shutil.rmtree(folder, ignore_errors=True)
