"""Files behind a URL, through fsspec. What a file system raises is reworded without the secrets."""

from __future__ import annotations

import errno
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from io import BufferedIOBase, BufferedReader
from typing import Any
from urllib.parse import unquote

from fsspec.core import url_to_fs

from partita.blocks.errors import PartitaError
from partita.extras import missing
from partita.io.locations import Location, Status, shown
from partita.io.metadata import UNFINISHED, metadata_bytes
from partita.io.resources import on_threads
from partita.io.staging import Fill, check_part_file
from partita.io.streams import Seekable

_READ_AHEAD = 1 << 18
_UPLOADED_AT_ONCE = 16 << 20
_VERSION_KEYS = ("ETag", "etag", "generation", "mtime", "LastModified", "last_modified", "created")
_IN_URL = re.compile(r"://[^/:@]*:([^/]*)@|[?&][^=&]*=([^&]*)")


@dataclass(frozen=True)
class RemotePath(Location):
    url: str = field(repr=False)  # that names the file system
    options: dict[str, Any] = field(repr=False, compare=False)
    path: str = field(repr=False)

    @classmethod
    def at(cls, url: str, options: dict[str, Any]) -> RemotePath:
        with cls(url, options, "").system():
            return cls(url, options, url_to_fs(url, **options)[1].rstrip("/"))

    @contextmanager
    def system(self) -> Iterator[Any]:
        with self._reworded():
            system = url_to_fs(self.url, **self.options)[0]
            system.invalidate_cache()  # other processes write too
            yield system

    @contextmanager
    def _reworded(self) -> Iterator[None]:
        try:
            yield
        except (PartitaError, MemoryError):
            raise
        except FileNotFoundError:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT)) from None
        except Exception as error:  # each file system's library has its own classes
            if isinstance(error, ImportError) and isinstance(error.__cause__, ModuleNotFoundError):
                raise missing(error.__cause__) from None
            text = str(error) or type(error).__name__
            secrets = [*_texts(self.options), *(text for pair in _IN_URL.findall(self.url) for text in pair)]
            for secret in sorted({*secrets, *map(unquote, secrets)} - {""}, key=len, reverse=True):
                text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "***", text)
            raise OSError(errno.EIO, text) from None

    @property
    def name(self) -> str:
        return shown(self.path).rpartition("/")[2]

    def extended(self, text: str) -> RemotePath:
        stem = shown(self.path) if self.path.startswith(shown(self.path)) else self.path  # before any query
        return replace(self, path=stem + text + self.path[len(stem) :])

    def _info(self) -> dict[str, Any]:
        with self.system() as system:
            return system.info(self.path)

    def exists(self) -> bool:
        try:
            self._info()
        except FileNotFoundError:
            return False
        return True

    def status(self) -> Status | None:
        info = self._info()
        if info["type"] != "file":
            return None
        if info.get("size") is None:
            raise OSError(errno.EIO, "the server does not give its size")
        return Status(info["size"], tuple(str(info[key]) for key in _VERSION_KEYS if key in info)[:1])

    def entries(self) -> list[str] | None:
        if self._info()["type"] != "directory":
            return None
        with self.system() as system:
            found = {path.rstrip("/") for path in system.ls(self.path, detail=False)}
        return [path.rpartition("/")[2] for path in found - {self.path}]

    def matches(self) -> dict[str, Location]:
        with self.system() as system:
            found = system.glob(self.path)
            return {shown(system.unstrip_protocol(path)): replace(self, path=path) for path in found}

    def open(self, size: int) -> BufferedReader:
        return BufferedReader(_Ranges(self, size), _READ_AHEAD)

    def read(self, start: int, stop: int) -> bytes:
        if start >= stop:
            return b""
        with self.system() as system:
            data = system.cat_file(self.path, start=start, end=stop)
        if len(data) > stop - start:
            raise OSError(errno.EIO, "the server cannot send a part of a file")
        return data

    def make_folder(self) -> None:
        with self.system() as system:
            system.makedirs(self.path, exist_ok=True)

    def replace_with(self, name: str, fill: Fill) -> None:
        """Upload under a hidden name, and then move. Meanwhile the .mtd says that the data is unfinished."""
        parent, _, own = self.path.rpartition("/")
        hidden = replace(self, path=f"{parent}/.{own}.writing-{os.urandom(8).hex()}")
        new, metadata = hidden.extended("/data"), self.extended(".mtd")
        self._old_files(name)
        with self.system() as system:
            top = self.path.lstrip("/").partition("/")[0]
            if top == self.path or not (self.path.startswith("/") or system.exists(top)):
                raise PartitaError(f"cannot write {name}: it must be inside a bucket or folder that exists")
        try:
            hidden.make_folder()
            described = fill(new)
            old, entries = self._old_files(name), new.entries()
            with self.system() as system:
                system.pipe_file(metadata.path, metadata_bytes(UNFINISHED))
                for path in old:
                    system.rm_file(path)
                if entries is not None:
                    system.makedirs(self.path, exist_ok=True)
                elif system.isdir(self.path):
                    system.rmdir(self.path)
                ends = [""] if entries is None else [f"/{entry}" for entry in entries]
                list(on_threads(lambda end: system.mv(new.path + end, self.path + end), ends))
                if described:
                    system.pipe_file(metadata.path, described)
                else:
                    system.rm_file(metadata.path)
        finally:
            with suppress(OSError), self.system() as system:
                system.rm(hidden.path, recursive=True)

    def _old_files(self, name: str) -> list[str]:
        if not self.exists():
            return []
        if self.entries() is None:
            return [self.path]
        with self.system() as system:
            found = [
                info for info in system.ls(self.path, detail=True) if info["name"].rstrip("/") != self.path
            ]
        for info in found:
            check_part_file(name, info["name"].rstrip("/").rpartition("/")[2], info["type"] == "file")
        return [info["name"] for info in found]

    @contextmanager
    def create(self) -> Iterator[BufferedIOBase]:
        with self.system() as system:
            file = system.open(self.path, "wb", block_size=_UPLOADED_AT_ONCE)
        try:
            yield _Upload(self, file)
        except BaseException:
            with suppress(Exception):  # it is in a hidden folder, which the writer removes
                file.close()
            raise
        with self._reworded():
            file.close()


class _Ranges(Seekable):
    def __init__(self, location: RemotePath, size: int) -> None:
        super().__init__()
        self._location, self._size = location, size

    def length(self) -> int:
        return self._size

    def bytes_at(self, start: int, most: int) -> bytes:
        return self._location.read(start, min(start + most, self._size))


class _Upload(BufferedIOBase):
    def __init__(self, location: RemotePath, file: Any) -> None:
        self._location, self._file = location, file

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._file.tell()

    def write(self, data: Any) -> int:
        with self._location._reworded():
            self._file.write(data)
        return len(data)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item)
    elif isinstance(value, str):
        yield value
