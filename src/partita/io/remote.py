"""Files behind a URL, through fsspec. What a file system raises is reworded without the secrets."""

from __future__ import annotations

import errno
import os
import re
import shutil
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
_VERSION_KEYS: tuple[str, ...] = ("ETag", "etag", "generation", "mtime", "LastModified", "last_modified")
_VERSION_KEYS += ("Last-Modified", "modificationTime", "modify", "modified", "created")
_BEGUN = "_begun"  # in an upload, and the first of its files to be removed
_TOKEN = re.compile("[0-9a-f]{16}")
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

    def _hidden(self) -> RemotePath:
        parent, _, own = self.path.rpartition("/")
        return replace(self, path=f"{parent}/.{own}.writing")

    def upload(self, token: Any) -> RemotePath | None:
        """Where a write keeps the new data, with its .mtd beside it."""
        is_ours = isinstance(token, str) and _TOKEN.fullmatch(token)
        return self._hidden().extended(f"/{token}/{self.name}") if is_ours else None

    def replace_with(self, name: str, fill: Fill) -> None:
        """Upload under a hidden name, commit by pointing the .mtd at the upload, and then copy it into place.

        Readers follow the pointer, so a kill at any step leaves them the old value or the new.
        """
        token = os.urandom(8).hex()
        own, metadata = self._hidden().extended(f"/{token}"), self.extended(".mtd")
        new, begun = own.extended(f"/{self.name}"), own.extended(f"/{_BEGUN}")
        self._old_files(name)
        with self.system() as system:
            top = self.path.lstrip("/").partition("/")[0]
            if top == self.path or not (self.path.startswith("/") or system.exists(top)):
                raise PartitaError(f"cannot write {name}: it must be inside a bucket or folder that exists")
        try:
            own.make_folder()
            begun._put(b"")
            if described := fill(new):
                new.extended(".mtd")._put(described)
            old, entries = self._old_files(name), new.entries()
            if not begun.exists():
                raise PartitaError(f"cannot write {name}: another writer has replaced it meanwhile")
        except BaseException:
            own._remove_folder()
            raise
        metadata._put(metadata_bytes({UNFINISHED: token}))
        ends = [""] if entries is None else [f"/{entry}" for entry in entries]
        with self.system() as system:
            for path in old:
                if path != self.path or entries is not None:  # a copy replaces a file in one step
                    system.rm_file(path)
            if entries is not None:
                system.makedirs(self.path, exist_ok=True)
            elif system.isdir(self.path):
                system.rmdir(self.path)
            list(on_threads(lambda end: _copy(system, new.path + end, self.path + end), ends))
            if described:
                metadata._put(described)
            else:
                system.rm_file(metadata.path)
        self._hidden()._remove_folder()  # with what killed writers left

    def _put(self, content: bytes) -> None:
        with self.system() as system:
            system.pipe_file(self.path, content)

    def _remove_folder(self) -> None:
        """A file at a time, since fsspec's `rm` takes a name with `[` or `*` for a pattern."""
        with suppress(OSError), self.system() as system:
            found = system.find(self.path, withdirs=True, detail=True)
            files = [path for path, info in found.items() if info["type"] != "directory"]
            for path in sorted(files, key=lambda path: not path.endswith(_BEGUN)):
                system.rm_file(path)
            for path in sorted({*found, self.path}.difference(files), key=len, reverse=True):
                if system.isdir(path):
                    system.rmdir(path)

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


def _copy(system: Any, source: str, target: str) -> None:
    """fsspec's `mv` and `copy` take a name with `[` or `*` for a pattern."""
    try:
        system.cp_file(source, target)
    except NotImplementedError:
        with system.open(source, "rb") as old, system.open(target, "wb") as new:
            shutil.copyfileobj(old, new, _UPLOADED_AT_ONCE)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item)
    elif isinstance(value, str):
        yield value
