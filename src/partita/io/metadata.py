"""The .mtd file: one JSON object beside the data."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np

from partita.blocks.errors import PartitaError
from partita.blocks.frames import Frame
from partita.io.formats import Value
from partita.io.options import METADATA_OPTIONS, parse_options
from partita.io.parts import decoded

_SCALAR_TYPES = {bool: "boolean", int: "int", float: "double", str: "string"}


def load_metadata(path: Path, name: str) -> dict[str, Any]:
    """The options that a .mtd file gives. Other entries, such as the author, are ignored."""
    try:
        entries = json.loads(decoded(path.read_bytes(), name))
    except (ValueError, RecursionError) as error:
        raise PartitaError(f"{name} is not valid JSON: {error}") from None
    if not isinstance(entries, dict):
        raise PartitaError(f"{name} must hold one JSON object")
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
    nonzeros = np.count_nonzero(value) if isinstance(value, np.ndarray) else value.count_nonzero()
    return {"data_type": "matrix", "value_type": "double", **size, "nnz": int(nonzeros)}


def metadata_bytes(entries: dict[str, Any]) -> bytes:
    return json.dumps(entries, indent=4).encode() + b"\n"
