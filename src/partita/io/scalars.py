"""A scalar: its bare text, with the type in the .mtd."""

from __future__ import annotations

from io import BufferedIOBase
from typing import Any

from partita.blocks.errors import PartitaError
from partita.blocks.room import LONGEST_STRING
from partita.blocks.spelling import scalar_text
from partita.io.formats import Scalar
from partita.io.options import Options
from partita.io.parts import Part, decoded, quoted

_LONGEST_NUMBER = 1 << 20


def read_scalar(parts: list[Part], options: Options) -> Scalar:
    length = sum(part.likely_length() for part in parts)
    if length > (limit := LONGEST_STRING if options.value_type == "STRING" else _LONGEST_NUMBER):
        raise PartitaError(
            f"{options.name} has more than the {limit:,} bytes of a {options.value_type} scalar"
        )
    text = "".join(decoded(part.read(), part.name) for part in parts)
    if options.value_type == "STRING":
        return text.removesuffix("\n").removesuffix("\r") if text.endswith("\n") else text
    try:
        if options.value_type == "BOOLEAN":
            return {"true": True, "false": False}[text.strip().lower()]
        if options.value_type.startswith("FP"):
            return float(text)
        if -(2**63) <= int(text) < 2**63:
            return int(text)
    except (KeyError, ValueError):
        pass
    raise PartitaError(
        f'{options.name}: {quoted(text)} is not of type {options.value_type}; text needs value_type="string"'
    )


def write_scalar(value: Scalar, stream: BufferedIOBase, options: Options) -> dict[str, Any]:
    text = scalar_text(value)
    stream.write((text.lower() if isinstance(value, bool) else text).encode())
    return {}
