"""Streams that can be read from any offset, gzipped ones too."""

from __future__ import annotations

import os
import zlib
from collections import deque
from collections.abc import Hashable
from io import BufferedReader, RawIOBase
from typing import Any, NamedTuple

_GZIP = 31  # zlib's code for the gzip wrapper
_INPUT_BYTES = 1 << 16
_OUTPUT_BYTES = 1 << 18


class Seekable(RawIOBase):
    def __init__(self) -> None:
        self._position = 0

    def length(self) -> int:
        raise OSError("the length of a gzipped file is not known")

    def bytes_at(self, start: int, most: int) -> bytes | memoryview:
        """At least one byte, unless the stream ends before `start`."""
        raise NotImplementedError

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origin = self.length() if whence == os.SEEK_END else self._position * (whence == os.SEEK_CUR)
        self._position = origin + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self.bytes_at(self._position, len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


class _Bookmark(NamedTuple):
    file: Hashable
    given: int  # bytes of output before this point
    taken: int  # bytes of input
    inflater: Any


# A gzipped file can only be inflated from its start. A worker reads neighbouring pieces in turn, so each
# piece goes on from where an earlier one stopped.
_bookmarks: deque[_Bookmark] = deque(maxlen=128)


class Inflated(Seekable):
    """The content of a gzipped stream. `file` tells one version of one file from all others."""

    def __init__(self, file: Hashable, source: BufferedReader) -> None:
        super().__init__()
        self._source = source
        self._beginning = _Bookmark(file, 0, 0, zlib.decompressobj(_GZIP))
        self._latest: deque[_Bookmark] = deque(maxlen=3)
        self._resume(self._beginning)

    def _resume(self, mark: _Bookmark) -> None:
        self._inflater, self._start, self._output, self._input = mark.inflater.copy(), mark.given, b"", b""
        self._source.seek(mark.taken)

    def bytes_at(self, start: int, most: int) -> bytes | memoryview:
        if not self._start <= start <= self._start + len(self._output):
            marks = (self._beginning, *self._latest, *_bookmarks.copy())
            usable = (mark for mark in marks if mark.given <= start and mark.file == self._beginning.file)
            nearest = max(usable, key=lambda mark: mark.given)
            if not nearest.given <= self._start <= start:
                self._resume(nearest)
        while start >= self._start + len(self._output):
            if not self._inflate():
                return b""
        return memoryview(self._output)[start - self._start :][:most]

    def _inflate(self) -> bool:
        self._start, self._output = self._start + len(self._output), b""
        while self._inflater.eof:  # another member may follow, or padding
            if not (following := self._input or self._source.read(_INPUT_BYTES)):
                return False
            self._input = following.lstrip(b"\0")
            if self._input:
                self._inflater = zlib.decompressobj(_GZIP)
        taken = self._source.tell() - len(self._input)
        self._latest.append(_Bookmark(self._beginning.file, self._start, taken, self._inflater.copy()))
        data = self._input or self._source.read(_INPUT_BYTES)
        self._output = self._inflater.decompress(data, _OUTPUT_BYTES)
        if not (data or self._output or self._inflater.eof):
            raise EOFError("it ends before its end-of-stream marker")
        self._input = self._inflater.unused_data if self._inflater.eof else self._inflater.unconsumed_tail
        return True

    def close(self) -> None:
        _bookmarks.extend(mark for mark in self._latest if mark.given)
        self._latest.clear()
        self._source.close()
        super().close()


def expansion(head: bytes) -> float:
    """How many bytes of content a byte of gzip stands for, judging by the first of them."""
    inflater = zlib.decompressobj(_GZIP)
    output = inflater.decompress(head, 16 * _OUTPUT_BYTES)
    return len(output) / max(1, len(head) - len(inflater.unused_data or inflater.unconsumed_tail))
