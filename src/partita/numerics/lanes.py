"""Running a kernel on all cores over groups of rows, which are moved into the lanes of vectors and back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from partita.blocks.matrices import Block, Dense, to_dense
from partita.blocks.room import check_dense
from partita.engines.threads import Threads
from partita.kernels import jit
from partita.kernels.images import Interleave
from partita.kernels.ir import DOUBLE, Target
from partita.kernels.memory import address_of, aligned_zeros
from partita.kernels.stage import Kernel, round_up

Indices = np.ndarray[Any, np.dtype[np.int64]]

FACTORS = "factors"  # in a step, stands for an array that comes with each call
TOTALS = "totals"  # names a buffer of numbers, not vectors, which is read and cleared after each batch
_BATCH_WORK = 1 << 23  # in multiplications; less does not repay a call from Python
_WORK_OF_A_MOVE = 32  # of one cell into a buffer or out of it
_BATCHES_AT_ONCE = 16


class Buffer(NamedTuple):
    """Scratch memory with a vector for each of `cells` cells, and a spare one. Each thread has its own."""

    name: str
    cells: int
    fill: float = 0.0

    def allocate(self, lanes: int) -> Dense:
        memory = aligned_zeros((self.cells + 1, 1 if self.name == TOTALS else lanes))
        if self.fill:
            memory.fill(self.fill)
        return memory


class Step(NamedTuple):
    """A kernel and its frame: whole numbers, tables, buffers and `FACTORS`."""

    kernel: Kernel
    words: Sequence[Any]


class Move(NamedTuple):
    """Between the rows of a matrix and a buffer: column c goes with the buffer's cell `cells[c]`."""

    buffer: Buffer
    cells: Indices

    def step(self, lanes: int, back: bool) -> Step:
        offsets = table(self.cells, lanes * DOUBLE, lanes, self.buffer.cells)
        return Step(Interleave(back), (0, len(self.cells), self.buffer, offsets))


def table(cells: Indices, size: int, multiple: int = 1, filler: int = 0) -> Indices:
    """Byte offsets of cells of `size` bytes, padded to a `multiple`."""
    offsets = np.full(round_up(len(cells), multiple), filler * size, np.int64)
    np.multiply(cells, size, out=offsets[: len(cells)])
    return offsets


class Layer:
    """Moves each group of rows in, takes a step of `work` multiplications a row, and moves the result out.

    It holds no values, so one serves any number of calls at once. Batches depend on sizes alone.
    """

    def __init__(
        self, target: Target, inputs: list[Move], step: Step, output: Move | None, work: int
    ) -> None:
        self._lanes, outputs = target.lanes, [output] if output else []
        self._cols = len(output.cells) if output else 0
        before = [move.step(self._lanes, back=False) for move in inputs]
        self._steps = [*before, step, *(move.step(self._lanes, back=True) for move in outputs)]
        work += _WORK_OF_A_MOVE * sum(len(move.cells) for move in inputs + outputs)
        self._height = round_up(max(1, _BATCH_WORK // work), self._lanes)

        # The frame of a `Sweep`, and the places in it of what differs between calls and threads.
        frame = [self._lanes, len(self._steps), *[0, 0] * len(self._steps)]
        self._matrices: list[int] = []
        self._named: dict[int, str] = {}
        self._buffers = [word for word in step.words if isinstance(word, Buffer)]
        for number, (kernel, words) in enumerate(self._steps):
            frame[3 + 2 * number] = DOUBLE * len(frame)
            self._matrices += [len(frame)] * isinstance(kernel, Interleave)
            for word in words:
                if isinstance(word, Buffer | str):
                    self._named[len(frame)] = word if isinstance(word, str) else word.name
                    frame.append(0)
                else:
                    frame.append(word if isinstance(word, int) else address_of(word))
        self._frame = np.array(frame, np.int64)

    def map(self, threads: Threads, inputs: Sequence[Block], factors: Dense | None = None) -> Dense:
        check_dense(shape := (inputs[0].shape[0], self._cols))
        result = np.empty(shape)
        threads.map(self._task([*inputs, result], factors), range(0, len(result), self._height))
        return result

    def sum(self, threads: Threads, inputs: Sequence[Block]) -> Dense:
        """The `TOTALS` of all the batches, added in order."""
        task, starts = self._task(inputs, None), range(0, inputs[0].shape[0], self._height)
        total: Any = 0.0
        at_once = max(_BATCHES_AT_ONCE, threads.workers)
        for first in range(0, len(starts), at_once):
            for totals in threads.map(task, starts[first : first + at_once]):
                total += totals
        return total

    def _task(self, matrices: Sequence[Block], factors: Dense | None) -> Callable[[int], Dense | None]:
        kernels = [jit.Sweep(), *(step.kernel for step in self._steps)]
        first, *addresses = jit.host_compiler().addresses(kernels)
        sweep, idle = jit.as_function(first), list[tuple[Indices, dict[str, Any]]]()

        def equipped() -> tuple[Indices, dict[str, Any]]:
            frame, memory = self._frame.copy(), {b.name: b.allocate(self._lanes) for b in self._buffers}
            frame[2 : 2 + 2 * len(addresses) : 2] = addresses
            for place, name in self._named.items():
                frame[place] = address_of(factors if name == FACTORS else memory[name])
            return frame, memory

        def run(start: int) -> Dense | None:
            try:
                frame, memory = idle.pop()
            except IndexError:
                frame, memory = equipped()
            rows = slice(start, start + self._height)
            bands = [np.ascontiguousarray(to_dense(matrix[rows]), np.float64) for matrix in matrices]
            for place, band in zip(self._matrices, bands, strict=True):
                frame[place] = address_of(band)
            sweep(address_of(frame), 0, len(bands[0]))
            totals = None
            if TOTALS in memory:
                totals = memory[TOTALS][:-1].copy()
                memory[TOTALS].fill(0.0)
            idle.append((frame, memory))
            return totals

        return run
