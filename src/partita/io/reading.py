"""What a format's reader does: it plans pieces from heads and footers, and each piece reads itself.

A reader is plain data, which workers are sent. Reading a whole file is the case of one partition.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol

from partita.blocks.errors import PartitaError
from partita.blocks.matrices import Shape
from partita.io.options import Options
from partita.io.parts import Part
from partita.io.patches import Bounds, Patch, Remark
from partita.io.resources import check_fits, stored_bytes
from partita.io.spans import Spread

_COUNTED_ANYWAY = 1_000_000  # since the true count makes a better message


class Piece(Protocol):
    @property
    def part(self) -> Part: ...

    @property
    def weight(self) -> float:
        """Its share of the work, in any unit."""


class Reader(ABC):
    may_be_sparse = False
    shape: Shape = (0, 0)  # that the file or the options claim
    listed: int | None = None  # the cells that they claim, in a format that leaves out zeros

    def __init__(self, parts: list[Part], options: Options) -> None:
        self.parts = parts
        self.options = options

    def check_could_hold(self, count: int | None, what: str) -> None:
        """Refuse at once more lines or values than the text has bytes."""
        if count is not None and count > max(_COUNTED_ANYWAY, sum(p.greatest_length for p in self.parts)):
            raise PartitaError(f"{self.options.name} is too short for the {count:,} {what}")

    def likely_bytes(self) -> float:
        """The memory that the value takes while it is read, judged without reading it all."""
        return stored_bytes(self.shape, self.listed)

    @abstractmethod
    def pieces(self, count: int, spread: Spread) -> Sequence[Piece]:
        """The input in order, cut finely enough for `count` partitions."""

    def whole(self) -> Any:
        check_fits(self.options.name, self.shape, self.listed)
        return self._from_pieces(self.pieces(1, map))

    @abstractmethod
    def _from_pieces(self, pieces: Sequence[Any]) -> Any: ...


class RowReader(Reader):
    """Neighbouring pieces are neighbouring rows, so a partition is read where it stays."""

    @abstractmethod
    def read(self, pieces: Sequence[Any]) -> tuple[Any, Any]:
        """A partition, and a small note of what `settle` must know. There may be no pieces."""

    @abstractmethod
    def settle(self, notes: Sequence[Any]) -> Sequence[Any]:
        """Check the whole, and say how `finish` must change each partition: None where it is right."""

    def reread(self, change: Any) -> Sequence[Piece]:
        """The pieces that `finish` reads again."""
        return ()

    def finish(self, value: Any, change: Any) -> Any:
        raise NotImplementedError

    def _from_pieces(self, pieces: Sequence[Any]) -> Any:
        value, note = self.read(pieces)
        (change,) = self.settle([note])
        return value if change is None else self.finish(value, change)


class PatchReader(Reader):
    """The shape is known and a piece may hold any rows, so patches travel to the partitions."""

    def bounds(self, groups: Sequence[Sequence[Any]]) -> Bounds:
        """The partitions, one for each group of pieces."""
        return [self.shape[0] * number // len(groups) for number in range(len(groups) + 1)]

    @abstractmethod
    def patches(self, pieces: Sequence[Any]) -> Iterator[Patch]: ...

    @abstractmethod
    def band(self, patches: Iterator[Any], top: int, bottom: int) -> tuple[Any, Any]:
        """These rows from all their patches, in the order of the input, and a note for `settle`."""

    def settle(self, remarks: Sequence[Any], notes: Sequence[Any]) -> None:
        """Check the whole."""

    def partition(self, patches: Iterable[Patch], top: int, bottom: int) -> tuple[Any, list[Any], Any]:
        """A band, the remarks that came with its patches, and its note."""
        remarks: list[Any] = []

        def cells() -> Iterator[Patch]:
            for patch in patches:
                if isinstance(patch, Remark):
                    remarks.append(patch.content)
                else:
                    yield patch

        value, note = self.band(cells(), top, bottom)
        return value, remarks, note

    def _from_pieces(self, pieces: Sequence[Any]) -> Any:
        value, remarks, note = self.partition(self.patches(pieces), 0, self.shape[0])
        self.settle(remarks, [note])
        return value
