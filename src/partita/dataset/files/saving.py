"""Writing partitions. Workers write into the hidden folder of the output, which the driver then commits."""

from __future__ import annotations

import os
import shutil
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from partita.blocks.matrices import is_sparse
from partita.dataset.matrix import PartitionedMatrix, map_blocks
from partita.dataset.orders import Made, Site
from partita.dataset.parts import Parts, run_pass
from partita.engines.base import Engine
from partita.io import Value, write
from partita.io.batches import Band
from partita.io.locations import LocalPath, Location
from partita.io.metadata import FOLDER_OPTIONS, count_nonzeros, describe_matrix, metadata_bytes
from partita.io.outputs import Entries, Output, find_output
from partita.io.resources import one_thread
from partita.store import Store

_USUAL_BLOCK_HEIGHT = 1000
_LEAST_SQUARE_BLOCK = 50
_LARGEST_BLOCK_ROW = 32 << 20  # bytes

Path = str | os.PathLike[str]
Place = tuple[int, int | None]  # a `Band`'s top, and what it announces


def write_value(
    value: Value | PartitionedMatrix, path: Path, fallback: str = "text", /, **options: Any
) -> None:
    """What DML's `write` does."""
    if isinstance(value, PartitionedMatrix):
        write_matrix(value, path, fallback, **options)
    else:
        write(value, path, fallback, **options)


def write_matrix(matrix: PartitionedMatrix, path: Path, fallback: str = "text", /, **options: Any) -> None:
    """One file, as for a small matrix, where the workers' parts can be joined.

    Elsewhere a cluster leaves a folder of parts, and threads write their partitions in turn.
    """
    output, matrix = _prepared(find_output(path, fallback, options), matrix)
    rows, tops = matrix.shape[0], matrix.bounds[:-1]
    if output.is_device or (matrix.engine.is_local and not _can_be_joined(output)):
        output.write(Band(matrix.blocks(), 0, rows))
    elif _can_be_joined(output):
        places: list[Place] = [(top, None if number else rows) for number, top in enumerate(tops)]
        output.replace(partial(_joined, output, matrix.parts, places))
    else:
        _write_folder(output, matrix)


def write_partitions(parts: Parts, path: Path, **options: Any) -> None:
    """A folder with a file for each Arrow table or block. Without `format` or an extension, they are CSV."""
    output = find_output(path, "csv", options)
    parts = parts.stored()
    is_table = any(run_pass(_is_table, [parts])[1])
    if is_table and "table" in output.format.data_types:
        output = output.holding(None)
        output.replace(partial(_fill_folder, output, parts, [None] * parts.count))
    else:
        rows = PartitionedMatrix(parts, (0,) * (parts.count + 1), 0)
        may_be_sparse = output.format.name in ("text", "mm", "libsvm", "binary")
        _write_folder(
            *_prepared(output, map_blocks(partial(_as_block, output.options.name), [rows], may_be_sparse))
        )


def _is_table(site: Site, value: Any) -> Made:
    return Made(partial=not (isinstance(value, np.ndarray) or is_sparse(value)))


def _as_block(name: str, site: Site, value: Any) -> Any:
    if not _is_table(site, value).partial:
        return value
    from partita.io.parquet.types import to_matrix

    return to_matrix(value, name, 'use format="csv" or "parquet"')


def _nonzeros(site: Site, block: Any) -> Made:
    return Made(partial=count_nonzeros(block))


def _prepared(output: Output, matrix: PartitionedMatrix) -> tuple[Output, PartitionedMatrix]:
    nonzeros = sum(run_pass(_nonzeros, [matrix.parts])[1]) if matrix.nnz is None else matrix.nnz
    output = output.holding(describe_matrix(matrix.shape, nonzeros))
    if output.format.name != "binary":
        return output, matrix
    # A row of blocks must lie in one partition, so a very wide matrix gets lower blocks.
    (rows, _), options = matrix.shape, output.options
    height = options.rows_in_block or options.cols_in_block
    if not height:
        height = max(1, min(_USUAL_BLOCK_HEIGHT, _LARGEST_BLOCK_ROW * rows // max(1, matrix.bytes)))
        height = _USUAL_BLOCK_HEIGHT if height >= rows else height
        width = height if height >= _LEAST_SQUARE_BLOCK else _USUAL_BLOCK_HEIGHT
        output = replace(output, options=replace(options, rows_in_block=height, cols_in_block=width))
    starts = sorted({top - top % height for top in matrix.bounds[:-1] if top < rows} | {0})
    return output, matrix.with_bounds((*starts, rows))


def _can_be_joined(output: Output) -> bool:
    return isinstance(output.location, LocalPath) and output.format.can_be_continued


def _write_folder(output: Output, matrix: PartitionedMatrix) -> None:
    bounds = matrix.bounds
    places: list[Place] = [
        (top, bounds[number + 1] - top if output.format.repeats_head or not number else None)
        for number, top in enumerate(bounds[:-1])
    ]
    output.replace(partial(_fill_folder, output, matrix.parts, places))


def _fill_folder(output: Output, parts: Parts, places: list[Any], folder: Location) -> Entries:
    """If the workers cannot reach the folder, the driver writes their partitions one at a time."""
    folder.make_folder()
    with folder.extended("/_SUCCESS").create():
        pass
    if _is_reached(parts.engine, folder):
        entries = run_pass(partial(_write_own, output, folder), [parts], arguments=places)[1]
    else:
        entries = list(map(partial(_write_part, output, folder), range(parts.count), places, parts.fetch()))
    if output.entries is None and (needed := next(filter(None, entries), None)):
        with folder.extended(f"/{FOLDER_OPTIONS}").create() as file:
            file.write(metadata_bytes(needed))
    return entries[0]


def _is_reached(engine: Engine, folder: Location) -> bool:
    return engine.is_local or all(
        engine.run(dict.fromkeys(range(engine.slots), partial(_reaches, folder))).values()
    )


def _reaches(folder: Location, store: Store) -> bool:
    try:
        is_writable = not isinstance(folder, LocalPath) or os.access(folder.path, os.W_OK)
        return is_writable and folder.extended("/_SUCCESS").exists()
    except OSError:
        return False


def _write_own(output: Output, folder: Location, site: Site, value: Any) -> Made:
    with one_thread():
        entries = _write_part(output, folder, site.number, site.argument, value)
    return Made(partial=entries)


def _write_part(output: Output, folder: Location, number: int, place: Place | None, value: Any) -> Entries:
    content = value if place is None else Band([value], *place)
    return output.write_file(content, folder.extended(f"/{output.part_name(number)}"))


def _joined(output: Output, parts: Parts, places: list[Place], file: Location) -> Entries:
    folder = file.extended("-parts")
    assert isinstance(folder, LocalPath)
    entries = _fill_folder(output, parts, places, folder)
    with file.create() as whole:
        for number in range(parts.count):
            piece = folder.path / output.part_name(number)
            with piece.open("rb") as stream:
                shutil.copyfileobj(stream, whole, 1 << 20)
            piece.unlink()
    return entries
