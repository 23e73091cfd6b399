"""The task of a pass: run a program's stages on each tile of a partition."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from partita.blocks.locks import kept_property
from partita.blocks.matrices import Dense
from partita.blocks.room import check_room
from partita.blocks.sparse import SparseRows
from partita.dataset.passes import Partition, fold
from partita.engines.threads import Threads
from partita.graph.cellwise import Cellwise
from partita.kernels.ir import DOUBLE
from partita.kernels.memory import CACHE_LINE, address_of, aligned_zeros
from partita.kernels.stage import round_up
from partita.plan.lowering import Lowered, compiler_for, lower
from partita.plan.program import Program, Step

_REUSED_SCRATCH_CELLS = 1 << 20
_FIRST_TILES = 64
_SHORT_SECONDS = 0.02
_thread = threading.local()

Partials = list[Dense]


def _scratch(cells: int) -> Dense:
    if cells > _REUSED_SCRATCH_CELLS:
        check_room(DOUBLE * cells, "the work on one row of this matrix")
        return aligned_zeros((1, cells))[0]
    if not hasattr(_thread, "scratch"):
        _thread.scratch = aligned_zeros((1, _REUSED_SCRATCH_CELLS))[0]
    return _thread.scratch


class Task:
    """A program with its parameters. It pickles as that data, and each process lowers it for its own CPU."""

    def __init__(self, program: Program, parameters: list[Dense], native: bool) -> None:
        self.program = program
        self.parameters = parameters
        self.native = native

    def __reduce__(self) -> tuple[Any, ...]:
        return Task, (self.program, self.parameters, self.native)

    @kept_property
    def lowered(self) -> Lowered:
        return lower(self.program, compiler_for(self.native))

    @np.errstate(all="ignore")
    def merge(self, first: Partials, second: Partials) -> Partials:
        return [
            step.op.merge(a, b) for step, a, b in zip(self.program.reductions, first, second, strict=True)
        ]

    def __call__(self, partition: Partition) -> Partials:
        return self.in_runs(partition, [range(partition.stop - partition.start)], Threads(1))

    def in_runs(self, partition: Partition, runs: Sequence[range], threads: Threads) -> Partials:
        """Share out runs of whole tiles. All that they have in common is prepared once."""
        sums = fold(threads.map(_Bound(self, partition), runs), lambda partial: partial, self.merge)
        accumulators = self.lowered.accumulators
        with np.errstate(all="ignore"):
            return [
                accumulators[value].finish(total) if value in accumulators else total
                for value, total in zip(self.program.reduced, sums, strict=True)
            ]


class _Bound:
    """A task with a partition's buffers. It adds up a run of rows in the calling thread's scratch."""

    def __init__(self, task: Task, partition: Partition) -> None:
        self.lowered, self.program, self.first_row = task.lowered, task.program, partition.start
        kept = zip(self.program.kept, partition.outputs, strict=True)
        self.by_row: dict[int, Any] = dict(enumerate(partition.inputs)) | dict(kept)
        self.whole = dict(enumerate(map(np.ascontiguousarray, task.parameters), len(self.program.sources)))
        self.whole |= {i: pack(self.whole[value]) for (value, pack), i in self.lowered.packed.items()}
        self._lay_out_scratch()
        self._addresses = self._shared_addresses()
        self._by_thread: dict[int, tuple[Dense, Any, int]] = {}

    def _lay_out_scratch(self) -> None:
        lowered, line = self.lowered, CACHE_LINE // DOUBLE
        self.offsets, self.size = dict(lowered.scratch), lowered.scratch_cells
        fullest: dict[int, int] = {}
        for value, pattern in lowered.cell_scratch.items():
            if pattern not in fullest:
                pointers = self.by_row[pattern].indptr
                starts = pointers[:: lowered.tile_rows]
                fullest[pattern] = int((starts[1:] - starts[:-1]).max(initial=pointers[-1] - starts[-1]))
            self.offsets[value] = self.size
            self.size += round_up(fullest[pattern], line)
        self.totals: dict[int, slice] = {}
        for value, accumulator in lowered.accumulators.items():
            self.totals[value] = slice(self.size, self.size + math.prod(accumulator.shape))
            self.size = round_up(self.totals[value].stop, line)

    def _shared_addresses(self) -> list[int]:
        addresses = [0] * self.lowered.buffers
        for buffer, block in (self.whole | self.by_row).items():
            if isinstance(block, SparseRows):
                indices, values = self.lowered.sparse[buffer]
                addresses[indices], addresses[values] = address_of(block.indices), address_of(block.data)
                block = block.indptr
            addresses[buffer] = address_of(block)
        for buffer, width in self.lowered.positions.items():
            addresses[buffer] = self.first_row * width
        return addresses

    def _own(self) -> tuple[Dense, Any, int]:
        """This thread's scratch, the frames that point into it, and their address."""
        if (thread := threading.get_ident()) not in self._by_thread:
            scratch, addresses = _scratch(self.size), self._addresses.copy()
            base = address_of(scratch)
            for buffer, offset in (self.offsets | {i: at.start for i, at in self.totals.items()}).items():
                addresses[buffer] = base + DOUBLE * offset
            frames = self.lowered.frames(addresses) if self.lowered.calls else scratch
            self._by_thread[thread] = scratch, frames, address_of(frames)
        return self._by_thread[thread]

    def __call__(self, run: range) -> Partials:
        """The run's partials, of which those from kernels are still as their accumulators lie."""
        lowered, (scratch, _, frames) = self.lowered, self._own()
        for value, place in self.totals.items():
            scratch[place] = lowered.accumulators[value].identity
        totals: dict[int, Dense] = {}
        if lowered.uses_numpy:
            with np.errstate(all="ignore"):
                self._run_by_stage(run, frames, {i: scratch[at:] for i, at in self.offsets.items()}, totals)
        else:
            self._run_natively(run, frames)
        for value, place in self.totals.items():
            totals[value] = scratch[place].reshape(lowered.accumulators[value].shape).copy()
        return [totals[value] for value in sorted(totals)]

    def _run_natively(self, run: range, frames: int) -> None:
        """In stretches of whole tiles, between which Ctrl-C is heard. They do not change a bit."""
        rows = _FIRST_TILES * self.lowered.tile_rows
        while stretch := run[:rows]:
            started, run = time.perf_counter(), run[rows:]
            self.lowered.sweep(frames, stretch.start, len(stretch))
            if time.perf_counter() - started < _SHORT_SECONDS:
                rows *= 8

    def _run_by_stage(
        self, run: range, frames: int, scratch: dict[int, Dense], totals: dict[int, Dense]
    ) -> None:
        lowered, program = self.lowered, self.program
        tile: dict[int, Any] = dict(self.whole)
        for row in run[:: lowered.tile_rows]:
            rows = min(lowered.tile_rows, run.stop - row)
            for value, buffer in (self.by_row | scratch).items():
                pattern = program.pattern(value)
                if pattern is None or pattern == value:
                    shape = program.shape(value, rows)
                    tile[value] = (
                        buffer[: rows * shape[1]].reshape(shape)
                        if value in scratch
                        else buffer[row : row + rows]
                    )
                else:
                    cells = tile[pattern].cells
                    tile[value] = buffer[: cells.stop - cells.start] if value in scratch else buffer[cells]
            for stage in lowered.stages:
                if not isinstance(stage, int):
                    kernel, offset = lowered.entries[id(stage)]
                    kernel(frames + offset, row, rows)
                    continue
                step = program.steps[stage - program.first_step]
                blocks = [self._operand(step, tile, i) for i in step.inputs]
                result = step.op.on_tile(blocks, self.first_row + row, rows, *step.parameters)
                if not step.partial_rows:
                    tile[stage][...] = result
                else:
                    totals[stage] = step.op.merge(totals[stage], result) if stage in totals else result

    def _operand(self, step: Step, tile: dict[int, Any], value: int) -> Any:
        """An input as NumPy takes it. Cell-wise work on a pattern takes bare values; all else, blocks."""
        pattern = self.program.pattern(value)
        if step.pattern is not None and isinstance(step.op, Cellwise):
            return tile[value].data[tile[value].cells] if pattern == value else tile[value].ravel()
        return (
            tile[value] if pattern is None else tile[pattern].block(None if pattern == value else tile[value])
        )
