"""Reading and writing files."""

from __future__ import annotations

from typing import Any

from partita.blocks.frames import Frame
from partita.blocks.matrices import Block
from partita.language.builtins.registry import builtin
from partita.language.values import Scalar, ValueList


def _plain(options: dict[str, Scalar | ValueList]) -> dict[str, Any]:
    return {key: value.items if isinstance(value, ValueList) else value for key, value in options.items()}


@builtin("read")
def read(path: str, /, **options: Scalar | ValueList) -> Block | Frame | Scalar:
    """The matrix, frame or scalar in a file; its .mtd, its extension or `format` gives the format."""
    from partita import io

    return io.read(path, **_plain(options))


@builtin("write")
def write(x: Block | Frame | Scalar, path: str, /, **options: Scalar) -> None:
    """Replace a file and its .mtd; the options include `format`, `header`, `sep` and `sparse`."""
    from partita import io

    io.write(x, path, **options)
