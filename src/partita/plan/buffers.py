"""Memory for the results of passes. Fresh pages are slow to touch, so a loop reuses what it has let go of."""

from __future__ import annotations

import numpy as np

from partita.blocks.matrices import Dense
from partita.blocks.ownership import is_alone
from partita.dataset.runtime import Runtime
from partita.graph.nodes import Graph

_SMALLEST = 1 << 20  # bytes; the allocator itself reuses less
_MOST_BUFFERS = 16
_LARGEST_REUSED = 30 << 20  # bytes; just under the most that the C library's allocator will learn to keep


class Buffers:
    def __init__(self, graph: Graph, runtime: Runtime) -> None:
        self._graph = graph
        self._runtime = runtime
        self._recent: list[Dense] = []
        if runtime.memory >= 64 * _LARGEST_REUSED:
            # Once it has freed so large a block, it keeps the pages of smaller ones for their successors.
            np.empty(_LARGEST_REUSED, np.uint8)

    def take(self, shape: tuple[int, ...]) -> Dense:
        recent = self._recent
        unused = [index for index in range(len(recent)) if is_alone(recent, index)]
        for index in unused:
            if recent[index].shape == shape:
                self._graph.forget(recent[index])
                recent.append(recent.pop(index))
                return recent[-1]
        buffer = np.empty(shape)
        self._runtime.charge(buffer, buffer.nbytes)
        if _SMALLEST <= buffer.nbytes <= self._runtime.memory // 64:
            recent.append(buffer)
            if len(recent) > _MOST_BUFFERS:
                del recent[unused[0] if unused else 0]
        return buffer
