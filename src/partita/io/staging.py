"""Replacing a file and its .mtd so that a kill or a full disk leaves the old pair or the new pair.

Both are first written into a hidden folder beside the target. Renaming the data is the commit; the .mtd
follows. What a killed writer leaves in that folder tells readers, and the next writer, how far it came.
"""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from partita.blocks.errors import PartitaError
from partita.io.locations import LocalPath, Location
from partita.io.metadata import FOLDER_OPTIONS
from partita.io.parts import PART_NAME

_PART = f"({PART_NAME.pattern}|_SUCCESS)"
# A worker that is killed while it writes leaves an unfinished file.
_PART_OR_MARKER = re.compile(rf"{_PART}|\.{_PART}\.crc|\.unfinished-[0-9a-f]+|{re.escape(FOLDER_OPTIONS)}")
_OPEN_STREAM = re.compile(r"/dev/(std(out|err)|fd/\d+)|/proc/self/fd/\d+")

# Makes a file or a folder at a place that nobody reads, and gives the bytes of the .mtd, or none.
Fill = Callable[[Location], bytes]


def check_part_file(name: str, entry: str, is_file: bool) -> None:
    """Only a folder of parts is ever replaced."""
    if not (is_file and _PART_OR_MARKER.fullmatch(entry)):
        raise PartitaError(
            f"cannot write {name}: it is a folder, and holds {entry}, which is not a part file"
        )


class Target:
    """A path, its .mtd, and the hidden folder through which they are replaced."""

    def __init__(self, path: Path) -> None:
        self.data = Path(os.path.realpath(path))  # a link is written through, not replaced
        self._is_open_stream = bool(_OPEN_STREAM.fullmatch(str(path)))  # even if it leads to a file
        self.metadata = Path(f"{path}.mtd")
        self._folder = self.data.parent / f".{self.data.name}.writing"
        self._new_data = self._folder / "data"
        self._new_metadata = self._folder / "mtd"  # empty if the old .mtd is only to be removed
        self._old_parts = self._folder / "old"

    def current(self) -> tuple[Path, Path | None]:
        """Where the data and the .mtd are, even after a writer was killed between two renames."""
        if self._metadata_lags():
            return self.data, self._new_metadata if self._new_metadata.stat().st_size else None
        data = self._old_parts if self._parts_are_aside() else self.data
        return data, self.metadata if self.metadata.exists() else None

    @property
    def is_device(self) -> bool:
        """Such as /dev/null or a pipe, which must not be renamed over."""
        return self._is_open_stream or (
            self.data.exists() and not (self.data.is_file() or self.data.is_dir())
        )

    def replace(self, name: str, fill: Fill) -> None:
        self._check_replaceable(name)
        self.data.parent.mkdir(parents=True, exist_ok=True)
        with self._locked():
            self._settle()
            try:
                self._new_metadata.write_bytes(fill(LocalPath(self._new_data)))
                self._commit(name)
            finally:
                self._settle()

    def _commit(self, name: str) -> None:
        self._check_replaceable(name)
        for path in (self.data, self.metadata):  # Hadoop would check the new bytes against an old checksum
            path.with_name(f".{path.name}.crc").unlink(missing_ok=True)
        if self.data.is_dir() or (self.data.exists() and self._new_data.is_dir()):
            os.replace(self.data, self._old_parts)
        elif self.data.exists():
            shutil.copymode(self.data, self._new_data)
        os.replace(self._new_data, self.data)

    def _settle(self) -> None:
        """Finish a write that was committed, or undo one that was not."""
        if self._metadata_lags():
            if self._new_metadata.stat().st_size:
                shutil.move(self._new_metadata, self.metadata)
            else:
                self.metadata.unlink(missing_ok=True)
        elif self._parts_are_aside():
            os.replace(self._old_parts, self.data)
        self._new_metadata.unlink(missing_ok=True)  # first: left alone, it would mean "committed"
        for leftover in self._folder.iterdir():
            if leftover.is_dir():
                shutil.rmtree(leftover, ignore_errors=True)
            elif leftover.name != "lock":
                leftover.unlink(missing_ok=True)

    def _metadata_lags(self) -> bool:
        return self._holds(self._new_metadata) and not self._new_data.exists()

    def _parts_are_aside(self) -> bool:
        return self._holds(self._old_parts) and not self.data.exists()

    def _holds(self, leftover: Path) -> bool:
        return os.path.exists(leftover) and not self._folder_is_foreign()

    def _folder_is_foreign(self) -> bool:
        try:
            owner = self._folder.lstat().st_uid
        except OSError:
            return False
        # Some mounts give every file one owner, who is then also the owner of the folder above.
        return sys.platform != "win32" and owner not in (os.geteuid(), self._folder.parent.stat().st_uid)

    def _check_replaceable(self, name: str) -> None:
        if self.metadata.is_dir():
            raise PartitaError(f"cannot write {name}: {name}.mtd is a folder")
        for entry in sorted(self.data.iterdir()) if self.data.is_dir() else ():
            check_part_file(name, entry.name, entry.is_file())

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Hold the hidden folder against other writers, and remove it afterwards if it is empty."""
        lock = self._folder / "lock"
        while (descriptor := self._acquire(lock)) is None:
            pass
        try:
            yield
        finally:
            if sys.platform == "win32":  # where an open file cannot be removed
                os.close(descriptor)
            with suppress(OSError):
                lock.unlink()
                self._folder.rmdir()
            if sys.platform != "win32":
                os.close(descriptor)

    def _acquire(self, lock: Path) -> int | None:
        """The locked file, or None if the writer before us removed it meanwhile."""
        with suppress(FileExistsError):
            self._folder.mkdir(mode=0o700)
        if self._folder.is_symlink() or self._folder_is_foreign():
            raise PartitaError(f"{self._folder} is in the way, and is not ours to remove")
        try:
            descriptor = os.open(lock, os.O_RDWR | os.O_CREAT, 0o600)
        except FileNotFoundError:
            return None
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):  # some network file systems have no locks
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        with suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(descriptor), lock.stat()):
                return descriptor
        os.close(descriptor)
        return None
