"""Values as files that map straight back into arrays."""

from __future__ import annotations

import mmap
import os
import pickle
import struct
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import cloudpickle
import numpy as np

from partita.blocks.errors import PartitaError
from partita.store.folders import is_ours

_ALIGNMENT = 64
_ENTRY = struct.Struct("<24sq")  # in a log: a value's number, and the size of the pickle that follows


def pieces_of(value: Any) -> list[memoryview]:
    """The pickle of a value, then the memory of its arrays, which is not copied."""
    with suppress(Exception):  # plain pickle is much quicker, and the same unless code must go by value
        head, buffers = _pickled(pickle.dumps, value)
        homes = "__main__", *cloudpickle.list_registry_pickle_by_value()
        if not any(home.encode() in head for home in homes):
            return [memoryview(head), *buffers]
    head, buffers = _pickled(cloudpickle.dumps, value)
    return [memoryview(head), *buffers]


def _pickled(dumps: Callable[..., bytes], value: Any) -> tuple[bytes, list[memoryview]]:
    buffers: list[pickle.PickleBuffer] = []
    return dumps(value, protocol=5, buffer_callback=buffers.append), [buffer.raw() for buffer in buffers]


def size_of(value: Any) -> int:
    """The bytes that a value takes to store or to send."""
    if type(value) is np.ndarray and value.dtype != object:
        return value.nbytes
    return sum(map(len, pieces_of(value)))


def detached(value: Any) -> Any:
    """The value in memory of its own. A view would keep all of a loaded file resident, however small."""
    if type(value) is np.ndarray and value.base is None and value.dtype != object:
        return value
    head, *buffers = pieces_of(value)
    return pickle.loads(head, buffers=[np.array(buffer) for buffer in buffers])


def save(value: Any, path: Path) -> int:
    """Publish the file by renaming, so that another process sees all of it or none. Gives its size."""
    pieces = pieces_of(value)
    with spilling_to(path.parent.parent):
        path.parent.mkdir(0o700, exist_ok=True)
        descriptor, unfinished = tempfile.mkstemp(prefix=".", dir=path.parent)
        try:
            with open(descriptor, "wb") as file:
                file.write(struct.pack(f"<{len(pieces) + 1}q", len(pieces), *map(len, pieces)))
                for piece in pieces:
                    file.write(bytes(-file.tell() % _ALIGNMENT))
                    file.write(piece)
            os.replace(unfinished, path)
        except BaseException:
            with suppress(OSError):
                os.unlink(unfinished)
            raise
    return sum(map(len, pieces))


@contextmanager
def spilling_to(place: Path | str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PartitaError(
            f"cannot spill to {place}: {error.strerror}; TMPDIR chooses the disk, "
            "or on your own cluster spark.local.dir or Dask's local directory"
        ) from None


def _opened(path: Path) -> BinaryIO:
    """Reading a value can run code, and where a parent folder is open to all, ours could be swapped."""
    file = path.open("rb", buffering=0)
    if not is_ours(os.fstat(file.fileno())):
        file.close()
        raise PartitaError(f"the spill file {path} belongs to another user, so it is not read")
    return file


def append(value: Any, number: int, log: Path) -> None:
    """Add a small value to a file of many, which has one writer at a time."""
    packed = cloudpickle.dumps(value, protocol=5)
    with spilling_to(log.parent.parent):
        if not log.parent.exists():
            log.parent.mkdir(0o700, exist_ok=True)
        with open(log, "ab", opener=partial(os.open, mode=0o600)) as file:
            file.write(_ENTRY.pack(number.to_bytes(24), len(packed)) + packed)


def entries(log: Path) -> Iterator[tuple[int, Callable[[], Any]]]:
    """Each value's number, and what reads it. One that a killed writer left unfinished is not among them."""
    with _opened(log) as file:
        end = os.fstat(file.fileno()).st_size
        while len(head := file.read(_ENTRY.size)) == _ENTRY.size:
            number, size = _ENTRY.unpack(head)
            if (stop := file.seek(size, os.SEEK_CUR)) > end:
                return
            yield int.from_bytes(number), partial(_read_entry, log, stop - size, size)


def _read_entry(log: Path, start: int, size: int) -> Any:
    with _opened(log) as file:
        file.seek(start)
        return pickle.loads(file.read(size))


def load(path: Path) -> Any:
    """The value, with read-only arrays on the file's pages. They are unmapped when the last one goes."""
    with _opened(path) as file:
        if sys.platform == "linux":  # one call is several times faster than a fault for each page
            pages = mmap.mmap(file.fileno(), 0, mmap.MAP_SHARED | mmap.MAP_POPULATE, mmap.PROT_READ)
        else:
            pages = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    (count,) = struct.unpack_from("<q", pages)
    pieces, start = [], 8 * (count + 1)
    for size in struct.unpack_from(f"<{count}q", pages, 8):
        start += -start % _ALIGNMENT
        pieces.append(memoryview(pages)[start : start + size])
        start += size
    return pickle.loads(pieces[0], buffers=pieces[1:])
