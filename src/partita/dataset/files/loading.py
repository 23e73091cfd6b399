"""Running a format's reader on an engine."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from itertools import chain, pairwise
from threading import Lock, Thread
from typing import Any

import numpy as np

from partita.blocks.errors import PartitaError
from partita.blocks.locks import fork_safe
from partita.blocks.matrices import is_sparse
from partita.blocks.spelling import bytes_text
from partita.dataset.exchange import Source, exchange
from partita.dataset.matrix import PartitionedMatrix, assemble, described
from partita.dataset.orders import Made, Site
from partita.dataset.parts import Parts, generate, run_pass, upload
from partita.dataset.runtime import Runtime
from partita.dataset.uploads import Computed
from partita.engines.base import Engine
from partita.engines.local import Local
from partita.io.failures import failing_as, reading
from partita.io.formats import Value
from partita.io.inputs import find_input
from partita.io.parts import Part
from partita.io.patches import Bounds, Patch
from partita.io.reading import PatchReader, Piece, Reader, RowReader
from partita.io.resources import one_thread
from partita.store import Store

_MOST_PARTITIONS = 1_000_000
_GREATEST_GROWTH = 100_000
_LONG_READ = 50_000_000  # bytes
_COMPILER = "partita.kernels.jit"

Path = str | os.PathLike[str]


def read_value(
    runtime: Runtime, path: Path, fallback: str = "text", /, **options: Any
) -> Value | PartitionedMatrix:
    """What DML's `read` gives: a matrix is partitioned if it would not stay on the driver."""
    source = find_input(path, fallback, options)
    reader = source.planned()
    if reader is None:
        if source.options.data_type == "frame":
            runtime.check_fits(source.likely_length(), f"the frame {source.options.name}")
        return source.whole()
    size = _likely_bytes(reader)
    if size <= min(8 * runtime.lazy_cells, runtime.memory) or runtime.stays_on_driver(size):
        if size > _LONG_READ and runtime.native and _COMPILER not in sys.modules:
            Thread(target=_import_compiler).start()  # a pass will need it, and a core is idle
        block: Any = source.whole(reader)
        runtime.charge(block, 12 * block.nnz if is_sparse(block) else block.nbytes)
        return block
    matrix = _load(runtime, reader, size, None)
    assert isinstance(matrix, PartitionedMatrix)
    return matrix if all(matrix.shape) else np.empty(matrix.shape)


def read_matrix(
    runtime: Runtime, path: Path, partitions: int | None = None, **options: Any
) -> PartitionedMatrix:
    """The matrix in a file, on the engine whatever its size. The options are DML's."""
    source = find_input(path, "text", options)
    if (reader := source.planned()) is None:
        raise PartitaError(f"{source.options.name} holds a {source.options.data_type}, not a matrix")
    matrix = _load(runtime, reader, _likely_bytes(reader), partitions)
    assert isinstance(matrix, PartitionedMatrix)
    return matrix


def read_partitions(runtime: Runtime, path: Path, partitions: int | None = None, **options: Any) -> Parts:
    """Stored Arrow tables of one schema, or blocks of one storage if the file can only be a matrix."""
    reader = find_input(path, "csv", options).planned_for_dataset()
    loaded = _load(runtime, reader, _likely_bytes(reader), partitions)
    return loaded.parts if isinstance(loaded, PartitionedMatrix) else loaded


def _likely_bytes(reader: Reader) -> int:
    with failing_as(f"cannot read {reader.options.name}"):
        return int(reader.likely_bytes())


def _load(runtime: Runtime, reader: Reader, size: int, count: int | None) -> PartitionedMatrix | Parts:
    """Workers that cannot see the files are sent the partitions, which wait on the driver's disk."""
    engine, name = runtime.engine, reader.options.name
    if not engine.is_local and not _are_visible(engine, reader.parts):
        engine = Local(runtime.threads, runtime.memory // 2)
    slots = runtime.engine.slots
    count = count or slots * max(1, -(-size // (runtime.partition_bytes * slots)))
    # A cluster's room is not known, but a size far beyond the file's is only a claim.
    is_claim = size > _GREATEST_GROWTH * sum(part.size for part in reader.parts)
    room = runtime.memory + shutil.disk_usage(tempfile.gettempdir()).free
    if (engine.is_local or is_claim) and size > room:
        raise PartitaError(
            f"{name} takes about {bytes_text(size)}, and the memory budget and the disk have room for "
            f"{bytes_text(room)}; TMPDIR chooses the disk"
        )
    if count > _MOST_PARTITIONS:
        raise PartitaError(f"{name} would need {count:,} partitions, and the limit is {_MOST_PARTITIONS:,}")
    with reading(name, reader.parts):
        groups = _grouped(reader.pieces(count, partial(_spread, engine, name)), count)
        seeds = generate(engine, count, _nothing)
        if isinstance(reader, PatchReader):
            parts, descriptions = _by_patches(reader, seeds, groups, runtime.partition_bytes)
        else:
            assert isinstance(reader, RowReader)
            parts, descriptions = _by_rows(reader, seeds, groups)
    if descriptions[0] is not None:
        return assemble(parts, descriptions, reader.may_be_sparse).on(runtime.engine)
    if engine is runtime.engine:
        return parts
    return upload(runtime.engine, Computed(count, lambda number: next(parts.fetch([number]))))


def _are_visible(engine: Engine, parts: Sequence[Part]) -> bool:
    return all(engine.run(dict.fromkeys(range(engine.slots), partial(_sees, {parts[0], parts[-1]}))).values())


def _sees(parts: set[Part], store: Store) -> bool:
    try:
        return all(map(Part.is_unchanged, parts))
    except OSError:
        return False


def _nothing(site: Site) -> None:
    """An input for a pass that has only its arguments."""


def _spread(engine: Engine, name: str, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    if not items:
        return []
    return run_pass(
        partial(_apply, name, function), [generate(engine, len(items), _nothing)], arguments=items
    )[1]


def _apply(name: str, function: Callable[[Any], Any], site: Site, _: None) -> Made:
    with failing_as(f"cannot read {name}"), one_thread():
        return Made(partial=function(site.argument))


def _grouped(pieces: Sequence[Piece], count: int) -> list[list[Piece]]:
    """Runs of about the same weight, some perhaps empty."""
    groups: list[list[Piece]] = [[] for _ in range(count)]
    total, before = sum(piece.weight for piece in pieces) or 1, 0.0
    for piece in pieces:
        groups[min(count - 1, int((before + piece.weight / 2) * count / total))].append(piece)
        before += piece.weight
    return groups


@contextmanager
def _working(reader: Reader, pieces: Sequence[Piece] = ()) -> Iterator[None]:
    with one_thread(), reading(reader.options.name, [piece.part for piece in pieces]):
        yield


def _made(reader: Reader, value: Any, note: Any = None) -> Made:
    """A partition with its note, and with its description if it is a block."""
    if not (isinstance(value, np.ndarray) or is_sparse(value)):
        return Made((value,), (note, None))
    values, description = described(value, reader.may_be_sparse)
    return Made(values, (note, description))


def _by_rows(reader: RowReader, seeds: Parts, groups: list[list[Piece]]) -> tuple[Parts, list[Any]]:
    (parts,), found = run_pass(partial(_read_rows, reader), [seeds], outputs=1, arguments=groups)
    changes = reader.settle([note for note, _ in found])
    if any(change is not None for change in changes):
        (parts,), found = run_pass(partial(_finish_rows, reader), [parts], outputs=1, arguments=changes)
    return parts, [description for _, description in found]


def _read_rows(reader: RowReader, site: Site, _: None) -> Made:
    with _working(reader, site.argument):
        return _made(reader, *reader.read(site.argument))


def _finish_rows(reader: RowReader, site: Site, value: Any) -> Made:
    if site.argument is None:
        return _made(reader, value)
    with _working(reader, reader.reread(site.argument)):
        return _made(reader, reader.finish(value, site.argument))


def _by_patches(
    reader: PatchReader, seeds: Parts, groups: list[list[Piece]], held_bytes: int
) -> tuple[Parts, list[Any]]:
    bounds = reader.bounds(groups)
    source = Source([seeds], partial(_route, reader, bounds, held_bytes), groups)
    parts, found = exchange([source], len(groups), partial(_read_band, reader), list(pairwise(bounds)))
    reader.settle(
        [remark for (remarks, _), _ in found for remark in remarks], [note for (_, note), _ in found]
    )
    return parts, [description for _, description in found]


def _route(
    reader: PatchReader, bounds: Bounds, held_bytes: int, site: Site, _: None
) -> Iterator[tuple[int, list[Patch]]]:
    """Patches for one partition travel together, since each message has a cost."""
    waiting: dict[int, list[Patch]] = {}
    held = 0
    with _working(reader, site.argument):
        for patch in reader.patches(site.argument):
            for target, share in patch.split(bounds):
                waiting.setdefault(target, []).append(share)
            if (held := held + patch.nbytes) >= 2 * held_bytes:
                yield from waiting.items()
                waiting, held = {}, 0
    yield from waiting.items()


def _read_band(reader: PatchReader, site: Site, messages: Iterator[list[Patch]]) -> Made:
    with _working(reader):
        value, remarks, note = reader.partition(chain.from_iterable(messages), *site.argument)
        return _made(reader, value, (remarks, note))


def _import_compiler() -> None:
    with fork_safe(Lock()):  # or a child would wait for ever on the half-imported module
        import_module(_COMPILER)
