"""How an operation asks for native code."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, Protocol

from partita.blocks.matrices import Dense, Shape
from partita.kernels.ir import Function

RESULT = -1


class Kernel(Protocol):
    """A hashable description of a loop over one tile. Equal ones of a class share machine code."""

    def write(self, fn: Function) -> None: ...


class Call(NamedTuple):
    """A kernel on some of a step's inputs, given by index, and on its `RESULT`."""

    kernel: Kernel
    operands: tuple[int, ...]
    constants: tuple[int, ...] = ()


class Accumulator(NamedTuple):
    """Where a reduction adds up, padded to whole vectors, and how to read a partial from it."""

    shape: Shape
    identity: float
    finish: Callable[[Dense], Dense]


class Recipe(NamedTuple):
    """The native form of one step. `pack` lays out its parameter, the last input, for the kernel."""

    calls: tuple[Call, ...]
    pack: Callable[[Dense], Dense] | None = None
    accumulator: Accumulator | None = None


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple
