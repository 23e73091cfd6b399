"""`read` and `write`, for values that this process holds whole."""

from __future__ import annotations

import os
from typing import Any, cast

from partita.io.batches import Band
from partita.io.formats import Value
from partita.io.inputs import find_input
from partita.io.metadata import describe
from partita.io.outputs import find_output


def read(path: str | os.PathLike[str], fallback: str = "text", /, **given: Any) -> Value:
    """The matrix block, frame or scalar in a file, a folder of parts or a glob. The options are DML's.

    `fallback` is the format of a file that nothing else gives one.
    """
    return find_input(path, fallback, given).whole()


def write(value: Value, path: str | os.PathLike[str], fallback: str = "text", /, **given: Any) -> None:
    """Replace `path` and its .mtd, atomically. A name that ends in `.gz` is compressed."""
    output = find_output(path, fallback, given).holding(describe(value))
    is_matrix = output.options.data_type == "matrix"
    output.write(Band([cast(Any, value)], 0, output.options.rows) if is_matrix else value)
