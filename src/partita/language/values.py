"""The values that a script can hold, beyond those of the algebra."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

from partita.algebra import LazyScalar, is_matrix
from partita.blocks.errors import PartitaError
from partita.blocks.frames import Frame
from partita.blocks.matrices import shape_text
from partita.blocks.ownership import is_alone
from partita.blocks.room import check_room
from partita.blocks.spelling import scalar_text

Scalar: TypeAlias = bool | int | float | str
Value: TypeAlias = Any

_ITEM_BYTES = 200
INT_MIN, INT_MAX = -(2**63), 2**63 - 1


class ValueList:
    """A DML list. It changes only through `changeable`; `names` is None unless its items are named."""

    __slots__ = ("items", "names")

    def __init__(self, items: Iterable[Value], names: Iterable[str] | None = None) -> None:
        self.items = list(items)
        self.names = None if names is None else list(names)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.items), 1

    def part(self, start: int, stop: int) -> ValueList:
        return ValueList(self.items[start:stop], self.names and self.names[start:stop])


def changeable(box: list[ValueList]) -> ValueList:
    """The boxed list if the box is its only holder, else a copy. So n appends or writes take linear time."""
    return box.pop() if is_alone(box) else ValueList(box[0].items, box.pop().names)


class Missing:
    """Stands for a value that was never supplied. It may be assigned, and any other use is an error."""

    __slots__ = ("reason",)

    def __init__(self, reason: str) -> None:
        self.reason = reason


def check_unfolding(values: Iterable[Value]) -> None:
    """After n steps of `x = list(x, x)`, which cost nothing, visiting every item takes 2^n."""
    counts: dict[int, int] = {}

    def count(value: Value) -> int:
        if not isinstance(value, ValueList):
            return 1
        if id(value) not in counts:
            counts[id(value)] = 1 + sum([count(item) for item in value.items])
        return counts[id(value)]

    check_room(_ITEM_BYTES * min(sum(map(count, values)), INT_MAX), "a copy of the lists in this list")


def leaves(values: Iterable[Value]) -> Iterator[Value]:
    """The values, with each list replaced by its items."""
    for value in values:
        yield from leaves(value.items) if isinstance(value, ValueList) else [value]


def describe(value: Value) -> str:
    """The value as a type error names it. For a missing value, its own reason is the error."""
    if isinstance(value, Missing):
        raise PartitaError(value.reason)
    if isinstance(value, ValueList):
        return f"a list of {len(value.items):,}"
    if isinstance(value, Frame) or is_matrix(value):
        return f"a {shape_text(value.shape)} {'frame' if isinstance(value, Frame) else 'matrix'}"
    if isinstance(value, str):
        return f'the string "{value[:40]}{"..." * (len(value) > 40)}"'
    if isinstance(value, LazyScalar):
        return "a double"
    kind = {bool: "boolean", int: "int", float: "double"}[type(value)]
    return f"the {kind} {scalar_text(value)}"
