"""What the cluster engines share: calls travel as bytes, which are counted.

An engine moves those bytes, and on a worker hands them to `serve`, `send` or `receive` with its store.
"""

from __future__ import annotations

import pickle
from abc import abstractmethod
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import cloudpickle

from partita import traffic
from partita.blocks.errors import PartitaError
from partita.engines.base import Call, Engine, Receiver, Sender
from partita.store import Store
from partita.version import __version__


def opened(payload: bytes, store: Store) -> Any:
    version, discarded, call = pickle.loads(payload)
    if version != __version__:
        raise PartitaError(f"a worker has Partita {__version__}, but the driver has {version}")
    for name in discarded:
        store.drop(name)
    store.tidy()
    return pickle.loads(call)


def serve(payload: bytes, store: Store) -> bytes:
    return cloudpickle.dumps(opened(payload, store)(store))


def send(payload: bytes, store: Store) -> tuple[bytes, dict[int, bytes]]:
    """The reply for the driver, and the message for each slot that gets one."""
    reply, messages = opened(payload, store)(store)
    packed = {slot: cloudpickle.dumps(message) for slot, message in messages.items()}
    return cloudpickle.dumps((reply, sum(map(len, packed.values())))), packed


def receive(payload: bytes, store: Store, messages: Sequence[bytes]) -> None:
    opened(payload, store)(store, [pickle.loads(message) for message in messages])


class Cluster(Engine):
    is_local = False

    def __init__(self, slots: int) -> None:
        self.slots = slots
        self._discarded: list[deque[str]] = [deque() for _ in range(slots)]

    @abstractmethod
    def run_packed(self, payloads: Mapping[int, bytes]) -> dict[int, bytes]:
        """`serve` each payload at its slot."""

    @abstractmethod
    def exchange_packed(self, payloads: Mapping[int, bytes], receiver: bytes) -> dict[int, bytes]:
        """`send` each payload at its slot, then `receive` at each slot what was addressed to it."""

    def pack(self, call: Any, slot: int | None = None) -> bytes:
        """A call with the version, and with what its slot has yet to drop."""
        try:
            packed = cloudpickle.dumps(call)
        except (pickle.PicklingError, TypeError) as error:
            raise PartitaError(f"a task cannot be sent to the workers: {error}") from error
        waiting = deque[str]() if slot is None else self._discarded[slot]
        discarded = []
        try:
            while True:
                discarded.append(waiting.popleft())
        except IndexError:
            return pickle.dumps((__version__, discarded, packed))

    @contextmanager
    def _delivering(self, payloads: Mapping[int, bytes]) -> Iterator[None]:
        """What a failed or interrupted job was to drop waits for the next."""
        try:
            yield
        except BaseException:
            for slot, payload in payloads.items():
                self._discarded[slot].extend(pickle.loads(payload)[1])
            raise

    def run(self, calls: Mapping[int, Call], loading: bool = False) -> dict[int, Any]:
        payloads = {slot: self.pack(call, slot) for slot, call in calls.items()}
        with self._delivering(payloads):
            replies = self.run_packed(payloads)
        out, back = (sum(map(len, side.values())) for side in (payloads, replies))
        if loading:
            traffic.count(loaded=out + back)
        else:
            traffic.count(sent=out, returned=back)
        return {slot: pickle.loads(reply) for slot, reply in replies.items()}

    def exchange(self, senders: Mapping[int, Sender], receive: Receiver) -> dict[int, Any]:
        payloads, receiver = (
            {slot: self.pack(call, slot) for slot, call in senders.items()},
            self.pack(receive),
        )
        with self._delivering(payloads):
            packed = self.exchange_packed(payloads, receiver)
        replies = {slot: pickle.loads(reply) for slot, reply in packed.items()}
        traffic.count(
            sent=sum(map(len, payloads.values())) + self.slots * len(receiver),
            returned=sum(map(len, packed.values())),
            shuffled=sum(size for _, size in replies.values()),
        )
        return {slot: reply for slot, (reply, _) in replies.items()}

    def discard(self, name: str) -> None:
        for waiting in self._discarded:
            waiting.append(name)
