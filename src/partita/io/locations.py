"""Where files are: on this machine's disk, or behind a URL. Either can be sent to a worker."""

from __future__ import annotations

import glob
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from io import BufferedIOBase, BufferedReader
from pathlib import Path
from stat import S_ISREG
from typing import Any, NamedTuple

from partita.blocks.errors import PartitaError

_URL = re.compile(r"[A-Za-z][\w+.:-]+://")
_USER = re.compile(r"(?<=://)[^/?#]*@")


class Status(NamedTuple):
    size: int
    version: tuple[Any, ...]  # differs once the file has been replaced


class Location(ABC):
    """Every failure is an OSError."""

    @property
    @abstractmethod
    def name(self) -> str:
        """The last step of the path."""

    @abstractmethod
    def extended(self, text: str) -> Location:
        """The path with more at its end, such as ".mtd" or "/part-00000"."""

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def status(self) -> Status | None:
        """None if it is not a regular file."""

    @abstractmethod
    def entries(self) -> list[str] | None:
        """The names in a folder, or None if it is not one."""

    @abstractmethod
    def matches(self) -> dict[str, Location]:
        """What the path matches as a glob, under the names that messages give it."""

    @abstractmethod
    def open(self, size: int) -> BufferedReader: ...

    @abstractmethod
    def read(self, start: int, stop: int) -> bytes: ...

    @abstractmethod
    def make_folder(self) -> None: ...

    @abstractmethod
    def create(self) -> AbstractContextManager[BufferedIOBase]:
        """A stream for a file that nobody sees unfinished."""


@dataclass(frozen=True)
class LocalPath(Location):
    path: Path  # absolute, since a worker has another current folder

    @property
    def name(self) -> str:
        return self.path.name

    def extended(self, text: str) -> LocalPath:
        return LocalPath(Path(f"{self.path}{text}"))

    def exists(self) -> bool:
        return self.path.exists()

    def status(self) -> Status | None:
        found = self.path.stat()
        version = found.st_ino, found.st_mtime_ns, found.st_ctime_ns  # `cp -p` changes only the last
        return Status(found.st_size, version) if S_ISREG(found.st_mode) else None

    def entries(self) -> list[str] | None:
        return os.listdir(self.path) if self.path.is_dir() else None

    def matches(self) -> dict[str, Location]:
        root = next(folder for folder in self.path.parents if folder.is_dir())  # whose name is no pattern
        found = glob.glob(str(self.path.relative_to(root)), root_dir=root, recursive=True)
        return {str(root / name): LocalPath(root / name) for name in found}

    def open(self, size: int) -> BufferedReader:
        return self.path.open("rb")

    def read(self, start: int, stop: int) -> bytes:
        with self.path.open("rb") as stream:
            stream.seek(start)
            return stream.read(stop - start)

    def make_folder(self) -> None:
        self.path.mkdir()

    @contextmanager
    def create(self) -> Iterator[BufferedIOBase]:
        unfinished = self.path.with_name(f".unfinished-{os.urandom(8).hex()}")
        try:
            with unfinished.open("wb") as stream:
                yield stream
            os.replace(unfinished, self.path)
        finally:
            unfinished.unlink(missing_ok=True)


def locate(path: str, storage_options: Any = None) -> Location:
    if not path or "\0" in path:
        raise PartitaError(f"{shown(path)!r} is not a file name")
    is_named = isinstance(storage_options, Mapping) and all(isinstance(key, str) for key in storage_options)
    if storage_options is not None and not is_named:
        raise PartitaError(f"{shown(path)}: storage_options must be a list or a dict whose items have names")
    local = path.removeprefix("file://")
    if not _URL.match(local):
        return LocalPath(Path(os.path.expanduser(local)).absolute())
    from partita.io.remote import RemotePath

    return RemotePath.at(path, dict(storage_options or {}))


def shown(path: str) -> str:
    """A path for messages: a URL loses its user, its password and its query, which may be a signature."""
    return re.sub(r"\?[^/]*=.*", "", _USER.sub("", path)) if _URL.match(path) else path
