"""What an engine does: run calls on its slots, each beside a store, and carry messages between them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from partita.store import Store

Call: TypeAlias = "Callable[[Store], Any]"
Sender: TypeAlias = "Callable[[Store], tuple[Any, dict[int, Any]]]"  # a reply, and a message for some slots
Receiver: TypeAlias = "Callable[[Store, Sequence[Any]], None]"


class Engine(ABC):
    """A slot is a place for one task at a time. The engine keeps it with the same store if it can."""

    slots: int
    is_local: bool  # calls run in this process, unpickled, and nothing that is stored is ever lost
    frames: str | None = None  # the module for its own data frames

    @abstractmethod
    def run(self, calls: Mapping[int, Call], loading: bool = False) -> dict[int, Any]:
        """Each slot's reply to its call. If `loading`, the calls carry the user's data."""

    @abstractmethod
    def exchange(self, senders: Mapping[int, Sender], receive: Receiver) -> dict[int, Any]:
        """Each sender's reply. A slot that was sent messages receives them, not through the driver."""

    @abstractmethod
    def discard(self, name: str) -> None:
        """Drop a name from every store, now or with the next call. A finalizer may call this."""

    @abstractmethod
    def close(self) -> None:
        """Drop all that is stored, and stop what this engine started."""
