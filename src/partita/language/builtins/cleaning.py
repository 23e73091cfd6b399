"""Cleaning frames: column types, invalid cells, and functions of their strings."""

from __future__ import annotations

from partita.blocks.frames import Frame
from partita.blocks.matrices import Dense
from partita.language.builtins.registry import builtin
from partita.language.builtins.shapes import check_shape
from partita.tables import schemas
from partita.tables.reshaping import row_of


@builtin("typeOf", "typeof")
def declared_types(x: Frame) -> Frame:
    """The types of a frame's columns, as one row."""
    return row_of(x.schema)


@builtin("detectSchema")
def detected_types(x: Frame) -> Frame:
    """The narrowest type that holds each column exactly, as one row."""
    return row_of(list(map(schemas.detected_type, x.columns)))


@builtin("applySchema")
def with_types(data: Frame, schema: Frame) -> Frame:
    """The frame with its columns converted to a row of types."""
    return schemas.with_types(data, schemas.types_in(schema, data))


@builtin("dropInvalidType")
def without_misfits(data: Frame, schema: Frame) -> Frame:
    """The frame with a missing cell for each one that its type in `schema` cannot hold."""
    return schemas.without_misfits(data, schemas.types_in(schema, data))


@builtin("dropInvalidLength")
def without_long_cells(data: Frame, lengths: Dense) -> Frame:
    """The frame with a missing cell for each one longer than its column's limit; -1 is no limit."""
    check_shape(lengths, (1, len(data.columns)), "the lengths of dropInvalidLength")
    return schemas.without_long_cells(data, lengths[0].tolist())


@builtin("valueSwap")
def with_misfits_swapped(data: Frame, schema: Frame) -> Frame:
    """The frame with two cells of a row exchanged wherever that makes both fit `schema`."""
    return schemas.with_misfits_swapped(data, schemas.types_in(schema, data))


@builtin("map")
def map_frame(target: Frame, function: str, margin: int = 0) -> Frame:
    """A Java lambda such as "x -> x.trim()" applied to each cell, or with `margin` 1 or 2, row or column."""
    from partita.tables import mapping

    return mapping.map_frame(target, function, margin)
