"""Sending the driver's data to the workers, and sending it again if they lose it."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from partita.blocks.errors import PartitaError
from partita.dataset.jobs import groups_with
from partita.dataset.lineage import Origin
from partita.engines.base import Engine
from partita.store import Store
from partita.store.spill import pieces_of

_SLOT_BYTES = 32 << 20  # in one job: Spark refuses a task of 128 MB
_JOB_BYTES = 256 << 20


def _put(name: str, values: dict[int, Any], store: Store) -> None:
    for number, value in values.items():
        store.put(name, number, value)


class Computed(Sequence[Any]):
    """Items that are made when they are asked for."""

    def __init__(self, count: int, item: Callable[[int], Any]) -> None:
        self._count, self._item = count, item

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, number: Any) -> Any:
        return self._item(range(self._count)[number])


class Upload(Origin):
    def __init__(self, engine: Engine, values: Sequence[Any]) -> None:
        self._engine = engine
        self._values = values
        self._checksums: dict[int, int] = {}

    def deliver(self, name: str, numbers: Sequence[int]) -> None:
        groups = groups_with(numbers, len(self._values), self._engine.slots)
        waiting = {slot: run[::-1] for slot, (run,) in groups.items()}
        while waiting:
            calls, total = {}, 0
            for slot, run in list(waiting.items()):
                batch, size = {}, 0
                while run and size < _SLOT_BYTES and total + size < _JOB_BYTES:
                    number = run.pop()
                    batch[number] = self._values[number]
                    size += self._checked_size(number, batch[number])
                total += size
                if batch:
                    calls[slot] = partial(_put, name, batch)
                if not run:
                    del waiting[slot]
            self._engine.run(calls, loading=True)

    def _checked_size(self, number: int, value: Any) -> int:
        head, *arrays = pieces_of(value)
        checksum = 0
        for array in arrays or [head]:  # equal objects need not pickle alike, but their arrays do
            checksum = zlib.crc32(array, checksum)
        size = len(head) + sum(map(len, arrays))
        if number not in self._checksums:
            self.size += size
        if self._checksums.setdefault(number, checksum) != checksum:
            raise PartitaError(
                f"a worker lost partition {number}, and the array or frame that it came from has been changed"
            )
        return size
