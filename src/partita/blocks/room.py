"""Refusing an allocation that cannot succeed, before it is tried.

Linux promises memory that it does not have, and kills the process that then uses it. So whatever makes a
result or a workspace far larger than its inputs asks here first.
"""

from __future__ import annotations

import sys

from partita.blocks.errors import PartitaError
from partita.blocks.machine import machine_memory
from partita.blocks.spelling import bytes_text, shape_text

LONGEST_STRING = 1_000_000_000

MOST_CELLS = 2**52  # positions are doubles
_ALWAYS_FITS = 1 << 26  # bytes; asking the system costs more than a small allocation


class TooLarge(PartitaError, MemoryError):
    """Something needs more memory than there is."""


def fits(size: float) -> bool:
    # Windows commits memory when it is allocated, so there the allocation itself fails.
    return size <= _ALWAYS_FITS or sys.platform == "win32" or size <= machine_memory()


def check_room(size: float, what: str, shape: tuple[int, ...] = ()) -> None:
    """Refuse `size` bytes for `what`, in which {} stands for the `shape`."""
    if not fits(size):
        subject = what.format(shape_text(shape)) if shape else what
        raise TooLarge(
            f"{subject} needs {bytes_text(size)} of memory, and this process can have "
            f"{bytes_text(machine_memory())}"
        )


def check_dense(shape: tuple[int, ...], what: str = "a dense {} matrix", copies: float = 1) -> None:
    check_room(8 * copies * shape[0] * shape[1], what, shape)


def check_cells(shape: tuple[int, ...]) -> None:
    if max(*shape, shape[0] * shape[1]) > MOST_CELLS:
        raise PartitaError(f"a {shape_text(shape)} matrix is over the limit of 2^52 cells")


def check_string(length: int) -> None:
    if length > LONGEST_STRING:
        raise TooLarge(f"a string may have at most {LONGEST_STRING:,} characters, not {length:,}")
