"""Counting passes and the bytes that they move."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from partita.blocks.spelling import bytes_text, counted

_MOST_MARKS = 256


class Traffic:
    """What a run cost. On a cluster the bytes were really serialised; on threads, they would have been."""

    __slots__ = ("bytes_loaded", "bytes_returned", "bytes_sent", "bytes_shuffled", "passes")

    def __init__(self) -> None:
        self.passes = 0
        self.bytes_sent = 0  # tasks and their parameters, from the driver
        self.bytes_returned = 0  # partial results and gathered rows, to the driver
        self.bytes_shuffled = 0  # from one worker to another
        self.bytes_loaded = 0  # the caller's own arrays and frames, put on the workers

    @property
    def bytes_moved(self) -> int:
        """All but the loading, which depends on where the data was and not on the algorithm."""
        return self.bytes_sent + self.bytes_returned + self.bytes_shuffled

    def add(self, passes: int, sent: int, returned: int, shuffled: int, loaded: int) -> None:
        self.passes += passes
        self.bytes_sent += sent
        self.bytes_returned += returned
        self.bytes_shuffled += shuffled
        self.bytes_loaded += loaded

    def __repr__(self) -> str:
        return (
            f"Traffic(passes={self.passes}, bytes_moved={self.bytes_moved}, bytes_loaded={self.bytes_loaded})"
        )

    def _repr_html_(self) -> str:
        from partita.display.cards import card, pairs

        sizes = {
            "sent to the workers": self.bytes_sent,
            "returned to the driver": self.bytes_returned,
            "between workers": self.bytes_shuffled,
            "your data, loaded": self.bytes_loaded,
        }
        facts = counted(self.passes, "pass"), f"{bytes_text(self.bytes_moved)} moved"
        return card("Traffic", facts, pairs((way, bytes_text(size)) for way, size in sizes.items()))


class TrafficLog(Traffic):
    """It also keeps its counts after each pass; in a long run, after every second, fourth, ... pass."""

    __slots__ = ("_marks", "_stride")

    def __init__(self) -> None:
        super().__init__()
        self._marks: list[tuple[int, ...]] = []
        self._stride = 1

    def add(self, passes: int, sent: int, returned: int, shuffled: int, loaded: int) -> None:
        super().add(passes, sent, returned, shuffled, loaded)
        if passes and self.passes >= self._stride * (len(self._marks) + 1):
            self._marks.append(self._counts())
            if len(self._marks) == _MOST_MARKS:
                self._marks, self._stride = self._marks[1::2], 2 * self._stride

    def history(self) -> list[tuple[int, ...]]:
        """The passes so far, and the bytes sent, returned and shuffled. The last entry is the total."""
        return [*(mark for mark in self._marks if mark[0] < self.passes), self._counts()]

    def _counts(self) -> tuple[int, ...]:
        return self.passes, self.bytes_sent, self.bytes_returned, self.bytes_shuffled


_open: ContextVar[tuple[Traffic, ...]] = ContextVar("traffic", default=())


@contextmanager
def measure_traffic(into: Traffic | None = None) -> Iterator[Traffic]:
    """Count what this thread runs inside the `with` block. Blocks may nest."""
    traffic = into or Traffic()
    token = _open.set((*_open.get(), traffic))
    try:
        yield traffic
    finally:
        _open.reset(token)


def depth() -> int:
    """How many measurements are open."""
    return len(_open.get())


def count(
    passes: int = 0, sent: int = 0, returned: int = 0, shuffled: int = 0, loaded: int = 0, beyond: int = 0
) -> None:
    """Add to each open measurement but the outermost `beyond`."""
    for traffic in _open.get()[beyond:]:
        traffic.add(passes, sent, returned, shuffled, loaded)
