"""Engines run a task on partitions. They know nothing of what the task computes."""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

Part = TypeVar("Part")
Partial = TypeVar("Partial")


class Engine(Protocol):
    def map(self, task: Callable[[Part], Partial], partitions: Sequence[Part]) -> list[Partial]:
        """The task's result for each partition, in order."""
        ...
