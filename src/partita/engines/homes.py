"""Which worker each slot lives on, as workers join and leave."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple


class Home(NamedTuple):
    """A slot's worker, the name of its store there, and the stores there whose slots have moved away."""

    worker: str
    store: str
    abandoned: tuple[str, ...] = ()


class Homes:
    """A slot moves only when it must, since its partitions are then built again."""

    def __init__(self, slots: int) -> None:
        self._workers: list[str] = [""] * slots
        self._moves = [0] * slots
        self._abandoned: dict[str, list[str]] = {}
        self._lock = threading.Lock()

    @property
    def workers(self) -> list[str]:
        return list(self._workers)

    def worker(self, slot: int) -> str:
        return self._workers[slot]

    def take(self, slot: int) -> Home:
        """Where the slot's next task goes. Only that task hears of what was abandoned there."""
        with self._lock:
            worker = self._workers[slot]
            return Home(worker, self._store(slot), tuple(self._abandoned.pop(worker, ())))

    def settle(self, cores: Mapping[str, int]) -> None:
        """Move the slots whose workers have left, and those that wait for a core while another is freer."""
        with self._lock:
            load = Counter(worker for worker in self._workers if worker in cores)
            for slot, old in enumerate(self._workers):
                if old in cores and load[old] <= cores[old]:
                    continue
                new = min(cores, key=lambda worker: ((load[worker] + 1) / cores[worker], worker))
                if old in cores:
                    if (load[new] + 1) / cores[new] >= load[old] / cores[old]:
                        continue
                    load[old] -= 1
                    self._abandoned.setdefault(old, []).append(self._store(slot))
                load[new] += 1
                self._workers[slot] = new
                self._moves[slot] += 1

    def _store(self, slot: int) -> str:
        return f"{slot}-{self._moves[slot]}"
