"""The .mtd file: one JSON object beside the data."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from partita.blocks.errors import PartitaError
from partita.blocks.frames import Frame
from partita.blocks.matrices import Block
from partita.io.formats import Value
from partita.io.options import METADATA_OPTIONS, parse_options
from partita.io.parts import Part, decoded

UNFINISHED = "unfinished"  # the one key of a .mtd while data that cannot be renamed is replaced
FOLDER_OPTIONS = "_read_options.json"  # among a table's CSV parts: the defaults for reading them
_LARGEST_FILE = 64 << 20
_SCALAR_TYPES = {bool: "boolean", int: "int", float: "double", str: "string"}


def load_metadata(file: Part) -> dict[str, Any]:
    """The options that a .mtd file gives, or `UNFINISHED`. Other entries, such as the author, are ignored."""
    name, content = file.name, file.read(0, _LARGEST_FILE + 1)
    if len(content) > _LARGEST_FILE:
        raise PartitaError(f"{name} is larger than the limit of {_LARGEST_FILE >> 20} MB")
    try:
        entries = json.loads(decoded(content, name))
    except (ValueError, RecursionError) as error:
        raise PartitaError(f"{name} is not valid JSON: {error}") from None
    if not isinstance(entries, dict):
        raise PartitaError(f"{name} must hold one JSON object")
    if list(entries) == [UNFINISHED]:
        return entries
    known = {key: value for key, value in entries.items() if key in METADATA_OPTIONS}
    return parse_options(known, METADATA_OPTIONS, name)


def describe(value: Value) -> dict[str, Any]:
    """The entries that do not depend on the format."""
    for kind, value_type in _SCALAR_TYPES.items():
        if isinstance(value, kind):
            return {"data_type": "scalar", "value_type": value_type}
    assert not isinstance(value, int | float | str)
    size = {"rows": int(value.shape[0]), "cols": int(value.shape[1])}
    if isinstance(value, Frame):
        return {"data_type": "frame", "schema": "".join(f"{kind}," for kind in value.schema), **size}
    return describe_matrix(value.shape, count_nonzeros(value))


def count_nonzeros(block: Block) -> int:
    return int(np.count_nonzero(block) if isinstance(block, np.ndarray) else block.count_nonzero())


def describe_matrix(shape: tuple[int, ...], nonzeros: int) -> dict[str, Any]:
    rows, cols = map(int, shape)
    return {"data_type": "matrix", "value_type": "double", "rows": rows, "cols": cols, "nnz": nonzeros}


def metadata_bytes(entries: dict[str, Any]) -> bytes:
    return json.dumps(entries, indent=4).encode() + b"\n"
