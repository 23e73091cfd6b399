"""An engine's own data frame as pieces: runs of rows in Arrow's stream format, which the engine persists."""

from __future__ import annotations

import zlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

INDEX = "__INDEX"  # SystemML's column of row numbers
VECTOR_FIELDS = ["type", "size", "indices", "values"]  # MLlib's; type is 0 if it is sparse


class Summary(NamedTuple):
    rows: int
    size: int
    checksum: int
    schema: bytes


def pack(table: Any) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def unpack(piece: Any) -> Any:
    return pa.ipc.open_stream(pa.py_buffer(piece)).read_all()


def summarise(piece: bytes) -> Summary:
    table = unpack(piece)
    return Summary(table.num_rows, len(piece), zlib.crc32(piece), table.schema.serialize().to_pybytes())


class Pieces(ABC):
    """There is at least one. The engine computes a lost one again, and it may then differ."""

    summaries: Sequence[Summary]  # in the order of the rows
    at_once: int  # how many partitions a slot may be sent the pieces of

    @abstractmethod
    def send(self, wanted: Mapping[int, Sequence[int]], call: Any) -> list[Any]:
        """The replies to `call(store, slot, pairs)` at each slot, where a pair is a number and its piece."""
