"""Stores. A value has a name, which all the partitions of one result share, and a number."""

from __future__ import annotations

import os
import shutil
import threading
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from partita.blocks.locks import fork_safe
from partita.store import spill
from partita.store.folders import PrivateFolder, claim

_MOST_MAPPED = 256  # each mapping holds a file descriptor
_LARGEST_LOGGED = 1 << 20  # above this, making and mapping a file costs less than the copies


class Lost(Exception):
    """The values of these names are not in this store, and the driver must build them again."""


class Store:
    """What arrives while there is room stays in memory; the rest is spilled.

    Passes scan all partitions in turn, so evicting the least recent would evict each before its next use.
    """

    def __init__(self, budget: int, spill_under: str | None = None) -> None:
        self.budget = budget
        self.used = 0
        self._spill_under = spill_under
        self._folder: PrivateFolder | None = None
        self._held: dict[str, dict[int, tuple[Any, int]]] = {}
        self._lock = fork_safe(threading.RLock())
        self._spillers: dict[str, int] = {}  # the process of each name, whose files a forked child leaves
        self._log = f"{uuid.uuid4().hex}.log"  # its own, since stores may share a folder

    def put(self, name: str, number: int, value: Any, *, listed: bool = False) -> int:
        """Keep a value, which nobody changes afterwards, and give its size.

        One that is `listed` is found only by `listing`, which lets many small ones spill to one file.
        """
        size = spill.size_of(value)
        if self._folder and self.used + size <= self.budget:
            value = spill.detached(value)
        with self._lock:
            _, replaced = self._held.get(name, {}).pop(number, (None, 0))
            self.used -= replaced
            if self.used + size <= self.budget:
                self._held.setdefault(name, {})[number] = value, size
                self.used += size
                return size
            folder = self._create_folder()
            self._spillers.setdefault(name, os.getpid())
            if listed and size <= _LARGEST_LOGGED:
                spill.append(value, number, folder / name / self._log)
                return size
        return spill.save(value, folder / name / str(number))

    def get(self, name: str, number: int) -> Any:
        if (held := self._held.get(name, {}).get(number)) is not None:
            return held[0]
        if folder := self._existing_folder():
            with suppress(FileNotFoundError):
                return spill.load(folder / name / str(number))
        raise Lost(name)

    def has(self, name: str, number: int) -> bool:
        folder = self._existing_folder()
        return number in self._held.get(name, ()) or bool(folder and (folder / name / str(number)).exists())

    def listing(self, name: str) -> dict[int, Callable[[], Any]]:
        """What reads each value of a name, in the order of their numbers."""
        found: dict[int, Callable[[], Any]] = {}
        numbers = list(self._held.get(name, ()))
        if folder := self._existing_folder():
            with suppress(FileNotFoundError):
                for file in os.listdir(folder / name):
                    if file.isdecimal():
                        numbers.append(int(file))
                    elif file.endswith(".log"):
                        entries = spill.entries(folder / name / file)
                        found.update((number, partial(_unless_lost, name, read)) for number, read in entries)
        found.update((number, partial(self.get, name, number)) for number in numbers)
        return dict(sorted(found.items()))

    def drop(self, name: str) -> None:
        with self._lock:
            freed = sum(size for _, size in self._held.pop(name, {}).values())
            self.used -= freed  # in one step, since a collection may drop another name meanwhile
        if self._spillers.pop(name, os.getpid()) == os.getpid() and (folder := self._existing_folder()):
            shutil.rmtree(folder / name, ignore_errors=True)

    def tidy(self) -> None:
        """Let go of what another process has dropped."""

    def close(self) -> None:
        with self._lock:
            self._held, self.used = {}, 0
            if self._folder:
                self._folder.remove()
                self._folder = None

    def _existing_folder(self) -> Path | None:
        return self._folder.path if self._folder else None

    def _create_folder(self) -> Path:
        with spill.spilling_to(self._spill_under or "the temporary folder"):
            self._folder = self._folder or PrivateFolder(self._spill_under)
        return self._folder.path


def _unless_lost(name: str, read: Callable[[], Any]) -> Any:
    try:
        return read()
    except FileNotFoundError:
        raise Lost(name) from None


class FolderStore(Store):
    """A store that several processes share through a private folder, whose pages the system caches."""

    def __init__(self, folder: Path) -> None:
        super().__init__(budget=-1)
        self._shared = folder
        self._mapped: dict[tuple[str, int], Any] = {}

    def get(self, name: str, number: int) -> Any:
        if (name, number) in self._mapped:
            return self._mapped[name, number]
        value = super().get(name, number)
        if len(self._mapped) < _MOST_MAPPED:
            self._mapped[name, number] = value
        return value

    def tidy(self) -> None:
        present = {name for name in {name for name, _ in self._mapped} if (self._shared / name).exists()}
        self._mapped = {key: value for key, value in self._mapped.items() if key[0] in present}

    def close(self) -> None:
        self._mapped = {}
        shutil.rmtree(self._shared, ignore_errors=True)

    def _existing_folder(self) -> Path:
        return self._shared

    def _create_folder(self) -> Path:
        with spill.spilling_to(self._shared):
            claim(self._shared)
        return self._shared
