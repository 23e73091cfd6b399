"""Numba's machine code on disk, where only this user can read or write it.

Numba's own cache would not do. It unpickles whatever it finds, fails on a damaged file, misses a change in a
callee of another module, and numbers its files, so that two processors on one disk can swap their code.
"""

from __future__ import annotations

import hashlib
import os
import pickle
import stat
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, compiler, serialize

_DIGEST_BYTES = 32
_UNUSED_SECONDS = 30 * 24 * 3600
_CONSTANTS = (int, float, str, tuple, np.generic, np.ndarray, np.dtype)


class KernelCache(caching.NullCache):
    """A file for each kernel, types and processor, named by all that its code depends on."""

    def __init__(self, loop: Any, options: str) -> None:
        self._loop, self._options = loop, options
        with suppress(OSError):
            _source_digest(loop.__code__.co_filename)  # now, since an upgrade may replace the file

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        with suppress(Exception):  # whatever is wrong, compiling mends it
            path = self._path(sig, target_context.codegen())
            with open(path, "rb") as file:
                digest, packed = file.read(_DIGEST_BYTES), file.read()
                if _is_private(os.fstat(file.fileno())) and digest == _digest(path, packed):
                    with suppress(OSError):
                        os.utime(path)
                    return compiler.CompileResult._rebuild(target_context, *pickle.loads(packed))
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if not cres.library.has_dynamic_globals:  # addresses that hold only in this process
            with suppress(Exception):  # such as a full disk
                path = self._path(sig, cres.codegen)
                _prune(path.parent)
                _write(path, serialize.dumps(cres._reduce()))

    def _path(self, signature: Any, codegen: Any) -> Path:
        tools = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, np.__version__
        settings = self._options, numba.config.BOUNDSCHECK, codegen.magic_tuple()
        # A named tuple's type prints without its fields, whose order the code depends on.
        types = str(signature) + "".join(str(getattr(kind, "fields", "")) for kind in signature)
        key = repr((tools, settings, types, sorted(_ingredients(self._loop, set()))))
        name = f"{self._loop.__module__}.{self._loop.__name__}"
        return private_folder() / f"{name}-{hashlib.sha256(key.encode()).hexdigest()[:32]}"


def private_folder() -> Path:
    """The first place that has, or can be given, a folder of this user's alone."""
    for folder in _places():
        with suppress(OSError):
            folder.mkdir(0o700, parents=True, exist_ok=True)
            status = folder.lstat()
            if stat.S_ISDIR(status.st_mode) and _is_private(status) and os.access(folder, os.W_OK):
                return folder
    raise PermissionError("there is no private folder for compiled kernels")


def _places() -> Iterator[Path]:
    name = f"partita-kernels-{os.geteuid()}" if sys.platform != "win32" else "partita-kernels"
    for parent in (os.environ.get("NUMBA_CACHE_DIR"), os.environ.get("XDG_CACHE_HOME")):
        if parent:
            yield Path(parent, name)
    if os.path.isdir(home := os.path.expanduser("~")):
        yield Path(home, ".cache", name)
    yield Path(tempfile.gettempdir(), name)


def _is_private(status: os.stat_result) -> bool:
    return sys.platform == "win32" or (status.st_uid == os.geteuid() and not status.st_mode & 0o077)


def _digest(path: Path, packed: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + packed).digest()


def _write(path: Path, packed: bytes) -> None:
    descriptor, unfinished = tempfile.mkstemp(prefix=".", dir=path.parent)
    try:
        with open(descriptor, "wb") as file:
            file.write(_digest(path, packed) + packed)
        os.replace(unfinished, path)
    finally:
        Path(unfinished).unlink(missing_ok=True)


def _prune(folder: Path) -> None:
    """By last use, since other versions and processors may share the folder."""
    for entry in list(os.scandir(folder)):
        with suppress(OSError):
            if entry.stat().st_mtime < time.time() - _UNUSED_SECONDS:
                os.unlink(entry)


def _ingredients(function: Any, seen: set[Any]) -> Iterator[str]:
    """The source files of a loop and of all that it calls, and the constants that it names."""
    seen.add(function)
    yield _source_digest(function.__code__.co_filename)
    for name in _names(function.__code__):
        value = function.__globals__.get(name)
        callee = getattr(value, "py_func", None) or getattr(value, "_defn", None)  # a kernel or an intrinsic
        if callee is not None and callee not in seen:
            yield from _ingredients(callee, seen)
        elif isinstance(value, _CONSTANTS):
            yield f"{name}={value.tolist() if isinstance(value, np.ndarray) else value!r}"


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)


@cache
def _source_digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()
